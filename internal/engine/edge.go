package engine

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// The labels that the engine writes.
const (
	labelAttempt       = "attempt"
	labelFailurePrefix = "failure."
	labelParentID      = "parentId"
)

type edge struct {
	to   *Node
	port string
	salt uint64 // gives each arm of a fan-out its own seeds
}

func (e edge) carries(port string) bool {
	return e.port == port || e.port == node.EveryPort && port != node.ErrorPort
}

// output is a message on its way out of a node.
type output struct {
	port string
	item node.Item
	// from is the route of the input that it was made from. The route that the
	// node left on the message is never trusted.
	from message.Route
	// noParts stands for a split into nothing, and carries no message.
	noParts bool
}

// knownRoute remembers one step, since most messages take the same few.
type knownRoute struct {
	from, to message.Route
	port     string
}

func (s *stage) routeAfter(from message.Route, port string) message.Route {
	for i := range s.routes {
		if known := &s.routes[i]; known.from == from && known.port == port && known.to != (message.Route{}) {
			return known.to
		}
	}
	to := from.Through(s.run.workflow.ID, s.node.ID, port)
	s.routes[s.oldest] = knownRoute{from, to, port}
	s.oldest = (s.oldest + 1) % len(s.routes)
	return to
}

// stamp writes the fields that only the engine may write.
func (s *stage) stamp(out *output) {
	m := &out.item.Message
	*m = m.WithRoute(s.routeAfter(out.from, out.port))
	envelope := m.Envelope()
	labels := envelope.Metadata
	for key := range envelope.Metadata.All() {
		if key == labelAttempt || out.port != node.ErrorPort && strings.HasPrefix(key, labelFailurePrefix) {
			labels = labels.Without(key)
		}
	}
	if envelope.ControlMessage || labels != envelope.Metadata {
		envelope.ControlMessage, envelope.Metadata = false, labels
		*m = m.WithEnvelope(envelope)
	}
}

// send takes an output down every edge that carries its port. t is the message
// that it came from, or nil.
func (s *stage) send(t *task, out *output) {
	r := s.run
	if s.status.Ended() {
		return
	}
	if split := out.item.Split; t != nil && !t.opened && split != nil && split != t.item.Split && s.node.Plan.Splits {
		t.split, t.opened = split, true
		r.openSplit(split, s)
	}
	if out.noParts {
		return
	}
	s.noteActivity()
	s.counts.Out++
	s.stamp(out)
	if s.echoes {
		s.echo(out.item.Message.Payload())
	}
	if tell := r.options.OnOutput; tell != nil && s.node.Policy.Checkpoint != KeepNone {
		tell(s.node, out.port, out.item)
	}
	for _, e := range s.node.edges {
		if to := r.stages[e.to.index]; e.carries(out.port) && !to.status.Ended() {
			next := to.newTask()
			next.item = out.item
			next.item.Seed = out.item.Seed.Derive(e.salt)
			to.receive(next)
		}
	}
}

func (s *stage) sendKeptOutputs(t *task) {
	outputs := t.outputs
	t.outputs = nil
	for i := range outputs {
		s.send(t, &outputs[i])
	}
}

// accept sends a pushed message out of a trigger.
func (s *stage) accept(port string, m *message.Message, origin *Origin) {
	out := output{port: port, from: m.Route()}
	out.item.Provenance = node.Provenance{Seed: origin.Seed.Derive(s.node.salt), Cause: origin.Cause, Hops: origin.Hops}
	out.item.Message = triggered(m, out.item.Seed, origin.Time)
	s.counts.In++
	if err := s.run.checkSize(m); err != nil {
		s.counts.Failed++
		s.fail(Failed, &task{item: out.item}, err)
		return
	}
	s.send(nil, &out)
}
