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
	written  [topicParts]string // those that have no placeholder
	varying  []int              // the places of the others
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
	shape := topicShape{template: template, parts: make([][]piece, 1, topicParts)}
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
	for i, part := range shape.parts {
		if !isLiteral(part) {
			shape.varying = append(shape.varying, i)
			continue
		}
		for _, p := range part {
			shape.written[i] += p.text
		}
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
func (t *TopicTemplate) Eval(s *Scope) (topic message.Topic, _ error) {
	if err := t.Fill(s, &topic); err != nil {
		return message.Topic{}, err
	}
	for _, i := range t.varying {
		part := partOf(&topic, i)
		*part = s.keep(bytesOf(*part))
	}
	return topic, nil
}

// Eval returns the filter for the Scope's message.
func (t *FilterTemplate) Eval(s *Scope) (message.Filter, error) {
	var parts message.Topic
	if err := t.Fill(s, &parts); err != nil {
		return message.Filter{}, err
	}
	var buffer [topicParts * (message.MaxTopicPart + 1)]byte
	text := buffer[:0]
	for i := range t.parts {
		text = append(append(text, *partOf(&parts, i)...), '/')
	}
	return message.ParseFilter(s.keep(text[:len(text)-1]))
}

func partOf(topic *message.Topic, index int) *string {
	switch index {
	case 0:
		return &topic.Type
	case 1:
		return &topic.Source
	case 2:
		return &topic.Group
	}
	return &topic.ID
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

// Fill is Eval for parts that are needed only until the Scope is used again or the message's bytes change.
func (t *topicShape) Fill(s *Scope, topic *message.Topic) error {
	topic.Type, topic.Source, topic.Group, topic.ID = t.written[0], t.written[1], t.written[2], t.written[3]
	s.meter.reset()
	text := s.scratch
	for _, i := range t.varying {
		part, start, value := t.parts[i], len(text), ""
		for j := range part {
			before := len(text)
			if value = part[j].text; part[j].placeholder != nil {
				var err error
				if value, text, err = part[j].placeholder.valueInPart(text, i, s); err != nil {
					return err
				}
			}
			if len(part) > 1 {
				text = append(text[:before], value...)
				value = shared(text[start:])
			}
		}
		if len(value) > message.MaxTopicPart {
			return errPartTooLong(part, i, len(value))
		}
		*partOf(topic, i) = value
	}
	s.scratch = text[:0] // no part is long, so neither is this
	return nil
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

// valueInPart returns the placeholder's value as text, if that may stand in the part with
// this index. Unless it is text already, it is written at the end of scratch.
func (p *placeholder) valueInPart(scratch []byte, index int, s *Scope) (value string, _ []byte, err error) {
	v, err := p.eval(s)
	switch {
	case err != nil:
		return "", nil, err
	case v.form == formString:
		value = v.raw()
	case v.form == formJSONString:
		value = v.text()
	case v.IsNull():
		return "", nil, p.refuseInPart(index, "missing or null", "give every message a value there, or filter out those without one")
	case v.isList() || v.isMap():
		return "", nil, p.refuseInPart(index, p.describe(v), "name a string or number inside it")
	default:
		start := len(scratch)
		scratch = v.AppendText(scratch)
		value = shared(scratch[start:])
	}
	if isPlainPart(value) {
		return value, scratch, nil
	}
	if mend := partMend(value, index); mend != "" {
		return "", nil, p.refuseInPart(index, p.describe(v), mend)
	}
	return value, scratch, nil
}

func (p *placeholder) refuseInPart(index int, what, mend string) error {
	return invalidTopic(p.at.place(newError(BadValue, "%s is %s, which cannot stand in the topic's %s", p.written, what, partNames[index]).
		fix("%s", mend)))
}

// isPlainPart is the quick test that nearly every value passes.
func isPlainPart(value string) bool {
	for i := range len(value) {
		if c := value[i]; c-'0' > '~'-'0' && c != '-' && c != '.' {
			return false
		}
	}
	return value != ""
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
