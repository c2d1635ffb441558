package cache

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/wire"
)

// Snapshot reads values as they were at one sequence number, in sequence
// order, however the cache changes meanwhile. It is for one goroutine.
type Snapshot struct {
	sequence uint64
	spans    []span
}

// span is the unread entries of one chunk.
type span struct {
	chunk *chunk
	data  []byte
}

// Snapshot returns every value. The caller names the sequence number that the cache has reached.
func (c *Cache) Snapshot(sequence uint64) *Snapshot {
	s := &Snapshot{sequence: sequence}
	for chunk := c.chunks.oldest; chunk != nil; chunk = chunk.newer {
		s.hold(chunk, chunk.data)
	}
	return s
}

// StateSnapshot returns at least the values of some ordo. types. It passes over
// the chunks that hold none, so reading it costs little however large the cache.
func (c *Cache) StateSnapshot(sequence uint64, ids ...wire.TypeID) *Snapshot {
	s := &Snapshot{sequence: sequence}
	for chunk := c.chunks.oldest; chunk != nil; chunk = chunk.newer {
		if slices.ContainsFunc(ids, func(id wire.TypeID) bool { return chunk.state[stateIndex(id)] > 0 }) {
			s.hold(chunk, chunk.data)
		}
	}
	return s
}

// Pick is Snapshot for a few topics, at a cost that does not grow with the cache.
func (c *Cache) Pick(sequence uint64, keys [][]byte) *Snapshot {
	var places []place
	for _, key := range keys {
		if slot, found := c.find(c.hash(key), key); found {
			places = append(places, c.index.place(slot))
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		_, first := c.chunks.at(a)
		_, second := c.chunks.at(b)
		return cmp.Compare(first.record().Sequence(), second.record().Sequence())
	})
	s := &Snapshot{sequence: sequence}
	for _, at := range slices.Compact(places) {
		chunk, e := c.chunks.at(at)
		s.hold(chunk, e[:entrySize(e.record())])
	}
	return s
}

func (s *Snapshot) hold(c *chunk, data []byte) {
	c.readers.Add(1)
	s.spans = append(s.spans, span{c, data})
}

// Sequence returns the number that the snapshot is as of.
func (s *Snapshot) Sequence() uint64 { return s.sequence }

// Next returns the next value, valid until the next call, or nil at the end.
func (s *Snapshot) Next() (_ wire.Record, relayNanoTime int64) {
	for ; len(s.spans) > 0; s.releaseFirst() {
		for span := &s.spans[0]; len(span.data) > 0; {
			e := entry(span.data)
			r := e.record()
			span.data = span.data[entrySize(r):]
			if ended := atomic.LoadUint64(e.ended()); ended == 0 || ended > s.sequence {
				return r, e.relayNanoTime()
			}
		}
	}
	return nil, 0
}

func (s *Snapshot) releaseFirst() {
	s.spans[0].chunk.readers.Add(-1)
	s.spans[0] = span{}
	s.spans = s.spans[1:]
}

// Close lets the cache reuse what the snapshot has not read.
func (s *Snapshot) Close() {
	for len(s.spans) > 0 {
		s.releaseFirst()
	}
}
