package engine

import "time"

// Tally is what one node has dealt with, in one run or summed over several.
type Tally struct {
	Counts
	// Waiting messages are there now: queued, in hand, parked or held.
	Waiting int
	Mishap  Mishap // the latest
}

// Mishap is a failure of a node, whether or not that ended it. The zero value is none.
type Mishap struct {
	Err   error
	At    time.Time
	Cause uint64 // that of the message that it failed on, if any
}

// AppendTallies appends each node's tally, in the workflow's order.
func (r *Run) AppendTallies(to []Tally) []Tally {
	for _, s := range r.stages {
		t := Tally{Counts: s.counts, Waiting: s.queue.len + s.inHand.len, Mishap: s.mishap}
		if s.memory != nil {
			t.Waiting += s.memory.held
		}
		if f := s.failure; f != nil && f.Node == s.node {
			t.Mishap.Err, t.Mishap.At = f.Err, s.ended
		}
		to = append(to, t)
	}
	return to
}

// Advance adds what a run has done between two of its tallies.
func (t *Tally) Advance(from, to *Tally) {
	t.In += to.In - from.In
	t.Out += to.Out - from.Out
	t.Failed += to.Failed - from.Failed
	t.Dropped += to.Dropped - from.Dropped
	t.Waiting += to.Waiting - from.Waiting
	if to.Mishap.At.After(t.Mishap.At) {
		t.Mishap = to.Mishap
	}
}
