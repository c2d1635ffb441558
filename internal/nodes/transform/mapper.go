// Package transform holds the node types that give a message a new payload.
package transform

import (
	"fmt"
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/transform/handlebars"
	"github.com/ordo-bus/ordo/message"
)

type mapperConfig struct {
	Mode         string
	Mapping      *document.Value
	DropOriginal bool
	Strict       bool
	envelope     envelopeChanges
}

// Mapper is MAPPER.
var Mapper = node.Define("MAPPER", node.Processor,
	"Builds a new payload from expressions, Handlebars templates or JavaScript.",
	func(c *mapperConfig, f *node.Fields) {
		f.Enum(&c.Mode, "mode", "How the mapping is written.", "PROJECTION", "TEMPLATE", "SCRIPT").Default("PROJECTION")
		f.Value(&c.Mapping, "mapping", "Each target field with its expression or template; dotted targets nest. One template gives a text payload, and a script gives its last expression.").Required()
		f.Bool(&c.DropOriginal, "dropOriginal", "Start from nothing, rather than from a copy of the payload.").Default(true)
		f.Bool(&c.Strict, "strictMode", "Write nulls and fail on an error, rather than leave those fields out.").Default(true)
		f.Group("envelope", "Fields of the envelope to set. Each may be a placeholder; an absent value changes nothing.", c.envelope.declare)
	},
	planMapper,
	node.Example("Pick and nest fields", "mapping:\n  route.from: payload.origin\n  hours: payload.delay / 60",
		`{"origin":"SFO","delay":130}`, `default {"route":{"from":"SFO"},"hours":2}`),
	node.Example("Add a field", "dropOriginal: false\nmapping:\n  late: payload.delay >= 60",
		`{"delay":130}`, `default {"delay":130,"late":true}`),
	node.Example("Leave out what is missing", "strictMode: false\nmapping:\n  gate: payload.gate\n  delay: payload.delay",
		`{"delay":130}`, `default {"delay":130}`),
	node.Example("Write text", "mode: TEMPLATE\nmapping: \"{{payload.name}}:{{#each payload.lines}} {{sku}}{{/each}}\"",
		`{"name":"Ada","lines":[{"sku":"A"},{"sku":"B"}]}`, `default "Ada: A B"`),
	node.Example("Run a script", "mode: SCRIPT\nmapping: \"({total: payload.prices.reduce((a, b) => a + b, 0)})\"",
		`{"prices":[3,4]}`, `default {"total":7}`),
)

func planMapper(c *mapperConfig, s *node.Setup) node.Plan {
	switch {
	case c.Mode == "SCRIPT":
		return planScript(c, s)
	case c.Mode == "TEMPLATE" && c.Mapping.Kind != document.Object:
		fill := compileTemplate(c.Mapping, s.Describe("mapping"), s)
		return node.Plan{Handle: func(call node.Call) error {
			text, err := fill(call.Scope())
			if err != nil && c.Strict {
				return node.Runtime.Evaluating("the template", err)
			} else if err != nil {
				text = expr.String("")
			}
			return c.emitValue(call, text)
		}}
	}
	p := newProjection(c, s)
	if c.Mode == "TEMPLATE" || len(c.envelope) > 0 { // both need the whole message
		return node.Plan{Handle: p.handle}
	}
	return node.Plan{Handle: p.handle, Pure: p.pure}
}

func (c *mapperConfig) emitValue(call node.Call, v expr.Value) error {
	payload, err := node.PayloadOf(v)
	if err != nil {
		return err
	}
	return c.envelope.emit(call, payload)
}

// source gives the value of one target.
type source func(*expr.Scope) (expr.Value, error)

func compileTemplate(v *document.Value, what string, s *node.Setup) source {
	if v.Kind != document.Number && v.Kind != document.Bool && !s.Report.Expect(v, document.String, what) {
		return nil
	}
	template, err := handlebars.Compile(v.Text)
	if err != nil {
		s.Report.Refuse(v.At, "mend the Handlebars template", "%s cannot be used: %v", what, err)
	}
	return func(scope *expr.Scope) (expr.Value, error) {
		root, err := scope.Root()
		if err != nil {
			return root, err
		}
		text, err := template.Fill(root)
		return expr.String(text), err
	}
}

// projection builds an object from an expression or a template for each target.
type projection struct {
	*mapperConfig
	targets []string
	sources []source
	layout  *expr.Layout
}

func newProjection(c *mapperConfig, s *node.Setup) *projection {
	p := &projection{mapperConfig: c}
	if s.Report.Expect(c.Mapping, document.Object, s.Describe("mapping")) && len(c.Mapping.Members) == 0 {
		s.Refuse("mapping", "add a target and its expression", "the mapping is empty")
	}
	for _, m := range c.Mapping.Members {
		if !node.IsPath(m.Key) {
			s.RefuseAt(m.At, fmt.Sprintf("write 1 to %d names with a dot between each two", document.MaxDepth), "%.80q cannot be a target", m.Key)
			continue
		}
		p.targets = append(p.targets, m.Key)
		if c.Mode == "TEMPLATE" {
			p.sources = append(p.sources, compileTemplate(m.Value, s.Describe(m.Key), s))
		} else {
			p.sources = append(p.sources, s.Expression(m.Value, s.Describe(m.Key)).Eval)
		}
	}
	p.layout = expr.NewLayout(p.targets...)
	return p
}

// workspaces let a payload be built with one allocation, of just its size.
var workspaces = sync.Pool{New: func() any { return new(node.Workspace) }}

func (p *projection) handle(call node.Call) error {
	w := workspaces.Get().(*node.Workspace)
	var payload message.Payload
	err := p.build(call.Scope(), w)
	if err == nil {
		payload, err = node.JSONPayload(slices.Clone(w.Payload))
	}
	clear(w.Values)
	w.Trim()
	if workspaces.Put(w); err != nil {
		return err
	}
	return p.envelope.emit(call, payload)
}

func (p *projection) pure(scope *expr.Scope, w *node.Workspace) (string, bool) {
	err := p.build(scope, w)
	// A layout writes valid JSON, whose only fault can be its depth.
	if err == nil && len(w.Payload) > 2*message.MaxJSONDepth {
		_, err = message.ParseJSON(w.Payload)
	}
	return node.DefaultPort, err == nil
}

func (p *projection) build(scope *expr.Scope, w *node.Workspace) error {
	values := slices.Grow(w.Values[:0], len(p.sources))[:len(p.sources)]
	w.Values = values
	var budget node.Budget
	for i, value := range p.sources {
		v, err := value(scope)
		switch {
		case err != nil && p.Strict:
			return node.Runtime.Evaluating(fmt.Sprintf("the target %q", p.targets[i]), err)
		case !p.Strict && (err != nil || v.IsNull()):
			v = expr.Omitted()
		}
		values[i] = v
		if err := budget.Spend(v.Size(), "the targets"); err != nil {
			return err
		}
	}
	original, err := p.original(scope)
	if err != nil {
		return node.Runtime.Evaluating("keeping the original", err)
	}
	w.Payload = p.layout.AppendJSON(w.Payload[:0], original, values)
	return nil
}

// original returns the map that the targets are written over, or null.
func (c *mapperConfig) original(scope *expr.Scope) (expr.Value, error) {
	if c.DropOriginal {
		return expr.Null(), nil
	}
	v, err := scope.Payload()
	if err != nil || v.IsNull() || v.Kind() == expr.KindMap {
		return v, err
	}
	return expr.Map(expr.Member{Key: "value", Value: v}), nil
}
