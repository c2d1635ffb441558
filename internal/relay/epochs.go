package relay

import (
	"slices"
	"strconv"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// An epoch is a stretch of the order written by one run of a sequencer. When a
// run ends badly the next may give its last numbers again, so a position is
// good only if its epoch really reached it.
type epoch struct {
	id    uint64
	first uint64
	node  string
}

type epochs []epoch // oldest first

// epochFormat is not written. A later Ordo that writes a higher one keeps this one off the bus, and off its relays.
const epochFormat = 1

type epochState struct {
	ID   uint64 `json:"epoch,string"`
	Node string `json:"node,omitempty"`
}

// BeginEpoch returns the record that begins an epoch. Its id must be new to the bus.
// In a cluster, node is the address of the one that is active in it.
func BeginEpoch(id uint64, node string) []byte {
	return wire.AppendRecord(nil, wire.SystemDraft(wire.TypeEpoch, wire.SystemApplicationName, strconv.FormatUint(id, 10), epochState{id, node}))
}

func (e *epochs) fold(r wire.Record) error {
	state, err := wire.ReadFormat[epochState](r, epochFormat)
	*e = append(*e, epoch{state.ID, r.Sequence(), state.Node})
	return err
}

func (e epochs) current() uint64 {
	if len(e) == 0 {
		return 0
	}
	return e[len(e)-1].id
}

// ActiveNode returns the address of the cluster's node that began the present epoch, or "".
func (r *Relay) ActiveNode() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.epochs) == 0 {
		return ""
	}
	return r.epochs[len(r.epochs)-1].node
}

// Lost reports whether a position is of this bus, and a power cut or a restore has taken it.
func (r *Relay) Lost(p wire.Position) bool {
	if p.Bus != r.bus {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checkPosition(p) != nil
}

// checkPosition says whether a client's position is a place in this bus's order. It needs the lock.
func (r *Relay) checkPosition(p wire.Position) error {
	const mend = "start again from a snapshot"
	if p.Bus != r.bus {
		return problem.New(problem.PositionLost, "position %d is on bus %d, and this is bus %d", p.Sequence, p.Bus, r.bus).
			Fix("connect to that bus, or %s", mend)
	}
	i := slices.IndexFunc(r.epochs, func(e epoch) bool { return e.id == p.Epoch })
	if i < 0 {
		return problem.New(problem.PositionLost, "position %d is from epoch %d, which this bus lost in a restore", p.Sequence, p.Epoch).Fix(mend)
	}
	if i+1 < len(r.epochs) && p.Sequence >= r.epochs[i+1].first {
		return problem.New(problem.PositionLost, "messages %d to %d were lost in a power cut or a restore", r.epochs[i+1].first, p.Sequence).Fix(mend)
	}
	return nil
}
