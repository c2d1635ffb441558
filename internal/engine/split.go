package engine

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/node"
)

// openSplit counts, for each node that undoes a split, what could still bring
// it a part: the splitter while it is at work, each unfinished part on the way
// there, and each inner split not yet over. At zero the node is told. So no
// node has to report what it drops, and a part on two arms counts until both are done.
type openSplit struct {
	split    *node.Split
	splitter *Node
	live     []int // by place in splitter.rejoiners; over once it is told
	untold   int
	mark     mark
}

const over = -1

// reach is which rejoiners a part at some stage may still come to.
type reach bool

const (
	reachable reach = true  // the stage itself too: the part is its input
	below     reach = false // only those after it
)

// openSplit starts counting, with the splitter as the first thing alive.
func (r *Run) openSplit(split *node.Split, splitter *stage) {
	rejoiners := splitter.node.rejoiners
	if len(rejoiners) == 0 || r.splits[split.Key] != nil {
		r.countPart(&node.Provenance{Split: split}, splitter, below, +1)
		return
	}
	if r.splits == nil {
		r.splits = map[node.Seed]*openSplit{}
	}
	open := &openSplit{split, splitter.node, make([]int, len(rejoiners)), len(rejoiners), mark{}}
	r.changes.split(open)
	r.splits[split.Key] = open
	for i, rejoiner := range rejoiners {
		open.live[i] = 1
		r.countPart(&split.Parent.Provenance, r.stages[rejoiner.index], below, +1)
	}
}

// countPart adds or removes a message at a stage. It costs nothing outside a split.
func (r *Run) countPart(p *node.Provenance, at *stage, reach reach, change int) {
	if p.Split != nil {
		r.countInSplit(r.splits[p.Split.Key], at.node, reach, change)
	}
}

func (r *Run) countInSplit(open *openSplit, at *Node, reach reach, change int) {
	if open == nil {
		return
	}
	for i, rejoiner := range open.splitter.rejoiners {
		onTheWay := rejoiner.upstream[at.index] || reach == reachable && rejoiner == at
		if !onTheWay || open.live[i] == over {
			continue
		}
		if open.live[i] += change; open.live[i] > 0 {
			continue
		}
		open.live[i] = over
		if open.untold--; open.untold == 0 {
			delete(r.splits, open.split.Key)
		}
		r.changes.split(open)
		s := r.stages[rejoiner.index]
		if !s.status.Ended() && r.status == Running {
			s.noteActivity()
			s.callOwn(func(c node.Call) error { return rejoiner.Plan.Rejoin(c, open.split) })
		}
		r.countPart(&open.split.Parent.Provenance, s, below, -1)
	}
}

func (c *call) AwaitsRejoin(split *node.Split) bool { return c.ownStage().awaitsRejoin(split) }

func (s *stage) awaitsRejoin(split *node.Split) bool {
	open := s.run.splits[split.Key]
	if open == nil {
		return false
	}
	i := slices.Index(open.splitter.rejoiners, s.node)
	return i >= 0 && open.live[i] != over
}

// holdsSplitOpen reports whether a rejoiner would wait for this message at this stage.
func (r *Run) holdsSplitOpen(p *node.Provenance, at *Node) bool {
	if p.Split == nil || r.splits[p.Split.Key] == nil {
		return false
	}
	open := r.splits[p.Split.Key]
	for i, rejoiner := range open.splitter.rejoiners {
		if open.live[i] != over && (rejoiner == at || rejoiner.upstream[at.index]) {
			return true
		}
	}
	return false
}
