package sequencer

import (
	"unsafe"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
)

// batch is what one write of the journal will settle.
type batch struct {
	draft   journal.Draft
	replies []reply
	waiters []chan<- error

	// What the draft will do to the cache. Few publishes need to know, so values is filled on demand:
	// from the first indexed bytes of records, and apart from them from the few of the ordo. types.
	values       map[string]cache.Value
	indexed      int
	newState     []int // where those lie that are not yet in values
	evictThrough uint64
	growth       cache.Usage
}

type reply struct {
	to                      Replier
	publisher, first, count uint64
}

func (b *batch) empty() bool {
	return b.draft.Size() == 0 && len(b.replies) == 0 && len(b.waiters) == 0
}

func (b *batch) reset() {
	b.draft.Reset()
	clear(b.replies)
	clear(b.waiters)
	if len(b.values) > 0 {
		clear(b.values)
	}
	*b = batch{draft: b.draft, replies: b.replies[:0], waiters: b.waiters[:0], values: b.values, newState: b.newState[:0]}
}

func (b *batch) value(key []byte) (cache.Value, bool) {
	records := b.draft.Records()
	if b.values == nil {
		b.values = map[string]cache.Value{}
	}
	for _, at := range b.newState {
		b.index(wire.First(records[at:]))
	}
	if b.newState = b.newState[:0]; !wire.TypeOfKey(key).System() {
		for r := range wire.Records(records[b.indexed:]) {
			if !r.Type().System() {
				b.index(r)
			}
		}
		b.indexed = len(records)
	}
	value, found := b.values[string(key)]
	return value, found
}

func (b *batch) index(r wire.Record) {
	if k := r.Key(); r.TouchesCache() {
		// The key's bytes stay as they are until reset, which also clears the map.
		b.values[unsafe.String(&k[0], len(k))] = cache.ValueOf(r)
	}
}
