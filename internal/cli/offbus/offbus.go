// Package offbus stands in for the bus around a workflow that runs with no
// server: it gives messages the header that a BUS_TRIGGER would see, and works
// out what a BUS_TERMINAL would publish.
package offbus

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Inlet admits messages to one trigger.
type Inlet struct {
	filters []message.Filter // none unless it is a BUS_TRIGGER
	topic   message.Topic
	count   uint64
}

// NewInlet returns the inlet of a trigger of any type.
func NewInlet(trigger *engine.Node) *Inlet {
	in := &Inlet{}
	if trigger.Type.Name != "BUS_TRIGGER" {
		return in
	}
	written := trigger.Definition.Config.Get("topic")
	items := written.Items
	if written.Kind != document.List {
		items = []*document.Value{written}
	}
	for _, item := range items {
		filter, _ := message.ParseFilter(item.Text) // the workflow has loaded
		in.filters = append(in.filters, filter)
	}
	const open = "input"
	fixed := in.filters[0].Fixed()
	in.topic = message.Topic{Type: cmp.Or(fixed.Type, open), Source: cmp.Or(fixed.Source, open), Group: cmp.Or(fixed.Group, open), ID: cmp.Or(fixed.ID, open)}
	return in
}

// OnBus reports whether the trigger reads the bus.
func (in *Inlet) OnBus() bool { return in.filters != nil }

// Admit fills in what the bus would have, and returns the port that the message
// leaves by. It returns "" if the trigger's filters do not select it.
func (in *Inlet) Admit(m *message.Message, now func() time.Time) (port string) {
	if !in.OnBus() {
		return node.DefaultPort
	}
	header := m.Header()
	if header.Topic == (message.Topic{}) {
		header.Topic = in.topic
	}
	if in.count++; header.SequenceNumber == 0 {
		header.SequenceNumber = in.count
	}
	if header.SequencerNanoTime == 0 {
		header.SequencerNanoTime = now().UnixNano()
	}
	*m = m.WithHeader(header)
	switch {
	case !slices.ContainsFunc(in.filters, func(f message.Filter) bool { return f.Matches(header.Topic) }):
		return ""
	case header.Voided:
		return "voided"
	}
	return node.DefaultPort
}

// Warnings names the nodes that cannot do their job away from a server.
func Warnings(w *engine.Workflow) (warnings problem.List) {
	for _, n := range w.Nodes {
		if n.Type.Name == "BUS_LOOKUP" {
			warnings = append(warnings, problem.New(problem.NotFound, "with no server the cache is empty, so node %q finds nothing", n.ID).
				In("%s", n.Definition.Source.At).Fix("to try it with values, mock it in `ordo test`"))
		}
	}
	return warnings
}

// Outlet shows results as they would be published. One goroutine uses it.
type Outlet struct {
	terminals map[*engine.Node]publication
	scope     expr.Scope
}

type publication struct {
	topic  *expr.TopicTemplate
	header message.Header
}

// NewOutlet returns the outlet for a run with these options.
func NewOutlet(w *engine.Workflow, options *engine.Options) *Outlet {
	out := &Outlet{terminals: map[*engine.Node]publication{}}
	out.scope.Run = expr.Run{SessionID: w.SessionID, WorkflowID: w.ID, ExecutionID: options.ExecutionID}
	out.scope.Environment = options.Environment
	if start, err := options.Start.JSON(); err == nil {
		out.scope.Start = expr.FromJSON(start)
	}
	for _, n := range w.Nodes {
		if n.Type.Name != "BUS_TERMINAL" {
			continue
		}
		option := func(name string) string { return cmp.Or(n.Definition.Config.Get(name), &document.Value{}).Text }
		p := publication{header: message.Header{Editable: option("editable") == "true", Voided: option("void") == "true"}}
		// The workflow has loaded, so neither fails on what is written.
		p.topic, _ = expr.CompileTopic(option("topic"))
		_ = p.header.CacheMode.UnmarshalText([]byte(strings.ToUpper(cmp.Or(option("cacheMode"), message.Cache.String()))))
		out.terminals[n] = p
	}
	return out
}

// Publish returns the message that a BUS_TERMINAL would publish for m. For any
// other terminal it returns m and false.
func (out *Outlet) Publish(terminal *engine.Node, m message.Message) (_ message.Message, published bool) {
	p, ok := out.terminals[terminal]
	if !ok {
		return m, false
	}
	out.scope.Run.NodeID = terminal.ID
	out.scope.SetMessage(&m)
	var err error
	if p.header.Topic, err = p.topic.Eval(&out.scope); err != nil {
		return m, false // only a mocked terminal takes such a message
	}
	p.header.CauseSequenceNumber = m.Header().SequenceNumber
	if p.header.Voided {
		m = m.WithPayload(message.Payload{})
	}
	return m.WithHeader(p.header), true
}
