package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Saved is a run as its stored pieces describe it.
type Saved struct {
	run    State // only its own fields
	serial uint64
	nodes  []*savedNode
	splits []savedSplit
	litter []string
}

// savedNode is all that one node had. Its lists are oldest first.
type savedNode struct {
	NodeState
	typeName    string
	fingerprint uint64
	culpritID   string   // the node that its Failure names
	timers      []uint64 // the serials of Timers
	records     []Record
	marks       []mark // of records
	letters     []DeadLetter
}

type savedSplit struct {
	split      *node.Split
	splitterID string
	told       map[string]bool // by rejoiner
}

// ReadSaved decodes what [Run.SaveChanges] has stored. It keeps the pieces' bytes.
func ReadSaved(pieces map[string][]byte) (*Saved, error) {
	s, d := &Saved{}, &node.Decoder{}
	s.readHead(d.Read(pieces[string(headPiece)]))
	nodes := map[string]*savedNode{}
	for _, n := range s.nodes {
		nodes[n.NodeID] = n
	}
	whole := len(nodes) == len(s.nodes)
	owner := func() *savedNode {
		n := nodes[d.Text()]
		if n == nil {
			whole, n = false, &savedNode{}
		}
		return n
	}
	// Shorter names first, which puts numbers in order.
	names := slices.SortedFunc(maps.Keys(pieces), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	batches := map[string]bool{}
	for _, name := range names {
		if name == "" {
			continue
		}
		number, _ := strconv.ParseUint(name[1:], 10, 64) // only some kinds have one
		if last, numbered := s.lastNumber(name[0]); numbered && (number == 0 || number > last || name != pieceName(name[0], number)) {
			whole = false // a later save would give its number to another piece
		}
		switch d.Read(pieces[name]); name[0] {
		case messagePiece:
			owner().readRecord(d, number, pieces[pieceName(progressPiece, number)])
		case entryPiece:
			n := owner()
			e := Entry{Key: d.Text(), Value: d.Bytes(), mark: mark{serial: number, stored: true}}
			for ; pieces[heldPieceName(number, e.mark.batches)] != nil; e.mark.batches++ {
				batch := heldPieceName(number, e.mark.batches)
				batches[batch] = true
				for d.Read(pieces[batch]); d.More(); {
					e.Held = append(e.Held, d.Item())
				}
			}
			e.mark.held = int32(len(e.Held))
			n.Memory = append(n.Memory, e)
		case heldPiece:
			if !batches[name] { // its entry has a shorter name, and would have claimed it
				s.litter = append(s.litter, name)
			}
		case timerPiece:
			n := owner()
			n.Timers, n.timers = append(n.Timers, TimerState{d.Text(), d.Time(), d.Bool()}), append(n.timers, number)
		case letterPiece:
			n := owner()
			n.letters = append(n.letters, DeadLetter{Ticket: number, NodeID: n.NodeID, Input: d.Item()})
		case splitPiece:
			split := savedSplit{d.Split(), d.Text(), map[string]bool{}}
			for d.More() {
				id := d.Text()
				split.told[id] = d.Bool()
			}
			s.splits, whole = append(s.splits, split), whole && split.split != nil
		}
	}
	if d.Err() != nil || !whole || slices.ContainsFunc(s.nodes, (*savedNode).impossible) {
		return nil, problem.New(problem.Corrupt, "the saved state of the run cannot be read").Fix("run the Ordo that wrote it, or remove the workflow and apply it again")
	}
	return s, nil
}

// lastNumber returns the highest that the run has given to a kind of piece.
func (s *Saved) lastNumber(kind byte) (_ uint64, numbered bool) {
	switch kind {
	case messagePiece, progressPiece, letterPiece:
		return s.run.Tickets, true
	case entryPiece, timerPiece:
		return s.serial, true
	}
	return 0, false
}

func (s *Saved) readHead(d *node.Decoder) {
	if s.run.InputClosed = d.Bool(); d.Bool() {
		s.run.PausedAt = d.Time()
	}
	for range d.Length() {
		n := &savedNode{}
		n.NodeID, n.typeName, n.fingerprint = d.Text(), d.Text(), d.Uint()
		n.Status, n.Started, n.Ended, n.Notes = Status(d.AtMost(int(UpstreamFailed))), d.Time(), d.Time(), d.Labels()
		n.OwnCalls, n.Deadline, n.IdleTimeout = d.Uint(), d.Time(), time.Duration(d.Int())
		for range d.Length() {
			n.Failures = append(n.Failures, d.Time())
		}
		if d.Bool() {
			n.culpritID, n.Failure = d.Text(), &Failure{Attempts: d.Count(), TimedOut: d.Bool(), Err: d.Exception()}
		}
		s.nodes = append(s.nodes, n)
	}
	s.run.Pushes, s.run.Tickets, s.serial, s.run.DeadlineLeft = d.Uint(), d.Uint(), d.Uint(), time.Duration(d.Int())
	for _, n := range s.nodes {
		n.Counts = Counts{In: d.Uint(), Out: d.Uint(), Failed: d.Uint(), Dropped: d.Uint()}
	}
}

func (n *savedNode) readRecord(d *node.Decoder, ticket uint64, progress []byte) {
	n.marks = append(n.marks, mark{stored: true, begun: progress != nil, redriven: d.Bool()})
	r := Record{Ticket: ticket, NodeID: n.NodeID, Item: d.Item()}
	if d.Read(progress).More() {
		r.Phase, r.Attempt, r.Due, r.AttemptDue = Phase(d.AtMost(int(Done))), d.Count(), d.Time(), d.Time()
		r.Err, r.Expired, r.Emitted, r.Used, r.Split, r.SplitOpened = d.Exception(), d.Bool(), d.Uint(), d.Numbers(), d.Split(), d.Bool()
		if d.Bool() {
			wait := node.Wait{Until: d.Time(), Signal: d.Text(), Room: d.Bool(), State: d.Bytes()}
			r.Wait = &node.Resumption{Wait: wait, Signalled: d.Bool(), Answer: d.Bytes()}
		}
		for d.More() {
			r.Outputs = append(r.Outputs, KeptOutput{d.Text(), d.Item(), d.Route(), d.Bool()})
		}
	}
	n.records = append(n.records, r)
}

// impossible reports whether the pieces, though each can be read, say what no run would have saved.
func (n *savedNode) impossible() bool {
	keys, timers := map[string]bool{}, map[string]bool{}
	for _, t := range n.Timers {
		timers[t.Key] = true
	}
	for i := range n.Memory {
		if e := &n.Memory[i]; e.Value != nil || e.Held != nil { // an empty one would not be restored
			keys[e.Key] = true
		}
	}
	return n.Failure != nil && n.Failure.Err == nil || len(keys) < len(n.Memory) || len(timers) < len(n.Timers) ||
		slices.ContainsFunc(n.records, func(r Record) bool { return r.SplitOpened && r.Split == nil })
}

func (n *savedNode) held() (count int) {
	for i := range n.Memory {
		count += len(n.Memory[i].Held)
	}
	return count
}

// Renew gives each node a new deadline and failure budget, for a run that goes
// on after one of them stopped it.
func (s *Saved) Renew() {
	for _, n := range s.nodes {
		n.Status, n.Deadline, n.Failures = Pending, time.Time{}, nil
	}
}
