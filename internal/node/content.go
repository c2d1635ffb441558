package node

import (
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
)

// Content is an option that becomes part of a message: any JSON value, whose
// strings may hold placeholders.
type Content struct {
	template *expr.Template
	constant expr.Value
	kind     document.Kind
	keys     []string // of an object
	parts    []*Content
}

// Content compiles such an option. It refuses secrets if the catalogue says so.
func (s *Setup) Content(v *document.Value, what string) *Content {
	c := &Content{kind: v.Kind}
	switch v.Kind {
	case document.String:
		c.template = s.Template(v, what)
		if c.template != nil && c.template.UsesSecret() && s.Catalogue.journaled {
			s.Report.Refuse(v.At, "use the secret in the node that needs it, as in a header of an HTTP_REQUEST",
				"%s would put a secret into a message, and a server journals messages", what)
		}
	case document.List:
		for _, item := range v.Items {
			c.parts = append(c.parts, s.Content(item, what))
		}
	case document.Object:
		for _, m := range v.Members {
			c.keys, c.parts = append(c.keys, m.Key), append(c.parts, s.Content(m.Value, what))
		}
	default:
		c.constant = expr.FromJSON(v.JSON())
	}
	return c
}

// Eval resolves the placeholders. A lone one keeps its value's type; if that is
// absent, so is the result, and an object leaves the member out.
func (c *Content) Eval(scope *expr.Scope) (v expr.Value, present bool, err error) {
	switch c.kind {
	case document.String:
		return c.template.Eval(scope)
	case document.List, document.Object:
	default:
		return c.constant, true, nil
	}
	var items []expr.Value
	var members []expr.Member
	var budget Budget
	for i, part := range c.parts {
		v, present, err := part.Eval(scope)
		if err == nil {
			err = budget.Spend(v.Size(), "the placeholders")
		}
		switch {
		case err != nil:
			return v, false, err
		case c.kind == document.List:
			items = append(items, v)
		case present:
			members = append(members, expr.Member{Key: c.keys[i], Value: v})
		}
	}
	if c.kind == document.List {
		return expr.List(items...), true, nil
	}
	return expr.Map(members...), true, nil
}

// Seconds is a length of time that may come from a placeholder.
type Seconds struct {
	name     string
	fixed    time.Duration
	template *expr.Template
}

// Seconds declares a whole number of seconds, or a placeholder that gives one.
func (f *Fields) Seconds(into *Seconds, name, help string, byDefault int) *Option {
	*into = Seconds{name: name, fixed: time.Duration(byDefault) * time.Second}
	o := f.Duration(&into.fixed, time.Second, name, help).Default(byDefault)
	readNumber := o.read
	o.read = func(v *document.Value, what string, s *Setup) {
		if strings.Contains(v.Text, "${") {
			into.template = s.Template(v, what)
		} else {
			readNumber(v, what, s)
		}
	}
	return o
}

// Longest is the most that For can return.
func (s *Seconds) Longest() time.Duration {
	if s.template != nil {
		return longestDuration
	}
	return s.fixed
}

// For returns the time for the call's input. An absent value means the default.
func (s *Seconds) For(c Call) (time.Duration, error) {
	if s.template == nil {
		return s.fixed, nil
	}
	text, err := s.template.Text(c.Scope())
	if err != nil || text == "" {
		return s.fixed, err
	}
	const most = int64(longestDuration / time.Second)
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, IllegalArgument.Errorf("%s must come to a whole number from 1 to %d, not %.80q", s.name, most, text)
	}
	return time.Duration(n) * time.Second, nil
}
