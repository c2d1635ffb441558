package expr

import (
	"slices"
	"strings"
)

// Template is compiled text with ${...} placeholders.
type Template struct {
	source   string
	pieces   []piece
	unclosed int // where a ${ with no } stands, from 1
}

// piece is literal text, or else a placeholder.
type piece struct {
	text        string
	placeholder *placeholder
}

// CompileTemplate reads text with placeholders. Text that is wholly
// decrypted:name stands for that secret. It refuses only a secret's bad name, and too many placeholders.
func CompileTemplate(source string) (*Template, error) {
	t := &Template{source: source}
	if name, found := strings.CutPrefix(source, secretPrefix); found {
		p := &placeholder{at: site{source, 0}, written: source}
		if err := p.bindSecret(name); err != nil {
			return nil, err
		}
		t.pieces = []piece{{placeholder: p}}
		return t, nil
	}
	for rest, count := source, 0; rest != ""; count++ {
		before, opened, found := strings.Cut(rest, "${")
		body, after, closed := strings.Cut(opened, "}")
		at := site{source, len(source) - len(rest) + len(before)}
		switch {
		case !closed:
			if t.addText(rest); found {
				t.unclosed = at.offset + 1
			}
		case count == maxPlaceholders:
			return nil, at.place(newError(SyntaxError, "the text has more than %d placeholders", maxPlaceholders).fix("use fewer"))
		case body == "":
			t.addText(before + "${}")
		default:
			t.addText(before)
			p, err := compilePlaceholder(at, body)
			if err != nil {
				return nil, err
			}
			t.pieces = append(t.pieces, piece{placeholder: p})
		}
		rest = after
	}
	return t, nil
}

func (t *Template) addText(text string) {
	if text != "" {
		t.pieces = append(t.pieces, piece{text: text})
	}
}

// String returns the source.
func (t *Template) String() string { return t.source }

func (t *Template) draws(on origin) bool {
	return slices.ContainsFunc(t.pieces, func(p piece) bool { return p.placeholder != nil && p.placeholder.origin == on })
}

// IsConstant reports whether the template has no placeholder, and so always gives its source.
func (t *Template) IsConstant() bool { return isLiteral(t.pieces) }

func isLiteral(pieces []piece) bool {
	return !slices.ContainsFunc(pieces, func(p piece) bool { return p.placeholder != nil })
}

// UsesMessage reports whether the result can differ between two messages at one node of one run.
func (t *Template) UsesMessage() bool { return t.draws(fromMessage) }

// UsesSecret reports whether the result holds a secret.
func (t *Template) UsesSecret() bool { return t.draws(fromSecret) }

// IsLone reports whether the template is one placeholder and nothing else.
func (t *Template) IsLone() bool { return len(t.pieces) == 1 && t.pieces[0].placeholder != nil }

// Warnings lists the placeholders that are probably mistakes: they name nothing, or are always blocked.
func (t *Template) Warnings() (warnings []*Error) {
	for _, p := range t.pieces {
		if p.placeholder != nil && p.placeholder.warning != nil && len(warnings) < maxWarnings {
			warnings = append(warnings, p.placeholder.at.place(p.placeholder.warning()))
		}
	}
	if t.unclosed > 0 {
		warnings = append(warnings, site{t.source, t.unclosed - 1}.place(fail("this ${ is never closed, so it is plain text").fix("end it with }")))
	}
	return warnings
}

// Eval resolves the template. A lone placeholder keeps its value's type, and is
// not present if that value is missing or null. Anything else gives a string.
func (t *Template) Eval(s *Scope) (v Value, present bool, err error) {
	if t.IsLone() {
		s.meter.reset()
		v, err = t.pieces[0].placeholder.eval(s)
		return v, !v.IsNull(), err
	}
	text, err := t.Text(s)
	return String(text), err == nil, err
}

// Text resolves the template to text, in which an absent value is empty.
func (t *Template) Text(s *Scope) (string, error) { return t.Escaped(s, nil) }

// Escaped is [Template.Text] with each placeholder's text, even an empty one,
// passed through escape, so that data put into a URL or a command stays data.
// Escape is also given the result so far, to tell a URL's path from its query.
// It may not keep either string, or use the Scope.
func (t *Template) Escaped(s *Scope, escape func(before, value string) string) (string, error) {
	if t.IsConstant() {
		return t.source, nil
	}
	s.meter.reset()
	text := s.scratch
	for _, p := range t.pieces {
		if p.placeholder == nil {
			text = append(text, p.text...)
			continue
		}
		v, err := p.placeholder.eval(s)
		if err != nil {
			return "", err
		}
		if v.IsNull() {
			v = String("")
		}
		if escape != nil {
			v = String(escape(shared(text), v.text()))
		}
		if p.placeholder.origin == fromSecret {
			s.reveal(v.text())
		}
		if len(text)+v.weight() > MaxValueBytes {
			return "", p.placeholder.at.place(errTooLarge())
		}
		text = v.AppendText(text)
	}
	return s.keepScratch(text), nil
}
