package journal

import (
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/disk"
)

const (
	mostTailBytes = 24 << 20
	// The reader is woken for this much, so that waking it costs next to nothing.
	tailWakeBytes, tailWakeBatches = 1 << 20, 4
)

// Tail passes large batches to one reader in the memory that they were written
// from, so that following the journal costs neither a copy nor a read of the
// disk. A draft gives its memory up when it is reset, and gets some back that
// the reader has done with. A reader that is behind gets nothing, and holds up nobody.
type Tail struct {
	due chan struct{}

	mu      sync.Mutex
	waiting []passed    // oldest first
	lent    draftMemory // that of the reader's present batch
	spare   []draftMemory
	closed  bool
}

// written is a batch, unpacked, and where it lies in a segment.
type written struct {
	tail    *Tail
	segment *segment
	offset  int64
	raw     []byte
}

// draftMemory is what a draft gives up with its batch.
type draftMemory struct {
	memory []byte
	pages  []pageEnd
}

type passed struct {
	written
	draftMemory
}

// Tail returns the journal's tail, in place of any earlier one.
func (j *Journal) Tail() *Tail {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	j.tail = &Tail{due: make(chan struct{}, 1)}
	return j.tail
}

// Follow makes this the one reader that takes batches from a tail.
func (r *Reader) Follow(t *Tail) { r.tail = t }

// Due says when enough is waiting to be worth reading.
func (t *Tail) Due() <-chan struct{} { return t.due }

// Last returns the last sequence number that is waiting, or 0.
func (t *Tail) Last() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		return 0
	}
	return header(t.waiting[len(t.waiting)-1].raw).after().Sequence
}

// exchange keeps a batch if there is room, and returns memory for the next.
func (t *Tail) exchange(w written, own draftMemory) draftMemory {
	t.mu.Lock()
	defer t.mu.Unlock()
	held, unread := len(own.memory), len(w.raw)
	for _, other := range t.waiting {
		held, unread = held+len(other.memory), unread+len(other.raw)
	}
	if unread >= tailWakeBytes || len(t.waiting)+1 >= tailWakeBatches {
		select {
		case t.due <- struct{}{}:
		default:
		}
	}
	if held > mostTailBytes || t.closed {
		return own
	}
	if t.waiting = append(t.waiting, passed{w, own}); len(t.spare) == 0 {
		return draftMemory{memory: disk.Memory(len(own.memory))}
	}
	last := len(t.spare) - 1
	own = t.spare[last]
	t.spare = slices.Delete(t.spare, last, last+1)
	return own
}

// take returns the batch at a place, unpacked and good until the next call. Otherwise it
// says where in that segment the next one that it has begins, or 0.
func (t *Tail) take(s *segment, offset int64) (_ header, _ []pageEnd, next int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lent.memory != nil {
		t.spare, t.lent = append(t.spare, t.lent), draftMemory{}
	}
	for len(t.waiting) > 0 {
		w := t.waiting[0]
		if w.segment.before.Batch > s.before.Batch {
			break
		} else if w.segment == s && w.offset > offset {
			return nil, nil, w.offset
		}
		if t.waiting = slices.Delete(t.waiting, 0, 1); w.segment == s && w.offset == offset {
			t.lent = w.draftMemory
			return w.raw, w.pages, 0
		}
		t.spare = append(t.spare, w.draftMemory)
	}
	return nil, nil, 0
}

// Shrink lets go of the memory that the last burst needed.
func (t *Tail) Shrink() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spare, t.lent = nil, draftMemory{}
}

// Close ends the tail.
func (t *Tail) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed, t.waiting, t.spare, t.lent = true, nil, nil, draftMemory{}
}
