package cache

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	chunkSize  = 256 << 10
	offsetBits = 15 // a place counts eight-byte steps
	maxChunks  = 1 << (32 - offsetBits)
	maxSpare   = 16

	// Compaction looks at this many chunks, and merges this many runs, for each chunk opened.
	sweepLength, sweepMerges = 64, 3
	// Dead bytes are left alone until they are this many, and half the live ones.
	deadAllowance = 4 << 20
)

// place is a chunk's id, from 1, above an entry's offset.
type place uint32

func placeOf(c *chunk, offset int) place { return place(c.id<<offsetBits | offset/8) }

// entry is the sequence number that ended it (0 while live), the relay's
// time, and a record, padded to eight bytes.
type entry []byte

const entryHeaderSize = 16

func entrySize(r wire.Record) int { return (entryHeaderSize + r.Size() + 7) &^ 7 }

func (e entry) ended() *uint64       { return (*uint64)(unsafe.Pointer(&e[0])) }
func (e entry) relayNanoTime() int64 { return int64(binary.NativeEndian.Uint64(e[8:])) }
func (e entry) record() wire.Record  { return wire.First(e[entryHeaderSize:]) }

func (e entry) set(r wire.Record, relayNanoTime int64) {
	binary.NativeEndian.PutUint64(e[8:], uint64(relayNanoTime))
	*e.ended() = 0
	copy(e[entryHeaderSize:], r)
}

type chunk struct {
	id           int
	data         []byte
	liveBytes    int
	evictable    int                 // live entries
	state        [stateCounts]uint16 // live entries of the ordo. types, by stateIndex
	older, newer *chunk
	readers      atomic.Int32 // snapshots that hold it
}

const stateCounts = 32

// stateIndex spreads the ordo. types over a chunk's counts. Two may share one.
func stateIndex(id wire.TypeID) int { return int(id >> 32 % stateCounts) }

// count notes that an entry has become live (1) or has ended (-1).
func (c *chunk) count(r wire.Record, class Class, change int) {
	switch class {
	case Evictable:
		c.evictable += change
	case System:
		c.state[stateIndex(r.Type())] += uint16(change)
	}
}

func (c *chunk) add(r wire.Record, class Class, relayNanoTime int64) place {
	offset, size := len(c.data), entrySize(r)
	c.data = c.data[:offset+size]
	c.liveBytes += size
	c.count(r, class, 1)
	entry(c.data[offset:]).set(r, relayNanoTime)
	return placeOf(c, offset)
}

// live yields the chunk's live entries and their offsets.
func (c *chunk) live(yield func(int, entry) bool) {
	for offset := 0; offset < len(c.data); {
		e := entry(c.data[offset:])
		size := entrySize(e.record())
		if *e.ended() == 0 && !yield(offset, e) {
			return
		}
		offset += size
	}
}

// chunks is every entry, oldest first.
type chunks struct {
	oldest, newest *chunk
	sweep          *chunk // where compaction goes on
	byID           []*chunk
	freeIDs        []int
	spare          []*chunk
	held, live     int64 // bytes
}

func (s *chunks) at(p place) (*chunk, entry) {
	c := s.byID[p>>offsetBits]
	return c, c.data[(p&(1<<offsetBits-1))*8:]
}

// add appends an entry, and reports whether that took a new chunk.
func (s *chunks) add(r wire.Record, class Class, relayNanoTime int64) (_ place, opened bool) {
	size := entrySize(r)
	if last := s.newest; last == nil || size > cap(last.data)-len(last.data) {
		s.open(size, last)
		opened = true
	}
	s.live += int64(size)
	return s.newest.add(r, class, relayNanoTime), opened
}

// open links in an empty chunk after older, or at the front if that is nil.
func (s *chunks) open(room int, older *chunk) *chunk {
	var c *chunk
	if n := len(s.spare); n > 0 && room <= chunkSize {
		c, s.spare = s.spare[n-1], s.spare[:n-1]
		c.data, c.liveBytes, c.evictable, c.state = c.data[:0], 0, 0, [stateCounts]uint16{}
	} else {
		c = &chunk{data: make([]byte, 0, max(room, chunkSize))}
	}
	if n := len(s.freeIDs); n > 0 {
		c.id, s.freeIDs = s.freeIDs[n-1], s.freeIDs[:n-1]
	} else {
		if c.id = max(1, len(s.byID)); c.id == maxChunks {
			panic("cache: more chunks than a place can name")
		}
		s.byID = append(s.byID, make([]*chunk, c.id+1-len(s.byID))...)
	}
	s.byID[c.id] = c
	s.held += int64(cap(c.data))
	newer := s.oldest
	if older != nil {
		newer = older.newer
	}
	s.link(older, c)
	s.link(c, newer)
	return c
}

func (s *chunks) link(older, newer *chunk) {
	if older == nil {
		s.oldest = newer
	} else {
		older.newer = newer
	}
	if newer == nil {
		s.newest = older
	} else {
		newer.older = older
	}
}

// drop unlinks a chunk. One that a snapshot is reading is left to the garbage collector.
func (s *chunks) drop(c *chunk) {
	if s.sweep == c {
		s.sweep = c.newer
	}
	s.link(c.older, c.newer)
	c.older, c.newer = nil, nil
	s.byID[c.id], s.freeIDs = nil, append(s.freeIDs, c.id)
	s.held -= int64(cap(c.data))
	if cap(c.data) == chunkSize && len(s.spare) < maxSpare && c.readers.Load() == 0 {
		s.spare = append(s.spare, c)
	}
}

// evictable yields the live CACHE entries, oldest first. The caller may end each.
func (s *chunks) evictable(yield func(place, wire.Record) bool) {
	for c := s.oldest; c != nil; {
		newer := c.newer
		if c.evictable > 0 {
			for offset, e := range c.live {
				if r := e.record(); ClassOf(r) == Evictable && !yield(placeOf(c, offset), r) {
					return
				}
			}
		}
		c = newer
	}
}

// compact does a bounded amount of merging neighbours whose live entries fit one chunk.
func (s *chunks) compact(moved func(r wire.Record, from, to place)) {
	for looked, merges := 0, 0; looked < sweepLength && merges < sweepMerges; looked++ {
		if s.held-s.live <= max(deadAllowance, s.live/2) {
			return
		}
		if s.sweep == nil {
			s.sweep = s.oldest
		}
		first, count, bytes := s.sweep, 0, 0
		for c := first; c != s.newest && bytes+c.liveBytes <= chunkSize && count < sweepLength; c = c.newer {
			count, bytes = count+1, bytes+c.liveBytes
		}
		if count < 2 {
			s.sweep = first.newer
			continue
		}
		merged := s.open(bytes, first.older)
		for range count {
			c := merged.newer
			for offset, e := range c.live {
				moved(e.record(), placeOf(c, offset), merged.add(e.record(), ClassOf(e.record()), e.relayNanoTime()))
			}
			s.drop(c)
		}
		merges++
	}
}
