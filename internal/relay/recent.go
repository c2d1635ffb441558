package relay

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	blockBytes = 1 << 20
	// recentBytes bounds all that is kept for subscribers that have yet to take it.
	recentBytes = 64 << 20
	// A record larger than this is read from the journal.
	largestRecent = recentBytes / 8
)

// block holds records that someone subscribes to. Subscribers share them, however many there are.
type block struct {
	data    []byte // its length never changes, so it can be read outside the lock
	used    int
	spans   int          // in inboxes
	readers atomic.Int32 // using it outside the lock
	loans   atomic.Int32 // those of them that have its bytes as their frames
}

var blocks = sync.Pool{New: func() any { return &block{data: make([]byte, blockBytes)} }}

// span is records that lie side by side in a block, and came in one Apply.
type span struct {
	block         *block
	from, to      uint32
	last          uint64 // the last one's sequence number
	relayNanoTime int64
	framed        bool // a frame's header for just these records lies before them
}

// recent is the blocks that inboxes point into. Filling them in order costs
// Apply far less than scattering records over many subscribers' buffers; each
// gathers its own later, on its own time. The relay's lock guards it.
type recent struct {
	blocks []*block     // oldest first
	bytes  int          // of blocks and spans
	lent   atomic.Int32 // blocks with loans

	// Records that have their place in a block, and are yet to be copied there.
	// One long copy is much quicker than many short ones.
	from, to []byte
}

const spanBytes = 2 * int(unsafe.Sizeof(span{})) // with room to grow

// keepOne is keep for the first of some records.
func (r *Relay) keepOne(records []byte, relayNanoTime int64) span {
	record := wire.First(records)
	return r.keep(records, len(record), record.Sequence(), relayNanoTime)
}

// keep gives the first size bytes of some records a place, which they have once flush is called. The last of them has this number.
func (r *Relay) keep(records []byte, size int, last uint64, relayNanoTime int64) span {
	m, need := &r.recent, size
	if size > largestRecent {
		return span{last: last}
	} else if size >= leastFramedBytes {
		need += liveHeaderBytes
	}
	for m.bytes > recentBytes {
		r.dropOldest()
	}
	var b *block
	if n := len(m.blocks); n > 0 {
		b = m.blocks[n-1]
	}
	if b == nil || need > len(b.data)-b.used {
		if m.sweep(); need > blockBytes {
			b = &block{data: make([]byte, need)}
		} else {
			b = blocks.Get().(*block)
		}
		m.blocks, m.bytes = append(m.blocks, b), m.bytes+len(b.data)
	}
	if need > size {
		header, _ := wire.BeginLive(b.data[b.used:b.used], relayNanoTime)
		wire.EndLive(header[:need], 0, last)
	}
	b.used += need
	from := b.used - size
	if n := len(m.from); n > 0 && n < cap(m.from) && &m.from[:n+1][n] == &records[0] && len(m.to)-n == len(b.data)-from {
		m.from = m.from[:n+size]
	} else {
		m.flush()
		m.from, m.to = records[:size], b.data[from:]
	}
	return span{b, uint32(from), uint32(b.used), last, relayNanoTime, need > size}
}

// extend adds a record to the span that keep last returned, if there is room.
func (s *span) extend(record wire.Record) bool {
	b := s.block
	if b == nil || s.framed || len(record) > len(b.data)-b.used || s.to-s.from >= frameBytes {
		return false
	}
	b.used += copy(b.data[b.used:], record)
	s.to, s.last = uint32(b.used), record.Sequence()
	return true
}

func (m *recent) flush() {
	copy(m.to, m.from)
	m.from, m.to = nil, nil
}

// sweep lets go of the blocks that no inbox points into. One that is being read is waited for, while there is room.
func (m *recent) sweep() {
	m.flush()
	m.blocks = slices.DeleteFunc(m.blocks, func(b *block) bool {
		if b.spans > 0 || b.readers.Load() > 0 && m.bytes <= recentBytes {
			return false
		}
		if m.bytes -= len(b.data); len(b.data) == blockBytes && b.readers.Load() == 0 {
			b.used = 0
			blocks.Put(b)
		}
		return true
	})
}

// dropOldest sends those who are furthest behind to the journal.
func (r *Relay) dropOldest() {
	oldest := r.recent.blocks[0]
	for s := range r.subscriptions {
		if waiting := s.inbox.waiting(); len(waiting) > 0 && waiting[0].block == oldest {
			s.dropInbox()
		}
	}
	r.recent.sweep()
}
