package engine

import (
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
)

// Handover says what becomes of a saved run under some version of its workflow.
// A node is the same node if it has the same id and type.
type Handover struct {
	// Kept messages go on from where they are.
	Kept int `json:"kept,omitempty"`
	// Regrouped messages were held by a node whose options have changed, and are given to it again.
	Regrouped int `json:"regrouped,omitempty"`
	// Stranded messages were at a node that has gone, and become dead letters.
	Stranded int `json:"stranded,omitempty"`
	// KeysKept and KeysForgotten count what nodes remember beside messages.
	KeysKept      int `json:"keysKept,omitempty"`
	KeysForgotten int `json:"keysForgotten,omitempty"`
}

// fate is what a version of the workflow does with one node's state.
type fate uint8

const (
	keep fate = iota
	regroup
	strand
)

func (s *Saved) fates(w *Workflow) map[string]fate {
	fates := map[string]fate{}
	for _, old := range s.nodes {
		switch n := w.Node(old.NodeID); {
		case n == nil || n.Type.Name != old.typeName:
			fates[old.NodeID] = strand
		case n.fingerprint() != old.fingerprint && old.held() > 0:
			fates[old.NodeID] = regroup
		}
	}
	// A rejoiner would wait for ever for the end of a split that it no longer undoes.
	for _, split := range s.splits {
		splitter := w.Node(split.splitterID)
		for id, told := range split.told {
			if !told && fates[id] == keep && (splitter == nil || !slices.Contains(splitter.rejoiners, w.Node(id))) {
				fates[id] = regroup
			}
		}
	}
	return fates
}

// Handover says what Reload would do. A nil workflow has no nodes.
func (s *Saved) Handover(w *Workflow) (h Handover) {
	if w == nil {
		w = &Workflow{}
	}
	fates := s.fates(w)
	for _, n := range s.nodes {
		keys := 0
		for i := range n.Memory {
			if len(n.Memory[i].Held) == 0 {
				keys++
			}
		}
		switch fates[n.NodeID] {
		case keep:
			h.Kept, h.KeysKept = h.Kept+len(n.records)+n.held(), h.KeysKept+keys
		case regroup:
			h.Kept, h.Regrouped = h.Kept+len(n.records), h.Regrouped+n.held()
		case strand:
			h.Stranded, h.KeysForgotten = h.Stranded+len(n.records)+n.held(), h.KeysForgotten+keys
		}
	}
	return h
}

// Reload is Restore for a run that was saved in pieces, by this or an earlier
// version of the workflow; see [Handover]. It uses saved up. The run tracks its
// changes, which include those that the handover made.
func (w *Workflow) Reload(options Options, saved *Saved) (*Run, error) {
	fates := saved.fates(w)
	r, err := w.Restore(options, saved.stateFor(w, fates))
	if err != nil {
		return nil, err
	}
	r.TrackChanges()
	c := r.changes
	c.serial, c.litter, c.bytes = saved.serial, saved.litter, len(saved.litter)
	if c.head = r.appendHead(nil); !saved.sameNodes(w) {
		c.head = []byte{} // stored, but out of date
	}
	r.withoutWorking(func() {
		opened := r.reopenSplits(saved.splits)
		for _, n := range saved.nodes {
			if fates[n.NodeID] != strand {
				r.stageOf(w.Node(n.NodeID)).markStored(n)
			}
			if fates[n.NodeID] != keep {
				r.handOver(n, fates[n.NodeID])
			}
		}
		for _, open := range opened {
			r.countInSplit(open, open.splitter, below, -1)
		}
	})
	return r, nil
}

func (s *Saved) sameNodes(w *Workflow) bool {
	return slices.EqualFunc(s.nodes, w.Nodes, func(old *savedNode, n *Node) bool {
		return old.NodeID == n.ID && old.typeName == n.Type.Name && old.fingerprint == n.fingerprint()
	})
}

// stateFor returns the part of the run that goes on as it is, but for splits and letters.
func (s *Saved) stateFor(w *Workflow, fates map[string]fate) State {
	state := s.run
	for _, n := range w.Nodes {
		next := NodeState{NodeID: n.ID}
		if i := slices.IndexFunc(s.nodes, func(old *savedNode) bool { return old.NodeID == n.ID }); i >= 0 && fates[n.ID] != strand {
			old := s.nodes[i]
			next, state.Records = old.NodeState, append(state.Records, old.records...)
			if fates[n.ID] == regroup {
				next.Memory, next.Timers = nil, nil
			}
			if next.Failure != nil {
				if next.Failure.Node = w.Node(old.culpritID); next.Failure.Node == nil {
					next.Failure.Node = n
				}
			}
		}
		if n.Policy.idleTemplate == nil {
			next.IdleTimeout = n.Policy.IdleTimeout
		}
		if n.Policy.Deadline == 0 {
			next.Deadline = time.Time{}
		}
		state.Nodes = append(state.Nodes, next)
	}
	return state
}

// reopenSplits starts counting each split anew, since the graph may have
// changed. Each counts one too many until the caller has added all its parts.
func (r *Run) reopenSplits(saved []savedSplit) (opened []*openSplit) {
	for _, old := range saved {
		open := &openSplit{split: old.split, splitter: r.workflow.Node(old.splitterID), mark: mark{stored: true}}
		if open.splitter != nil {
			open.live = slices.Repeat([]int{over}, len(open.splitter.rejoiners))
			for i, rejoiner := range open.splitter.rejoiners {
				if !old.told[rejoiner.ID] {
					open.live[i], open.untold = 1, open.untold+1
				}
			}
		}
		if open.untold == 0 {
			r.changes.split(open)
			continue
		}
		r.splits[old.split.Key], opened = open, append(opened, open)
		if len(open.live) != len(old.told) || slices.ContainsFunc(open.splitter.rejoiners, func(n *Node) bool { _, had := old.told[n.ID]; return !had }) {
			r.changes.split(open)
		}
	}
	for _, open := range opened {
		for i, rejoiner := range open.splitter.rejoiners {
			if open.live[i] != over {
				r.countPart(&open.split.Parent.Provenance, r.stages[rejoiner.index], below, +1)
			}
		}
	}
	return opened
}

// markStored ties what Restore gave the stage to its pieces, and counts it in its splits.
func (s *stage) markStored(n *savedNode) {
	r := s.run
	marks := make(map[uint64]mark, len(n.records))
	for i := range n.records {
		marks[n.records[i].Ticket] = n.marks[i]
	}
	for _, list := range []*taskList{&s.inHand, &s.queue} {
		for t := range list.all() {
			t.mark = marks[t.ticket]
			if r.countPart(&t.item.Provenance, s, reachable, +1); t.opened {
				r.countPart(&node.Provenance{Split: t.split}, s, below, +1)
			}
		}
	}
	for _, letter := range n.letters {
		s.keepLetter(letter)
		delete(r.changes.letters, letter.Ticket)
	}
	for i := 0; i < len(n.Memory) && s.memory != nil; i++ {
		e := s.memory.find(n.Memory[i].Key)
		e.mark = n.Memory[i].mark
		for j := range e.Held {
			r.countPart(&e.Held[j].Provenance, s, below, +1)
		}
	}
	for i := 0; i < len(n.Timers) && s.timers != nil; i++ {
		s.timers[n.Timers[i].Key].mark = mark{serial: n.timers[i], stored: true}
	}
}

// handOver removes the pieces of a node that cannot keep its state, and finds its messages a place.
func (r *Run) handOver(n *savedNode, fate fate) {
	c := r.changes
	var items []node.Item
	for i := range n.Memory {
		items = append(items, n.Memory[i].Held...)
		c.entryGone(&n.Memory[i])
	}
	for _, serial := range n.timers {
		c.remove(pieceName(timerPiece, serial))
	}
	if fate == regroup {
		slices.SortStableFunc(items, func(a, b node.Item) int { return int(int64(a.Cause - b.Cause)) })
		for s := r.stageOf(r.workflow.Node(n.NodeID)); len(items) > 0; items = items[1:] {
			s.adopt(&items[0])
		}
		return
	}
	for i := range n.records {
		items = append(items, n.records[i].Item)
		c.taskGone(&task{progress: progress{ticket: n.records[i].Ticket, mark: n.marks[i]}})
	}
	for _, letter := range n.letters {
		c.letter(letter.Ticket, false)
	}
	why := node.IllegalState.Errorf("a new version of the workflow has no %s node %q, where this message was", n.typeName, n.NodeID)
	for i := 0; i < len(items) && r.options.OnDeadLetter != nil; i++ {
		r.options.OnDeadLetter(DeadLetter{NodeID: n.NodeID, Input: items[i], Message: withFailure(items[i].Message, n.NodeID, 0, why, r.now())})
	}
}
