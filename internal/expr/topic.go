package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

const (
	topicParts = 4
	idPart     = topicParts - 1
)

// topicShape is a template cut at the slashes between a topic's parts. Since it
// is cut before any value is put in, no value can move into another part.
type topicShape struct {
	template *Template
	parts    [][]piece
}

// TopicTemplate is a topic with placeholders, such as Flight/bts/${payload.origin}/${payload.destination}.
type TopicTemplate struct{ topicShape }

// FilterTemplate is a topic filter with placeholders. Only its own text can make a part *.
type FilterTemplate struct{ topicShape }

// CompileTopic reads a topic with placeholders. All four parts must be written
// out, and none may use a secret.
func CompileTopic(source string) (*TopicTemplate, error) {
	shape, err := compileShape(source, func(sample string) error {
		_, err := message.ParseTopic(sample)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &TopicTemplate{shape}, nil
}

// CompileFilter is [CompileTopic] for a filter, whose parts may be * or left off the end.
func CompileFilter(source string) (*FilterTemplate, error) {
	shape, err := compileShape(source, func(sample string) error {
		_, err := message.ParseFilter(sample)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &FilterTemplate{shape}, nil
}

// compileShape has check judge the literal text, with a harmless value for each placeholder.
func compileShape(source string, check func(sample string) error) (topicShape, error) {
	template, err := CompileTemplate(source)
	if err != nil {
		return topicShape{}, err
	}
	shape := topicShape{template, make([][]piece, 1, topicParts)}
	var sample strings.Builder
	for _, p := range template.pieces {
		if p.placeholder == nil {
			sample.WriteString(p.text)
			shape.addText(p.text)
			continue
		}
		if p.placeholder.origin == fromSecret {
			return topicShape{}, invalidTopic(p.placeholder.at.place(newError(SyntaxError, "a topic cannot hold a secret").
				fix("take it out: topics are stored, and shown to subscribers")))
		}
		sample.WriteString("…")
		shape.add(p)
	}
	if err := check(sample.String()); err != nil {
		refusal := newError(SyntaxError, "%w", err)
		if !template.IsConstant() {
			refusal = site{source, 0}.place(refusal)
		}
		return topicShape{}, invalidTopic(refusal)
	}
	return shape, nil
}

func invalidTopic(err *Error) *Error {
	err.Problem.Code = problem.InvalidTopic
	return err
}

func (t *topicShape) add(p piece) {
	last := len(t.parts) - 1
	t.parts[last] = append(t.parts[last], p)
}

func (t *topicShape) addText(text string) {
	for i, segment := range strings.SplitN(text, "/", topicParts-len(t.parts)+1) {
		if i > 0 {
			t.parts = append(t.parts, nil)
		}
		if segment != "" {
			t.add(piece{text: segment})
		}
	}
}

// String returns the source.
func (t *topicShape) String() string { return t.template.source }

// IsConstant reports whether there is no placeholder.
func (t *topicShape) IsConstant() bool { return t.template.IsConstant() }

// Warnings is as for a [Template].
func (t *topicShape) Warnings() []*Error { return t.template.Warnings() }

// LiteralType returns the Type, if it is written out with no placeholder and is not *.
func (t *topicShape) LiteralType() (name string, ok bool) {
	name, _, _ = strings.Cut(t.template.source, "/")
	if !isLiteral(t.parts[0]) || name == "*" {
		return "", false
	}
	return name, true
}

// Eval returns the topic for the Scope's message. The topic is valid, and shares
// no bytes with that message. A value that does not fit its part is a BadValue error.
func (t *TopicTemplate) Eval(s *Scope) (message.Topic, error) {
	_, parts, err := t.render(s)
	return message.Topic{Type: parts[0], Source: parts[1], Group: parts[2], ID: parts[3]}, err
}

// Eval returns the filter for the Scope's message.
func (t *FilterTemplate) Eval(s *Scope) (message.Filter, error) {
	text, _, err := t.render(s)
	if err != nil {
		return message.Filter{}, err
	}
	return message.ParseFilter(text)
}

// HasWildcard reports whether the filter can match more than one topic.
func (t *FilterTemplate) HasWildcard() bool {
	for _, part := range t.parts {
		if len(part) == 1 && part[0].text == "*" {
			return true
		}
	}
	return len(t.parts) < topicParts
}

// render returns the whole text, and each part as a slice of it.
func (t *topicShape) render(s *Scope) (whole string, parts [topicParts]string, err error) {
	var ends [topicParts]int
	s.meter.reset()
	text := s.scratch
	for i, part := range t.parts {
		if i > 0 {
			text = append(text, '/')
		}
		start := len(text)
		for _, p := range part {
			if p.placeholder == nil {
				text = append(text, p.text...)
			} else if text, err = p.placeholder.appendToPart(text, i, s); err != nil {
				return "", parts, err
			}
		}
		if len(text)-start > message.MaxTopicPart {
			return "", parts, errPartTooLong(part, i, len(text)-start)
		}
		ends[i] = len(text)
	}
	whole = s.keepScratch(text)
	for i, start := 0, 0; i < len(t.parts); i++ {
		parts[i], start = whole[start:ends[i]], ends[i]+1
	}
	return whole, parts, nil
}

var partNames = [topicParts]string{"type", "source", "group", "id"}

func errPartTooLong(part []piece, index, length int) *Error {
	for part[0].placeholder == nil { // literal text alone was measured when compiling
		part = part[1:]
	}
	p := part[0].placeholder
	return invalidTopic(p.at.place(newError(BadValue, "with %s the topic's %s is %d bytes long", p.written, partNames[index], length).
		fix("keep it to %d", message.MaxTopicPart)))
}

// appendToPart appends the placeholder's value, if it may stand in the part with this index.
func (p *placeholder) appendToPart(text []byte, index int, s *Scope) ([]byte, error) {
	v, err := p.eval(s)
	if err != nil {
		return nil, err
	}
	refuse := func(what, mend string) error {
		return invalidTopic(p.at.place(newError(BadValue, "%s is %s, which cannot stand in the topic's %s", p.written, what, partNames[index]).
			fix("%s", mend)))
	}
	if v.IsNull() {
		return nil, refuse("missing or null", "give every message a value there, or filter out those without one")
	}
	if v.isList() || v.isMap() {
		return nil, refuse(p.describe(v), "name a string or number inside it")
	}
	start := len(text)
	text = v.AppendText(text)
	if mend := partMend(shared(text[start:]), index); mend != "" {
		return nil, refuse(p.describe(v), mend)
	}
	return text, nil
}

// partMend says what to do about a value that a part cannot hold, or "" if it can.
func partMend(value string, index int) string {
	plain := true
	for i := range len(value) {
		if c := value[i]; c == '/' && index != idPart {
			return "only the id, the last part, may hold a slash"
		} else if c < ' ' || c > '~' {
			plain = false
		}
	}
	switch {
	case value == "":
		return "give every message a value there, or filter out those without one"
	case value == "*":
		return "a lone * means any value, so it cannot name one"
	case !plain && (!utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl)):
		return "a topic is UTF-8 with no control characters"
	default:
		return ""
	}
}
