package engine

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// The methods here take a person's decision in, and leave its effects to the
// next Step. So a host can store the decision, and confirm it, whatever those are.

// Answer is Signal with the effects put off.
func (r *Run) Answer(ticket uint64, answer []byte) (taken bool) {
	r.withoutWorking(func() { taken = r.Signal(ticket, answer) })
	return taken
}

// Requeue is Redrive with the effects put off. If the message fails at that node
// again it is a dead letter again, whatever the node's policy. A letter from a
// trigger leaves it anew, as the first of its hops.
func (r *Run) Requeue(letter DeadLetter, triggerPort string) error {
	s := r.stageOf(r.workflow.Node(letter.NodeID))
	switch {
	case !r.enter():
		return r.endedError()
	case s == nil:
		return problem.New(problem.NotFound, "workflow %q has no node %q to take the dead letter", r.workflow.ID, letter.NodeID).
			Fix("put the node back, or drop the letter")
	case s.status.Ended():
		return problem.New(problem.Closed, "node %q has ended", letter.NodeID)
	case s.fullChildren > 0 || s.queue.len >= min(QueueSize, cmp.Or(s.node.Policy.BufferSize, QueueSize)):
		return ErrBusy
	}
	r.withoutWorking(func() {
		if input := &letter.Input; s.node.is(node.Trigger) {
			s.accept(triggerPort, &input.Message, &Origin{Seed: input.Seed, Cause: input.Cause, Trail: input.Trail, Time: input.Message.Envelope().Timestamp})
		} else {
			s.adopt(input).mark.redriven = true
			r.Discard(letter)
		}
	})
	return nil
}

// withoutWorking lets do move messages into queues, while no node is called for them.
func (r *Run) withoutWorking(do func()) {
	wasPaused := r.paused
	if !wasPaused {
		r.paused, r.pausedAt = true, r.options.Clock()
	}
	do()
	r.paused, r.unsettled = wasPaused, true
	for _, s := range r.stages {
		s.pushBack()
	}
	r.workers.wakeOwner()
}

// adopt puts a message that came by no edge at the end of the stage's queue.
func (s *stage) adopt(item *node.Item) *task {
	r := s.run
	r.tickets++
	r.unfinished++
	s.counts.In++
	t := &task{stage: s, item: *item, progress: progress{ticket: r.tickets}}
	r.countPart(&t.item.Provenance, s, reachable, +1)
	s.queue.push(t)
	r.changes.task(t)
	return t
}

// AwaitingSignals returns the messages that wait for a signal, oldest first.
func (r *Run) AwaitingSignals() []Record {
	records := make([]Record, 0, len(r.signalWaits))
	for _, ticket := range slices.Sorted(maps.Keys(r.signalWaits)) {
		records = append(records, r.signalWaits[ticket].record())
	}
	return records
}

// AwaitingSignal is AwaitingSignals for one ticket, or with 0 for all.
func (r *Run) AwaitingSignal(ticket uint64) []Record {
	if ticket == 0 {
		return r.AwaitingSignals()
	} else if t := r.signalWaits[ticket]; t != nil {
		return []Record{t.record()}
	}
	return nil
}

// KeptLetters returns the dead letters that keep a split open, oldest first.
func (r *Run) KeptLetters() []DeadLetter {
	return slices.SortedFunc(maps.Values(r.letters), func(a, b DeadLetter) int { return cmp.Compare(a.Ticket, b.Ticket) })
}

// Bound yields each unfinished message that may yet come to a node that goal
// picks, itself or as part of a merge. The items must not be changed.
func (r *Run) Bound(goal func(*Node) bool) iter.Seq[*node.Item] {
	return func(yield func(*node.Item) bool) {
		before := make([]bool, len(r.stages))
		for _, n := range r.workflow.Nodes {
			if goal(n) {
				markUpstream(n, before)
			}
		}
		for i, s := range r.stages {
			if (before[i] || goal(s.node)) && !s.yieldItems(yield) {
				return
			}
		}
		for _, open := range r.splits {
			if before[open.splitter.index] && !yield(&open.split.Parent) {
				return
			}
		}
	}
}

func (s *stage) yieldItems(yield func(*node.Item) bool) bool {
	for _, list := range []*taskList{&s.inHand, &s.queue} {
		for t := range list.all() {
			if !yield(&t.item) {
				return false
			}
		}
	}
	if s.memory == nil || s.memory.held == 0 {
		return true
	}
	for element := s.memory.byAge.Front(); element != nil; element = element.Next() {
		held := element.Value.(*Entry).Held
		for i := range held {
			if !yield(&held[i]) {
				return false
			}
		}
	}
	return true
}

// Moving counts the unfinished messages that are queued or in hand, and so need
// no further input in order to go on.
func (r *Run) Moving() (count int) {
	for _, s := range r.stages {
		count += s.queue.len + s.inHand.len
	}
	return count
}
