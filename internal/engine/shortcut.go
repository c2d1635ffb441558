package engine

import (
	"log/slog"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// Shortcut is a quicker Push, for a message that has no labels, expiration or span and that
// meets only pure nodes, one after another. It builds no message and allocates nothing.
//
// [Shortcut.Try] works out where the message would end, and changes nothing in the run. The
// host then either calls [Shortcut.Take] and deals with the result itself, or pushes the
// message after all. So whatever is unusual, each failure included, is only ever done by Push.
type Shortcut struct {
	// Terminal is where the message last tried would end, or nil if it would be dropped on the
	// way. The rest is what it would be there. All is good until the next Try.
	Terminal *Node
	Payload  []byte
	Topic    *message.Topic // if the terminal publishes
	Route    message.Route
	Attempts int

	run        *Run
	trigger    *stage
	scope      *expr.Scope
	workspaces []node.Workspace // by Node.index
	way        []*stage         // those that would take the message
	emitted    int              // how many of them would send it on

	skip, backoff int
}

// Shortcut returns one that starts at a trigger, or nil if the run is watched too closely for that.
func (r *Run) Shortcut(trigger *Node) *Shortcut {
	s := r.stageOf(trigger)
	if s == nil || !trigger.is(node.Trigger) || !s.fused || !s.relays || r.options.Tracer != nil || r.logs(slog.LevelDebug) {
		return nil
	}
	return &Shortcut{run: r, trigger: s, scope: r.newScope(), workspaces: make([]node.Workspace, len(r.stages))}
}

// Worthwhile is asked once for each message. It says no for longer and longer
// while none is taken, so that a workflow which needs Push does not work twice.
func (c *Shortcut) Worthwhile() bool {
	const longestBackoff = 255
	if c == nil {
		return false
	} else if c.skip > 0 {
		c.skip--
		return false
	}
	c.skip, c.backoff = c.backoff, min(2*c.backoff+1, longestBackoff)
	return true
}

// Try reports whether a message for the default port can be taken. It has come by a route, and its
// payload is JSON text, which if checked is known to be valid and compact.
func (c *Shortcut) Try(header *message.Header, from message.Route, payload []byte, checked bool) (ok bool) {
	r := c.run
	if r.status != Running || r.paused || r.inputClosed || r.unsettled || r.anyOverdue || r.messageTimers.Len() > 0 || !c.trigger.isClear() {
		return false
	}
	if checked {
		c.scope.SetBare(header, payload)
	} else {
		payload = c.scope.CheckBare(header, payload)
	}
	defer func() { ok = recover() == nil && ok }() // Push reports it
	c.Terminal, c.Payload, c.Route, c.Attempts = nil, payload, from, 0
	return len(payload) > 0 && r.fits(len(payload)) && c.walk(header)
}

func (c *Shortcut) walk(header *message.Header) bool {
	c.way = append(c.way[:0], c.trigger)
	for s, port := c.trigger, node.DefaultPort; ; {
		c.Route, c.emitted = s.routeAfter(c.Route, port), len(c.way)
		next, alone := s.childAt(port)
		if next == nil || !alone {
			return alone
		}
		s = next
		pure, w := s.node.Plan.Pure, &c.workspaces[s.node.index]
		if pure == nil || !s.fused || !s.relays || !s.isClear() {
			return false
		}
		c.way, c.scope.Run.NodeID = append(c.way, s), s.node.ID
		w.Trim()
		var ok bool
		if port, ok = pure(c.scope, w); !ok || c.scope.Outgrown() || port == node.ErrorPort || !c.run.fits(len(w.Payload)) {
			return false
		}
		if port == "" {
			if s.node.is(node.Terminal) {
				c.Terminal, c.Topic = s.node, &w.Topic
			}
			return true
		}
		if c.Attempts = 1; len(w.Payload) > 0 {
			c.Payload = w.Payload
			c.scope.SetBare(header, w.Payload)
		}
	}
}

// childAt returns a stage that would get what leaves by a port, if any, and whether no other would.
func (s *stage) childAt(port string) (child *stage, alone bool) {
	for i := range s.node.edges {
		e := &s.node.edges[i]
		if to := s.run.stages[e.to.index]; e.carries(port) && !to.status.Ended() {
			if child != nil {
				return child, false
			}
			child = to
		}
	}
	return child, true
}

// Take counts the message that was just tried with success, as Push would have.
func (c *Shortcut) Take() {
	c.skip, c.backoff = 0, 0
	c.run.pushes++
	c.run.tickets += uint64(len(c.way) - 1)
	for i, s := range c.way {
		if s.counts.In++; i < c.emitted {
			s.counts.Out++
		}
	}
}
