package trigger

import (
	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

type constant struct {
	variables []variable
	target    string
}

type variable struct {
	path  string
	text  *node.Content // nil unless the value is text
	value expr.Value
}

// Constant is CONSTANT_SOURCE.
var Constant = node.Define("CONSTANT_SOURCE", node.Trigger,
	"Emits one message, made of its variables.",
	func(c *constant, f *node.Fields) {
		f.Custom("variables", "Names and values. Dotted names nest, and text at the top level may hold placeholders.", "object", c.readVariables)
		f.Enum(&c.target, "target", "Whether they become the payload, or labels beside the payload {}.", "PAYLOAD", "METADATA").Default("PAYLOAD")
	},
	func(c *constant, _ *node.Setup) node.Plan { return node.Plan{Start: c.emit} },
	node.Alias("MANUAL", "ONE_SHOT"),
	node.Example("Settings, one from the start payload", "variables:\n  limits.daily: 100\n  region: ${start.region}",
		`{"region":"eu"}`, `default {"limits":{"daily":100},"region":"eu"}`),
)

func (c *constant) readVariables(v *document.Value, what string, s *node.Setup) {
	s.Report.Expect(v, document.Object, what)
	for _, m := range v.Members {
		switch {
		case !node.IsPath(m.Key):
			s.RefuseAt(m.At, "write names with a dot between each two", "%.80q cannot name a variable", m.Key)
		case m.Value.Kind == document.String:
			c.variables = append(c.variables, variable{path: m.Key, text: s.Content(m.Value, s.Describe(m.Key))})
		default:
			c.variables = append(c.variables, variable{path: m.Key, value: expr.FromJSON(m.Value.JSON())})
		}
	}
}

func (c *constant) emit(call node.Call) (err error) {
	paths, values := make([]string, len(c.variables)), make([]expr.Value, len(c.variables))
	var budget node.Budget
	for i, v := range c.variables {
		paths[i], values[i] = v.path, v.value
		if v.text == nil {
			continue
		}
		var present bool
		if values[i], present, err = v.text.Eval(call.Scope()); err != nil {
			return err
		} else if !present {
			values[i] = expr.Omitted()
		} else if err := budget.Spend(values[i].Size(), "the variables"); err != nil {
			return err
		}
	}
	text := expr.NewLayout(paths...).AppendJSON(nil, expr.Null(), values)
	var labels message.Metadata
	if c.target == "METADATA" {
		if labels, err = message.ParseMetadata(text); err != nil {
			return node.IllegalArgument.Errorf("the variables cannot be labels: %w", err)
		}
		text = []byte("{}")
	}
	payload, err := node.JSONPayload(text)
	if err == nil {
		call.Emit(node.DefaultPort, message.New(message.Topic{}, payload).WithMetadata(labels))
	}
	return err
}
