package node

import (
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

// PayloadOf returns a value as a payload with bytes of its own.
func PayloadOf(v expr.Value) (message.Payload, error) { return JSONPayload(v.AppendJSON(nil)) }

// JSONPayload checks text once, so that nobody who reads it has to.
func JSONPayload(text []byte) (message.Payload, error) {
	payload, err := message.ParseJSON(text)
	if err != nil {
		return payload, IllegalArgument.Errorf("the new payload cannot be used: %w", err)
	}
	return payload, nil
}

// InputValue returns the payload of the call's input. An empty one is null.
func InputValue(c Call) (expr.Value, error) {
	v, err := c.Scope().Payload()
	if err != nil {
		return v, IllegalArgument.Errorf("%w", err)
	}
	return v, nil
}

// IsPath reports whether text is 1 to document.MaxDepth names with a dot between each two.
func IsPath(text string) bool {
	steps := strings.Split(text, ".")
	return !slices.Contains(steps, "") && len(steps) <= document.MaxDepth
}

// Path declares a dotted path into a payload.
func (f *Fields) Path(into *string, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) {
		if text, ok := readText(v, what, s); ok && IsPath(text) {
			*into = text
		} else if ok {
			s.Report.Refuse(v.At, "write names with a dot between each two", "%s cannot be %.80q", what, text)
		}
	})
}

// Into is where a node puts its answer: a dotted path in the input's payload,
// or "" for the whole payload.
type Into string

// Declare declares the option into.
func (i *Into) Declare(f *Fields) {
	f.Path((*string)(i), "into", "Put the answer in this field and keep the rest of the payload; dots nest.")
}

// Emit sends the input on with the answer in its place. A payload that is no
// object is kept under "value".
func (i Into) Emit(c Call, port string, answer expr.Value) error {
	if i != "" {
		base, err := InputValue(c)
		if err != nil {
			return err
		}
		if !base.IsNull() && base.Kind() != expr.KindMap {
			base = expr.Map(expr.Member{Key: "value", Value: base})
		}
		answer = base.With(string(i), answer)
	}
	payload, err := PayloadOf(answer)
	if err == nil {
		c.EmitPayload(port, payload)
	}
	return err
}
