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
	waiting []written // oldest first
	lent    []byte    // the memory of the reader's present batch
	spare   [][]byte
	closed  bool
}

// written is a batch as it lies in a segment.
type written struct {
	tail    *Tail
	segment *segment
	offset  int64
	raw     []byte
	memory  []byte // the draft's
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
func (t *Tail) exchange(w written) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	held, unread := len(w.memory), len(w.raw)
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
		return w.memory
	}
	if t.waiting = append(t.waiting, w); len(t.spare) == 0 {
		return disk.Memory(len(w.memory))
	}
	last := len(t.spare) - 1
	buf := t.spare[last]
	t.spare = slices.Delete(t.spare, last, last+1)
	return buf
}

// take returns the batch at a place, which is good until the next call. Otherwise it says
// where in that segment the next one that it has begins, or 0.
func (t *Tail) take(s *segment, offset int64) (raw []byte, next int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.lent) > 0 {
		t.spare, t.lent = append(t.spare, t.lent), nil
	}
	for len(t.waiting) > 0 {
		w := t.waiting[0]
		if w.segment.before.Batch > s.before.Batch {
			break
		} else if w.segment == s && w.offset > offset {
			return nil, w.offset
		}
		if t.waiting = slices.Delete(t.waiting, 0, 1); w.segment == s && w.offset == offset {
			t.lent = w.memory
			return w.raw, 0
		}
		t.spare = append(t.spare, w.memory)
	}
	return nil, 0
}

// Shrink lets go of the memory that the last burst needed.
func (t *Tail) Shrink() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spare, t.lent = nil, nil
}

// Close ends the tail.
func (t *Tail) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed, t.waiting, t.spare, t.lent = true, nil, nil, nil
}
