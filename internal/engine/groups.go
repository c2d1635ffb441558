package engine

import (
	"container/list"
	"sync"
)

// Groups caps how many nodes of each concurrencyGroup work at once, across the
// runs that share it. Nodes get their places in the order in which they asked.
type Groups struct{ byName map[string]*group }

// NewGroups takes each group's number of places. Other groups have no cap.
func NewGroups(places map[string]int) Groups {
	groups := Groups{map[string]*group{}}
	for name, count := range places {
		groups.byName[name] = &group{free: count}
	}
	return groups
}

// Caps reports whether a group has a cap.
func (g Groups) Caps(name string) bool { return g.byName[name] != nil }

type group struct {
	mu   sync.Mutex
	free int       // 0 while anyone is in line
	line list.List // of *claim; at most one for each node of each run
}

// claim is one stage's standing in its group. A stage has a place only while it
// is working, so two nodes of one run cannot wait for each other.
type claim struct {
	group *group
	wake  func()

	// These are guarded by the group's lock.
	inLine  *list.Element
	granted bool

	// These are the run's own.
	waits, using bool
	// What the pump under way has been told.
	admitted, refused bool
}

// take reports whether the stage may start work. One with a backlog would keep its
// place for ever, so it starts no more while others wait, and then goes behind them.
func (c *claim) take(working bool) bool {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.using && g.line.Len() > 0 {
		if working {
			return false
		}
		c.passOn()
	}
	if !c.granted && g.free > 0 {
		c.granted, g.free = true, g.free-1
	} else if !c.granted && c.inLine == nil {
		c.inLine = g.line.PushBack(c)
	}
	c.using, c.waits = c.granted, !c.granted
	return c.granted
}

// passOn gives the place to the first in line, and wakes only that one. It needs the lock.
func (c *claim) passOn() {
	g := c.group
	if c.granted = false; g.line.Len() == 0 {
		g.free++
		return
	}
	next := g.line.Remove(g.line.Front()).(*claim)
	next.inLine, next.granted = nil, true
	next.wake()
}

// giveUp leaves the place, or the line.
func (c *claim) giveUp() {
	if c == nil || !c.waits && !c.using {
		return
	}
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	if c.granted {
		c.passOn()
	} else {
		c.group.line.Remove(c.inLine)
	}
	c.inLine, c.waits, c.using, c.admitted = nil, false, false, false
}

func (s *stage) joinGroup() {
	if g := s.run.options.Groups.byName[s.node.Policy.ConcurrencyGroup]; g != nil {
		s.claim, s.run.gated = &claim{group: g, wake: s.run.workers.wakeOwner}, true
	}
}

func (s *stage) gated() bool { return s.claim != nil }

// enterGroup reports whether a gated stage may start work.
func (s *stage) enterGroup() bool {
	c := s.claim
	if !c.admitted {
		c.admitted = c.take(s.working > 0)
		if c.refused = !c.admitted; c.refused {
			s.advance(Queued)
		}
	}
	return c.admitted
}

// reviewClaim ends a gated stage's pump. A place that it has no use for would stall the line.
func (s *stage) reviewClaim() {
	c := s.claim
	if c.using && s.working == 0 || c.waits && !c.refused {
		c.giveUp()
	}
	c.admitted, c.refused = false, false
}

// yieldPlaces has a paused run keep only the places of calls that are still under way.
func (r *Run) yieldPlaces() {
	for _, s := range r.stages {
		if s.gated() && (s.claim.waits || r.workers.finished(s) == s.working) {
			s.claim.giveUp()
		}
	}
}

// finished counts a stage's calls that have ended, and have yet to be collected.
func (ws *workers) finished(s *stage) (count int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.done {
		if w.task.stage == s && w.task.work == w {
			count++
		}
	}
	return count
}
