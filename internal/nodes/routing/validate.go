package routing

import (
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type validator struct {
	required []string
	types    []fieldType
}

type fieldType struct{ field, name string }

const invalidPort = "invalid"

// typeNames is indexed by expr.Kind.
var typeNames = []string{
	expr.KindBool: "boolean", expr.KindInt: "number", expr.KindFloat: "number",
	expr.KindString: "string", expr.KindList: "array", expr.KindMap: "object",
}

// Validate is VALIDATE.
var Validate = node.Define("VALIDATE", node.Processor,
	"Checks the payload's top-level fields. What fails leaves on the port invalid, with all its faults in failureReason.",
	func(c *validator, f *node.Fields) {
		f.Strings(&c.required, "required", "Fields that must be there, and not null.")
		f.Custom("types", "Each field with its type: string, number, boolean, object or array. Null passes.", "object", c.readTypes)
	},
	func(c *validator, s *node.Setup) node.Plan {
		if len(c.required)+len(c.types) == 0 {
			s.Refuse("", `add "required", "types" or both`, "there is nothing to check")
		}
		return node.Plan{Ports: []string{node.DefaultPort, invalidPort}, Handle: c.handle}
	},
	node.Example("A good order", "required: [id]\ntypes: {total: number}", `{"id":1,"total":9.5}`, `default {"id":1,"total":9.5}`),
	node.Example("A bad one", "required: [id]\ntypes: {total: number}", `{"total":"9.5"}`, `invalid {"total":"9.5"}`),
)

func (c *validator) readTypes(v *document.Value, what string, s *node.Setup) {
	s.Report.Expect(v, document.Object, what)
	choices := slices.Compact(slices.Clone(typeNames[1:]))
	for _, m := range v.Members {
		name := strings.ToLower(m.Value.Text)
		if !slices.Contains(choices, name) {
			s.RefuseAt(m.Value.At, document.Suggest(name, choices), "the type of %.80q cannot be %.80s", m.Key, m.Value.JSON())
		}
		c.types = append(c.types, fieldType{m.Key, name})
	}
}

func (c *validator) handle(call node.Call) error {
	payload, _ := call.Scope().Payload() // what cannot be read is no object
	faults := c.faults(payload)
	if len(faults) == 0 {
		call.Forward(node.DefaultPort)
		return nil
	}
	envelope := call.Input().Envelope()
	envelope.OrigDest, envelope.FailureReason = "VALIDATE", strings.Join(faults, "; ")
	call.Emit(invalidPort, call.Input().WithEnvelope(envelope))
	return nil
}

func (c *validator) faults(payload expr.Value) (faults []string) {
	if payload.Kind() != expr.KindMap {
		return []string{"payload is not an object"}
	}
	for _, name := range c.required {
		if v, _ := payload.Field(name); v.IsNull() {
			faults = append(faults, "missing field: "+name)
		}
	}
	for _, t := range c.types {
		if v, _ := payload.Field(t.field); !v.IsNull() && typeNames[v.Kind()] != t.name {
			faults = append(faults, "field "+t.field+" is not "+t.name)
		}
	}
	return faults
}
