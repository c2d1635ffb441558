package bus

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// keepBounds evicts from the cache and expires what clients left behind. Each
// change is a journal record, so every fold agrees on it. One that fails, as
// on a full disk, is due again at the next tick.
func (b *Bus) keepBounds(ctx context.Context) {
	often, seldom := time.NewTicker(time.Second), time.NewTicker(10*time.Minute)
	defer often.Stop()
	defer seldom.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.evictionDue:
			b.evict()
		case <-often.C:
			b.evict()
		case <-seldom.C:
			b.Expire()
		}
	}
}

func (b *Bus) evict() {
	var through uint64
	oldest := b.options.Now().Add(-b.options.CacheTTL).UnixNano()
	b.Relay.View(func(c *cache.Cache, _ uint64) { through = c.EvictionDue(oldest, b.options.CacheMaxBytes) })
	if through > 0 {
		_, _ = b.Sequencer.Commit(wire.Eviction(through))
	}
}

// Expire forgets publishers that are long gone, and named positions past their time.
func (b *Bus) Expire() {
	b.Sequencer.ExpirePublishers()
	now := b.options.Now()
	var voids [][]byte
	for r := range b.State(wire.TypePosition) {
		position, err := wire.ReadState[wire.NamedPosition](r)
		if err == nil && !position.Expires.IsZero() && position.Expires.Before(now) {
			topic := r.Topic("")
			void := wire.SystemDraft(wire.TypePosition, topic.Source, topic.ID, nil).If(r.Sequence())
			voids = append(voids, wire.AppendRecord(nil, void))
		}
	}
	const voidsPerSync = 512
	for batch := range slices.Chunk(voids, voidsPerSync) {
		// One that was renewed just now must not keep the others.
		if _, err := b.Sequencer.Commit(slices.Concat(batch...)); problem.Has(err, problem.Conflict) {
			for _, void := range batch {
				_, _ = b.Sequencer.Commit(void)
			}
		}
	}
}

// State yields the cached values of one ordo. type, oldest first, each valid until the next.
func (b *Store) State(id wire.TypeID) func(yield func(wire.Record) bool) {
	return func(yield func(wire.Record) bool) {
		var values *cache.Snapshot
		b.Relay.View(func(c *cache.Cache, head uint64) { values = c.StateSnapshot(head, id) })
		defer values.Close()
		for r, _ := values.Next(); r != nil; r, _ = values.Next() {
			if r.Type() == id && !yield(r) {
				return
			}
		}
	}
}
