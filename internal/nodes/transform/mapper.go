// Package transform holds the node types that give a message a new payload.
package transform

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

type mapperConfig struct {
	Mode         string
	Mapping      *document.Value
	DropOriginal bool
	Strict       bool
}

// Mapper is MAPPER.
var Mapper = node.Define("MAPPER", node.Processor,
	"Builds a new payload from expressions.",
	func(c *mapperConfig, f *node.Fields) {
		f.Enum(&c.Mode, "mode", "How the mapping is written.", "PROJECTION", "TEMPLATE", "SCRIPT").Default("PROJECTION")
		f.Value(&c.Mapping, "mapping", "Each target field with its expression; dotted targets nest.").Required()
		f.Bool(&c.DropOriginal, "dropOriginal", "Start from nothing, rather than from a copy of the payload.").Default(true)
		f.Bool(&c.Strict, "strictMode", "Write nulls and fail on an error, rather than leave those fields out.").Default(true)
	},
	planMapper,
	node.Example("Pick and nest fields", "mapping:\n  route.from: payload.origin\n  hours: payload.delay / 60",
		`{"origin":"SFO","delay":130}`, `default {"route":{"from":"SFO"},"hours":2}`),
	node.Example("Add a field", "dropOriginal: false\nmapping:\n  late: payload.delay >= 60",
		`{"delay":130}`, `default {"delay":130,"late":true}`),
	node.Example("Leave out what is missing", "strictMode: false\nmapping:\n  gate: payload.gate\n  delay: payload.delay",
		`{"delay":130}`, `default {"delay":130}`),
)

func planMapper(c *mapperConfig, s *node.Setup) node.Plan {
	if c.Mode != "PROJECTION" {
		s.Refuse("mode", "use PROJECTION", "the MAPPER mode %s is not supported", c.Mode)
		return node.Plan{}
	}
	return node.Plan{Handle: newProjection(c, s).handle}
}

// projection is the mode in which each target has a SpEL expression.
type projection struct {
	*mapperConfig
	targets  []string
	programs []*expr.Program
	layout   *expr.Layout
}

func newProjection(c *mapperConfig, s *node.Setup) *projection {
	p := &projection{mapperConfig: c}
	if s.Report.Expect(c.Mapping, document.Object, s.Describe("mapping")) && len(c.Mapping.Members) == 0 {
		s.Refuse("mapping", "add a target and its expression", "the mapping is empty")
	}
	for _, m := range c.Mapping.Members {
		if steps := strings.Split(m.Key, "."); slices.Contains(steps, "") || len(steps) > document.MaxDepth {
			s.RefuseAt(m.At, fmt.Sprintf("write 1 to %d names with a dot between each two", document.MaxDepth), "%.80q cannot be a target", m.Key)
			continue
		}
		p.targets = append(p.targets, m.Key)
		p.programs = append(p.programs, s.Expression(m.Value, s.Describe(m.Key)))
	}
	p.layout = expr.NewLayout(p.targets...)
	return p
}

// workspace lets a payload be built with one allocation, of just its size.
type workspace struct {
	values []expr.Value
	text   []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (p *projection) handle(call node.Call) error {
	w := workspaces.Get().(*workspace)
	payload, err := p.build(call.Scope(), w)
	const largestKept = 64 << 10
	if clear(w.values); cap(w.text) <= largestKept {
		workspaces.Put(w)
	}
	if err == nil {
		call.EmitPayload(node.DefaultPort, payload)
	}
	return err
}

func (p *projection) build(scope *expr.Scope, w *workspace) (message.Payload, error) {
	w.values = w.values[:0]
	for i, program := range p.programs {
		v, err := program.Eval(scope)
		switch {
		case err != nil && p.Strict:
			return message.Payload{}, node.Runtime.Evaluating(fmt.Sprintf("the target %q", p.targets[i]), err)
		case !p.Strict && (err != nil || v.IsNull()):
			v = expr.Omitted()
		}
		w.values = append(w.values, v)
	}
	original, err := p.original(scope)
	if err != nil {
		return message.Payload{}, node.Runtime.Evaluating("keeping the original", err)
	}
	w.text = p.layout.AppendJSON(w.text[:0], original, w.values)
	// Checked once here, and so never again by whoever reads it.
	payload, err := message.ParseJSON(slices.Clone(w.text))
	if err != nil {
		return payload, node.IllegalArgument.Errorf("the new payload cannot be used: %w", err)
	}
	return payload, nil
}

// original returns the map that the targets are written over, or null.
func (p *projection) original(scope *expr.Scope) (expr.Value, error) {
	if p.DropOriginal {
		return expr.Null(), nil
	}
	v, err := scope.Payload()
	if err != nil || v.IsNull() || v.Kind() == expr.KindMap {
		return v, err
	}
	return expr.Map(expr.Member{Key: "value", Value: v}), nil
}
