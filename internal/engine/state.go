package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// State is all of a run, between two calls by its host. It shares messages
// with the run, but nothing that changes.
type State struct {
	Pushes, Tickets uint64
	InputClosed     bool
	PausedAt        time.Time // zero unless paused
	DeadlineLeft    time.Duration
	Nodes           []NodeState
	Records         []Record // node by node, oldest first
	Splits          []SplitState
	Letters         []DeadLetter // those that keep a split open
}

// NodeState is one node's part of a State.
type NodeState struct {
	NodeID         string
	Status         Status
	Started, Ended time.Time
	Notes          message.Metadata
	Failure        *Failure
	Counts         Counts
	Memory         []Entry // oldest first
	Timers         []TimerState
	OwnCalls       uint64
	Failures       []time.Time // those in the budget's window
	Deadline       time.Time
	IdleTimeout    time.Duration // zero until a placeholder is resolved
}

// TimerState is a timer that a node has set.
type TimerState struct {
	Key           string
	At            time.Time
	OnMessageTime bool
}

// SplitState is a split that some node is still to be told the end of.
type SplitState struct {
	Split      *node.Split
	SplitterID string
	Live       []int
}

// Record is one unfinished message at one node.
type Record struct {
	Ticket  uint64
	NodeID  string
	Item    node.Item
	Phase   Phase
	Attempt int
	// Due is when a back-off or a parking ends, and AttemptDue when the attempt
	// times out. Zero is never.
	Due, AttemptDue time.Time
	// Wait is what the node parked it for, if it did.
	Wait *node.Resumption

	// What the attempt has come to so far.
	Err         error
	Expired     bool
	Emitted     uint64
	Outputs     []KeptOutput
	Used        []uint64
	Split       *node.Split
	SplitOpened bool
}

// KeptOutput is an output that waits for its attempt to succeed, or for its turn.
type KeptOutput struct {
	Port    string
	Item    node.Item
	From    message.Route
	NoParts bool
}

func (t *timer) dueAt() time.Time {
	if t.pending() {
		return t.at
	}
	return time.Time{}
}

func (t *task) record() Record {
	record := Record{
		Ticket: t.ticket, NodeID: t.stage.node.ID, Item: t.item, Phase: t.phase, Attempt: t.attempt,
		Due: t.due.dueAt(), AttemptDue: t.attemptTimer.dueAt(),
		Err: t.err, Expired: t.expired, Emitted: t.emitted, Used: t.used, Split: t.split, SplitOpened: t.opened,
	}
	if t.resumption != nil {
		record.Wait = new(*t.resumption)
		record.Wait.Cache = nil
	}
	for _, out := range t.outputs {
		record.Outputs = append(record.Outputs, KeptOutput{out.port, out.item, out.from, out.noParts})
	}
	return record
}

// State returns what Restore needs in order to go on with the run. Its cost is
// in proportion to what the run holds.
func (r *Run) State() State {
	r.stepTime = time.Time{}
	state := State{Pushes: r.pushes, Tickets: r.tickets, InputClosed: r.inputClosed, DeadlineLeft: r.deadlineLeft}
	if r.paused {
		state.PausedAt = r.pausedAt
	}
	if r.deadline.pending() {
		state.DeadlineLeft = r.deadline.at.Sub(r.clockReading())
	}
	for _, s := range r.stages {
		state.Nodes = append(state.Nodes, s.state())
		for _, list := range []*taskList{&s.inHand, &s.queue} {
			for t := range list.all() {
				state.Records = append(state.Records, t.record())
			}
		}
	}
	for _, open := range r.splits {
		state.Splits = append(state.Splits, SplitState{open.split, open.splitter.ID, slices.Clone(open.live)})
	}
	slices.SortFunc(state.Splits, func(a, b SplitState) int { return cmp.Compare(a.Split.Key.Low, b.Split.Key.Low) })
	for _, ticket := range slices.Sorted(maps.Keys(r.letters)) {
		state.Letters = append(state.Letters, r.letters[ticket])
	}
	return state
}

func (s *stage) state() NodeState {
	state := NodeState{
		NodeID: s.node.ID, Status: s.status, Started: s.started, Ended: s.ended, Notes: s.notes, Failure: s.failure,
		Counts: s.counts, OwnCalls: s.ownCalls, Failures: slices.Clone(s.failures), Deadline: s.deadlineTimer.dueAt(),
		IdleTimeout: s.idleTimeout,
	}
	if s.memory != nil {
		for element := s.memory.byAge.Front(); element != nil; element = element.Next() {
			entry := *element.Value.(*Entry)
			entry.Held = slices.Clone(entry.Held)
			state.Memory = append(state.Memory, entry)
		}
	}
	inOrderSet := func(a, b string) int { return cmp.Compare(s.timers[a].order, s.timers[b].order) }
	for _, key := range slices.SortedFunc(maps.Keys(s.timers), inOrderSet) {
		t := s.timers[key]
		state.Timers = append(state.Timers, TimerState{key, t.at, t.queue != &s.run.timers})
	}
	return state
}

// Restore returns a run that goes on from the state of one that had not ended,
// of the same definition and with the same Options.Seed. Do not Start it: the
// first Step takes up its work. A call that was on a worker is made again, as
// the same attempt.
func (w *Workflow) Restore(options Options, state State) (*Run, error) {
	if err := w.checkFit(&state); err != nil {
		return nil, err
	}
	r := w.NewRun(options)
	r.pushes, r.tickets, r.inputClosed, r.deadlineLeft = state.Pushes, state.Tickets, state.InputClosed, state.DeadlineLeft
	r.paused, r.pausedAt, r.unsettled = !state.PausedAt.IsZero(), state.PausedAt, true
	r.enter()
	stages := map[string]*stage{}
	for i, s := range r.stages {
		stages[s.node.ID] = s
		if err := s.restore(&state.Nodes[i]); err != nil {
			r.Close()
			return nil, err
		}
	}
	for i := range state.Records {
		stages[state.Records[i].NodeID].restoreTask(&state.Records[i])
	}
	for _, letter := range state.Letters {
		stages[letter.NodeID].keepLetter(letter)
	}
	// Last, because their counts already include all of the above.
	r.splits = map[node.Seed]*openSplit{}
	for _, saved := range state.Splits {
		open := &openSplit{split: saved.Split, splitter: w.Node(saved.SplitterID), live: slices.Clone(saved.Live)}
		for _, live := range open.live {
			if live != over {
				open.untold++
			}
		}
		r.splits[saved.Split.Key] = open
	}
	for _, s := range r.stages {
		s.pushBack()
	}
	r.workers.wakeOwner()
	return r, nil
}

func (w *Workflow) checkFit(state *State) error {
	known := map[string]bool{}
	for _, n := range w.Nodes {
		known[n.ID] = true
	}
	fits := slices.EqualFunc(w.Nodes, state.Nodes, func(n *Node, s NodeState) bool { return n.ID == s.NodeID }) &&
		!slices.ContainsFunc(state.Records, func(r Record) bool { return !known[r.NodeID] || r.Phase == Parked && r.Wait == nil }) &&
		!slices.ContainsFunc(state.Letters, func(l DeadLetter) bool { return !known[l.NodeID] }) &&
		!slices.ContainsFunc(state.Splits, func(s SplitState) bool {
			return !known[s.SplitterID] || s.Split == nil || len(s.Live) != len(w.Node(s.SplitterID).rejoiners)
		})
	if !fits {
		return problem.New(problem.Conflict, "the saved run does not fit this version of workflow %q", w.ID).
			Fix("restore it with the definition that it started with")
	}
	return nil
}

func (s *stage) restore(state *NodeState) error {
	r := s.run
	s.status, s.started, s.ended, s.notes, s.failure = state.Status, state.Started, state.Ended, state.Notes, state.Failure
	s.counts, s.ownCalls, s.failures = state.Counts, state.OwnCalls, slices.Clone(state.Failures)
	s.idleTimeout = state.IdleTimeout
	if s.status.Ended() {
		for _, n := range s.node.children {
			child := r.stages[n.index]
			if child.endedParents++; s.failure != nil {
				child.failedParents++
			}
		}
	} else if s.status == Running {
		s.feedWatchdogs()
	}
	if !state.Deadline.IsZero() {
		s.watchDeadline(state.Deadline)
	}
	for _, entry := range state.Memory {
		if entry.Value != nil {
			s.ownMemory().Put(entry.Key, entry.Value)
		}
		for i := range entry.Held {
			s.ownMemory().hold(entry.Key, &entry.Held[i])
		}
	}
	for _, t := range state.Timers {
		queue := &r.timers
		if t.OnMessageTime {
			queue = &r.messageTimers
		}
		s.call.refuse(s.setTimer(queue, t.Key, t.At))
	}
	return s.call.refusal
}

func (s *stage) restoreTask(record *Record) {
	t := &task{stage: s, item: record.Item, progress: progress{
		ticket: record.Ticket, phase: record.Phase, attempt: record.Attempt, err: record.Err, expired: record.Expired,
		emitted: record.Emitted, used: record.Used, split: record.Split, opened: record.SplitOpened,
	}}
	for _, out := range record.Outputs {
		t.outputs = append(t.outputs, output{port: out.Port, item: out.Item, from: out.From, noParts: out.NoParts})
	}
	s.run.unfinished++
	if t.phase == InQueue {
		s.queue.push(t)
		return
	}
	s.inHand.push(t)
	if record.Wait != nil {
		t.resumption = new(*record.Wait)
		if !record.AttemptDue.IsZero() {
			s.limitAttempt(t, record.AttemptDue)
		}
	} else if t.phase == Working {
		t.attempt--
	}
	switch t.phase {
	case Ready, Working:
		t.phase, s.ready = Ready, append(s.ready, t)
	case BackingOff:
		s.resumeAt(t, record.Due)
	case Parked:
		t.resumption.Until = record.Due // a pause may have moved it
		s.beginWait(t)
	}
}
