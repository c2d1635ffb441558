package engine

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/node"
)

// Begin starts a run into which nothing will be pushed.
func (r *Run) Begin() {
	r.inputClosed = true
	r.Start()
}

// Recorded is an output of an earlier run.
type Recorded struct {
	From *Node
	Port string
	Item node.Item
}

// Replay readies a new run to go on from where an earlier one was. The finished
// nodes end as they did then, without working, and their outputs are queued for
// the others. Every parent of a finished node must be finished too.
func (r *Run) Replay(finished map[*Node]Status, outputs []Recorded) {
	r.enter()
	r.withoutWorking(func() {
		for i, out := range outputs {
			if tell := r.options.OnOutput; tell != nil {
				tell(out.From, out.Port, out.Item)
			}
			for _, e := range out.From.edges {
				if _, done := finished[e.to]; !done && e.carries(out.Port) {
					// It keeps its id, but what it now causes outside must not pass as a repeat.
					out.Item.Seed = r.options.Seed.Derive(e.salt).Derive(uint64(i))
					r.stages[e.to.index].adopt(&out.Item)
				}
			}
		}
		for _, s := range r.stages {
			if status, done := finished[s.node]; done {
				s.end(status, nil)
			}
		}
	})
}

// Parents are the nodes with an edge to this one. The list must not be changed.
func (n *Node) Parents() []*Node { return n.parents }

// Drain ends the triggers, so that the run ends once its messages are finished.
// The effects are left to the next Step.
func (r *Run) Drain() {
	r.withoutWorking(func() {
		for _, s := range r.stages {
			if s.node.is(node.Trigger) {
				s.end(Success, nil)
			}
		}
	})
}

// Hold keeps one node from starting work, or lets it again from the next Step.
// It is not part of the run's saved state.
func (r *Run) Hold(n *Node, held bool) {
	r.stageOf(n).held, r.unsettled = held, true
	r.workers.wakeOwner()
}

// Busy reports whether Wake has received or is going to. A run that is not
// busy needs its host only at NextDue.
func (r *Run) Busy() bool {
	return len(r.workers.wake) > 0 || slices.ContainsFunc(r.stages, func(s *stage) bool { return s.working > 0 || s.gated() && s.claim.waits })
}

// Awaits reports whether the message with this ticket waits for a signal.
func (r *Run) Awaits(ticket uint64) bool { return r.signalWaits[ticket] != nil }

// AwaitsAny reports whether some message waits for a signal.
func (r *Run) AwaitsAny() bool { return len(r.signalWaits) > 0 }

// waitsForParent reports whether a message that has just been queued is left for
// settle, so that its sender can end first.
func (s *stage) waitsForParent() bool {
	return s.run.options.Stepwise && s.node.Policy.BufferSize == 0 && s.queue.len < QueueSize/2
}

// settleStepwise takes the stages parents first, and ends each as soon as it can.
func (r *Run) settleStepwise() {
	for _, s := range r.stages {
		if s.pump(); r.inputClosed {
			s.endIfDone()
		}
	}
}
