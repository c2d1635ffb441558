package engine

import (
	"log/slog"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/hops"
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
	// End is where the message last tried would end, and Payload what it would hold there.
	// Both are good until the next Try.
	End     *Stop
	Payload []byte

	run        *Run
	trigger    *stage
	scope      *expr.Scope
	workspaces []node.Workspace // by Node.index

	// The ways that messages have gone are kept as a tree for each route that they came by.
	starts map[message.Route]*Stop
	start  *Stop // the last used
	stops  int

	skip, backoff int
}

// Stop is a place on one way through the graph.
type Stop struct {
	// Terminal is nil unless the place is one, and Topic is where that would publish.
	Terminal *Node
	Topic    *message.Topic
	// Route and Attempts are those of a message that arrives here.
	Route    message.Route
	Attempts int
	// Note is for the host to keep what it has worked out from the above.
	Note any

	stage     *stage // nil beyond a port with no edge
	before    *Stop
	pure      node.Pure // nil if the way is barred here
	workspace *node.Workspace
	usual     *Stop // beyond the default port
	exits     []exit
}

type exit struct {
	port string
	to   *Stop
}

// Shortcut returns one that starts at a trigger, or nil if the run is watched too closely for that.
func (r *Run) Shortcut(trigger *Node) *Shortcut {
	s := r.stageOf(trigger)
	if s == nil || !trigger.is(node.Trigger) || !s.passable || r.options.Tracer != nil || r.logs(slog.LevelDebug) {
		return nil
	}
	return &Shortcut{run: r, trigger: s, scope: r.newScope(), workspaces: make([]node.Workspace, len(r.stages)), starts: map[message.Route]*Stop{}}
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
func (c *Shortcut) Try(header *message.Header, from message.Route, payload []byte, checked bool) bool {
	r := c.run
	if r.status != Running || r.paused || r.inputClosed || r.unsettled || r.anyOverdue || r.messageTimers.Len() > 0 || !c.trigger.isClear() {
		return false
	}
	if checked {
		c.scope.SetBare(header, payload)
	} else {
		payload = c.scope.CheckBare(header, payload)
	}
	if len(payload) == 0 || !r.fits(len(payload)) {
		return false
	}
	defer func() { _ = recover() }() // Push reports it
	if c.start == nil || c.start.Route != from {
		c.start = c.startFor(from)
	}
	for at, port := c.start, node.DefaultPort; port != ""; {
		if at.usual != nil && port == node.DefaultPort {
			at = at.usual
		} else {
			at = c.after(at, port)
		}
		if c.End, c.Payload = at, payload; at.stage == nil {
			break
		}
		if at.pure == nil || !at.stage.isClear() {
			return false
		}
		w := at.workspace
		w.Trim()
		c.scope.Run.NodeID = at.stage.node.ID
		var decided bool
		if port, decided = at.pure(c.scope, w); !decided || c.scope.Outgrown() {
			return false
		}
		if len(w.Payload) > 0 {
			if payload = w.Payload; !r.fits(len(payload)) {
				return false
			}
			c.scope.SetBare(header, payload)
		}
	}
	return true
}

func (c *Shortcut) startFor(from message.Route) *Stop {
	if c.starts[from] == nil {
		c.starts[from] = c.newStop(Stop{Route: from, stage: c.trigger})
	}
	return c.starts[from]
}

func (c *Shortcut) newStop(stop Stop) *Stop {
	const mostKept = 1024
	if c.stops++; c.stops > mostKept {
		c.start, c.stops = nil, 0
		clear(c.starts)
	}
	return &stop
}

// after returns where a message goes that leaves by a port.
func (c *Shortcut) after(at *Stop, port string) *Stop {
	for i := range at.exits {
		if at.exits[i].port == port {
			return at.exits[i].to
		}
	}
	return c.explore(at, port)
}

func (c *Shortcut) explore(at *Stop, port string) *Stop {
	to := c.newStop(Stop{Route: hops.Through(at.Route, c.run.workflow.ID, at.stage.node.ID, port), before: at})
	if at.exits = append(at.exits, exit{port, to}); at.stage != c.trigger {
		to.Attempts = 1
	}
	switch port {
	case node.DefaultPort:
		at.usual = to
	case node.ErrorPort: // that makes a dead letter
		to.stage = at.stage
		return to
	}
	for _, e := range at.stage.node.edges {
		if !e.carries(port) {
			continue
		}
		s, first := c.run.stages[e.to.index], to.stage == nil
		if to.stage, to.pure, to.workspace = s, nil, &c.workspaces[e.to.index]; first && s.passable {
			to.pure = s.node.Plan.Pure
		}
	}
	if to.pure != nil && to.stage.node.is(node.Terminal) {
		to.Terminal, to.Topic = to.stage.node, &to.workspace.Topic
	}
	return to
}

// Take counts the message that was just tried with success, as Push would have.
func (c *Shortcut) Take() {
	c.skip, c.backoff = 0, 0
	r, at := c.run, c.End
	if r.pushes++; at.stage != nil {
		at.stage.counts.In++
		r.tickets++
	}
	for at = at.before; at != nil; at = at.before {
		at.stage.counts.In++
		if at.stage.counts.Out++; at.before != nil {
			r.tickets++
		}
	}
}
