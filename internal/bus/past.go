package bus

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

// image is what a snapshot file holds, folded apart from the running bus.
type image struct {
	bus      uint64
	tip      journal.Tip
	lastTime int64
	cache    *cache.Cache
	ledger   *sequencer.Ledger
	loaded   int64 // the values' relayNanoTime
}

// selection picks the records that an image is to have. Nil picks all.
type selection func(wire.Record) bool

func loadImage(ctx context.Context, folder disk.Folder, bus uint64, from snapshot, selects selection) (*image, error) {
	m := &image{bus, from.tip, from.lastTime, cache.New(), sequencer.NewLedger(), time.Now().UnixNano()}
	check := from.wellFormed()
	err := from.read(folder, bus, m.ledger.Apply, func(records []byte) error {
		if err := check(records); err != nil {
			return err
		}
		m.take(records, selects)
		return ctx.Err()
	})
	if err != nil && ctx.Err() == nil {
		return nil, from.damaged(folder, err)
	}
	return m, err
}

func (m *image) take(records []byte, selects selection) {
	if selects == nil {
		m.cache.Apply(records, m.loaded)
		return
	}
	for r := range wire.Records(records) {
		if r.Type() == wire.TypeEviction || selects(r) {
			m.cache.Apply(r, m.loaded)
		}
	}
}

func (m *image) apply(batch journal.Batch) error {
	for r := range wire.Records(batch.Records) {
		m.lastTime = r.Time()
	}
	m.cache.Apply(batch.Records, m.loaded)
	m.tip = batch.Tip
	return m.ledger.Apply(batch.Notes)
}

func (m *image) save(ctx context.Context, folder disk.Folder, suffix string) (snapshot, error) {
	s := snapshot{name: snapshotName(m.tip, suffix), bus: m.bus, tip: m.tip, lastTime: m.lastTime}
	return s, s.write(ctx, folder, m.ledger.Notes(), m.cache.Snapshot(m.tip.Sequence))
}

// nearestImage loads the newest sound checkpoint that is early enough, or else the base.
func (b *Store) nearestImage(ctx context.Context, base snapshot, selects selection, earlyEnough func(journal.Tip) bool) (*image, error) {
	checkpoints, err := listCheckpoints(b.folder, nil)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(checkpoints) {
		if c.tip.Batch > base.tip.Batch && earlyEnough(c.tip) {
			if m, err := loadImage(ctx, b.folder, b.Journal.Bus(), c, selects); err == nil {
				return m, nil
			}
		}
	}
	return loadImage(ctx, b.folder, b.Journal.Bus(), base, selects)
}

var errEnough = errors.New("enough")

// replay hands fold each batch after a tip, until the journal ends or fold returns errEnough.
func (b *Store) replay(after journal.Tip, fold func(journal.Batch) error) error {
	reader, err := b.Journal.ReadFrom(after.Sequence + 1)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if err == nil && batch.Batch > after.Batch {
			if batch.Before != after {
				return b.misfit(after)
			}
			after, err = batch.Tip, fold(batch)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (b *Store) misfit(tip journal.Tip) error {
	kind, mend := "checkpoint", "delete the files that end in "+checkpointSuffix
	if tip == b.Journal.Base() {
		kind, mend = "base", "restore the data folder from a backup"
	}
	return problem.New(problem.Corrupt, "the %s at message %d does not fit the journal", kind, tip.Sequence).
		In("%s", b.folder.Path("")).Fix("%s", mend)
}

// CacheAsOf returns the cache as it was just after a message, which may be the
// base's own. It costs a replay from the nearest checkpoint, unless that
// message is still the latest.
func (b *Store) CacheAsOf(sequence uint64) (*cache.Snapshot, error) {
	return b.SelectAsOf(context.Background(), sequence, nil)
}

// SelectAsOf is CacheAsOf for at least the topics whose records selects picks. It needs memory only for those.
func (b *Store) SelectAsOf(ctx context.Context, sequence uint64, selects func(wire.Record) bool) (values *cache.Snapshot, _ error) {
	b.Relay.View(func(c *cache.Cache, head uint64) {
		if head == sequence {
			values = c.Snapshot(head)
		}
	})
	if values != nil {
		return values, nil
	}
	for base := b.currentBase(); ; {
		if sequence < base.tip.Sequence {
			return nil, journal.Lost(sequence+1, base.tip.Sequence+1).In("the cache as of %d", sequence).Fix("ask for it as of %d or later", base.tip.Sequence)
		}
		values, err := b.foldThrough(ctx, base, sequence, selects)
		if err == nil {
			return values, nil
		}
		tried := base
		if base = b.currentBase(); base == tried || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (b *Store) foldThrough(ctx context.Context, base snapshot, sequence uint64, selects selection) (*cache.Snapshot, error) {
	m, err := b.nearestImage(ctx, base, selects, func(t journal.Tip) bool { return t.Sequence <= sequence })
	if err != nil {
		return nil, err
	}
	err = b.replay(m.tip, func(batch journal.Batch) error {
		for r := range wire.Records(batch.Records) {
			if r.Sequence() > sequence {
				return errEnough
			}
			m.take(r, selects)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return m.cache.Snapshot(sequence), nil
}
