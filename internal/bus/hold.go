package bus

import (
	"math"
	"sync"
	"sync/atomic"
)

// Hold keeps messages in the journal for a reader that has yet to deal with
// them. It outlasts journal.max-age but not journal.max-bytes, so the reader
// must still be ready for a problem.PositionLost. Any goroutine may use it.
type Hold struct {
	name  string
	from  atomic.Uint64
	holds *holds
}

type holds struct {
	mu  sync.Mutex // held while the base moves, so that a new hold falls before or after
	all map[*Hold]struct{}
}

// Hold keeps the messages numbered from and later, and the cache as of the one
// before. It cannot bring back what has gone. The name is for the log. Holds
// are not stored: their owners place them again at each start, before Retain.
func (b *Store) Hold(name string, from uint64) *Hold {
	h := &Hold{name: name, holds: &b.holds}
	h.from.Store(from)
	b.holds.mu.Lock()
	defer b.holds.mu.Unlock()
	if b.holds.all == nil {
		b.holds.all = map[*Hold]struct{}{}
	}
	b.holds.all[h] = struct{}{}
	return h
}

// Move lets go of the messages before from. It takes no lock.
func (h *Hold) Move(from uint64) { h.from.Store(from) }

// Release ends the hold. It may be called again.
func (h *Hold) Release() {
	h.holds.mu.Lock()
	defer h.holds.mu.Unlock()
	delete(h.holds.all, h)
}

func (s *holds) releaseAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.all)
}

// lowestAbove returns the first held message after a sequence number, if some hold starts there.
func (s *holds) lowestAbove(sequence uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	lowest := uint64(math.MaxUint64)
	for _, h := range s.within(sequence, math.MaxUint64) {
		lowest = min(lowest, h.first())
	}
	return lowest
}

// within returns the holds that start after one sequence number, and no later than another. It needs the lock.
func (s *holds) within(after, through uint64) (found []*Hold) {
	for h := range s.all {
		if first := h.first(); first > after && first <= through {
			found = append(found, h)
		}
	}
	return found
}

func (h *Hold) first() uint64 { return max(1, h.from.Load()) }
