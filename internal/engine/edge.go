package engine

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/hops"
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
		if known := &s.routes[i]; known.from == from && known.port == port {
			return known.to
		}
	}
	const mostKept = 16
	to := hops.Through(from, s.run.workflow.ID, s.node.ID, port)
	if len(s.routes) < mostKept {
		s.routes = append(s.routes, knownRoute{from, to, port})
	} else {
		s.routes[s.oldest] = knownRoute{from, to, port}
		s.oldest = (s.oldest + 1) % mostKept
	}
	return to
}

// resetEnvelope removes what must not cross an edge. It reports whether it
// changed anything, and whether what is left is ordinary, as a task means it.
func resetEnvelope(envelope *message.Envelope, port string) (changed, ordinary bool) {
	before := envelope.Metadata
	for key := range before.All() {
		if key == labelAttempt || port != node.ErrorPort && strings.HasPrefix(key, labelFailurePrefix) {
			envelope.Metadata = envelope.Metadata.Without(key)
		}
	}
	changed, envelope.ControlMessage = envelope.ControlMessage || envelope.Metadata != before, false
	return changed, envelope.Expiration <= 0 && port != node.ErrorPort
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
	if out.port == node.ErrorPort && t != nil {
		s.buryUnwired(t, out)
	}
	envelope := out.item.Message.Envelope()
	changed, ordinary := resetEnvelope(&envelope, out.port)
	if changed {
		out.item.Message = out.item.Message.WithEnvelope(envelope)
	}
	s.deliver(out, ordinary && !r.traces(&out.item.Message))
}

// deliver is send for an output whose envelope has been reset.
func (s *stage) deliver(out *output, ordinary bool) {
	r, route := s.run, s.routeAfter(out.from, out.port)
	s.noteActivity()
	s.counts.Out++
	out.item.Message = out.item.Message.WithRoute(route)
	if s.echoes {
		s.echo(out.item.Message.Payload())
	}
	if tell := r.options.OnOutput; tell != nil && s.node.Policy.Checkpoint != KeepNone {
		tell(s.node, out.port, out.item)
	}
	for _, e := range s.node.edges {
		if to := r.stages[e.to.index]; e.carries(out.port) && !to.status.Ended() {
			next := to.newTask()
			next.item, next.ordinary, next.route = out.item, ordinary, route
			next.item.Seed.Low += e.salt // mixed in when the child derives from it
			to.receive(next)
		}
	}
}

// relay is send for an ordinary input that leaves with its envelope, and that
// nobody watches. Most hops are such, and this copies the message least.
func (s *stage) relay(t *task, port string, payload *message.Payload, seed node.Seed) {
	if s.status.Ended() {
		return
	}
	route := s.routeAfter(t.route, port)
	s.noteActivity()
	s.counts.Out++
	for _, e := range s.node.edges {
		if to := s.run.stages[e.to.index]; e.carries(port) && !to.status.Ended() {
			next := to.newTask()
			if payload == nil {
				next.item.Message = t.item.Message.WithRoute(route)
			} else {
				next.item.Message = t.item.Message.WithRoute(route).WithPayload(*payload)
			}
			next.item.Provenance, next.ordinary, next.route = t.item.Provenance, true, route
			next.item.Seed = node.Seed{High: seed.High, Low: seed.Low + e.salt}
			next.item.Attempts = max(t.item.Attempts, t.attempt)
			to.receive(next)
		}
	}
}

func (s *stage) sendKeptOutputs(t *task) {
	outputs := t.outputs
	t.outputs = nil
	s.run.changes.task(t)
	for i := range outputs {
		s.send(t, &outputs[i])
	}
}

// accept sends a pushed message out of a trigger.
func (s *stage) accept(port string, m *message.Message, origin *Origin) {
	out := output{port: port, from: m.Route()}
	out.item.Seed, out.item.Cause, out.item.Hops = origin.Seed.Derive(s.node.salt), origin.Cause, origin.Hops
	out.item.Trail = origin.Trail
	envelope := m.Envelope()
	giveIdentity(&envelope, out.item.Seed, origin.Time)
	_, ordinary := resetEnvelope(&envelope, port)
	out.item.Message = m.WithEnvelope(envelope)
	s.counts.In++
	err := s.run.checkSize(m.Payload().Size())
	if s.run.options.Tracer != nil && s.traceNew(&out.item, err) {
		ordinary = false
	}
	if err != nil {
		s.counts.Failed++
		s.fail(Failed, &task{item: out.item}, err)
	} else if !s.status.Ended() {
		s.deliver(&out, ordinary)
	}
}
