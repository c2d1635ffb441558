package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
)

// The base moves in steps, after any of which a crash loses nothing:
//
//  1. A snapshot is on the disk, synced, under a name that a start may delete.
//  2. It is read back and checked, and found to fit the journal.
//  3. It is renamed to N.base, and the folder is synced. A start takes the newest.
//  4. The segments before it, and the old base, are removed in any order.
const candidateSuffix = ".candidate"

var (
	errHeld         = errors.New("a new hold is in the way")
	errNoCheckpoint = errors.New("no checkpoint is in range")
)

func (b *Store) currentBase() snapshot {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	return b.base
}

// moveBase carries out a plan, or as much of it as it can.
func (b *Store) moveBase(ctx context.Context, p plan) error {
	if err := b.promoteCheckpoint(ctx, p.least.Batch, p); !errors.Is(err, errNoCheckpoint) {
		return err
	}
	m, err := b.imageAt(ctx, p.replayTo)
	if err == nil {
		err = b.promoteImage(ctx, m, p)
	}
	if err == nil || errors.Is(err, errHeld) || ctx.Err() != nil {
		return err
	}
	// An earlier checkpoint needs no room, and may lie beyond damage.
	if b.promoteCheckpoint(ctx, 0, p) == nil {
		return nil
	}
	if m == nil || !errors.Is(err, disk.ErrFull) {
		return err
	}
	defer b.Journal.ClaimRoom()()
	names, _ := filesEnding(b.folder, checkpointSuffix) // without them, the write fails as before
	for _, name := range names {
		_ = b.folder.Remove(name)
	}
	return b.promoteImage(ctx, m, p)
}

func (b *Store) imageAt(ctx context.Context, tip journal.Tip) (*image, error) {
	m, err := b.nearestImage(ctx, b.currentBase(), nil, func(t journal.Tip) bool { return t.Batch <= tip.Batch })
	if err != nil {
		return nil, err
	}
	if m.tip.Batch < tip.Batch {
		err = b.replay(m.tip, func(batch journal.Batch) error {
			if err := m.apply(batch); err != nil || m.tip.Batch < tip.Batch {
				return errors.Join(err, ctx.Err())
			}
			return errEnough
		})
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// promoteCheckpoint makes a base of the oldest sound checkpoint from a batch on.
func (b *Store) promoteCheckpoint(ctx context.Context, fromBatch uint64, p plan) error {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	checkpoints, err := listCheckpoints(b.folder, nil)
	if err != nil {
		return err
	}
	for _, c := range checkpoints {
		if batch := c.tip.Batch; batch <= b.base.tip.Batch || batch < fromBatch || batch > p.most.Batch {
			continue
		}
		err := b.readBack(ctx, c)
		if err == nil {
			return b.promote(c, p)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		b.discardCheckpoint(c, err)
	}
	return errNoCheckpoint
}

func (b *Store) promoteImage(ctx context.Context, m *image, p plan) error {
	written, err := m.save(ctx, b.folder, candidateSuffix)
	if err == nil {
		if err = b.readBack(ctx, written); err != nil {
			err = fmt.Errorf("the new base does not read back as it was written: %w", err)
		}
	}
	if err == nil {
		b.filesMu.Lock()
		defer b.filesMu.Unlock()
		err = b.promote(written, p)
	}
	if err != nil {
		_ = b.folder.Remove(written.name) // the next start sweeps up what this cannot
	}
	return err
}

// readBack checks a synced snapshot as it lies on the disk, and that the journal goes on from it.
func (b *Store) readBack(ctx context.Context, s snapshot) error {
	err := s.check(ctx, b.folder, b.Journal.Bus())
	switch end := b.Journal.Tip(); {
	case err != nil || s.tip == end:
		return err
	case s.tip.Batch >= end.Batch:
		return b.misfit(s.tip)
	}
	return b.replay(s.tip, func(journal.Batch) error { return errEnough })
}

// promote makes a checked snapshot the base. It needs filesMu.
func (b *Store) promote(s snapshot, p plan) error {
	b.holds.mu.Lock()
	defer b.holds.mu.Unlock()
	old, name := b.base, snapshotName(s.tip, baseSuffix)
	if s.tip.Sequence > max(b.retention.ceiling.Load(), p.pressed) {
		return errHeld
	}
	overtaken := b.holds.within(old.tip.Sequence, s.tip.Sequence)
	for _, h := range overtaken {
		if h.first() > p.forced {
			return errHeld
		}
	}
	// The commits that let go of those messages must not be lost while the trim lasts.
	if err := b.Journal.Sync(); err != nil {
		return err
	}
	if err := b.folder.Rename(s.name, name); err != nil {
		return err
	}
	if err := b.folder.Sync(); err != nil {
		return err
	}
	s.name = name
	b.base = s
	b.Journal.Trim(s.tip)
	b.counters.baseMoves.Add(1)
	for _, h := range overtaken {
		b.options.Logger.Warn("journal.max-bytes took messages that were held", "holder", h.name, "first", h.first(), "last", s.tip.Sequence)
	}
	b.options.Logger.Debug("trimmed the journal", "first", old.tip.Sequence+1, "last", s.tip.Sequence)
	b.sweepBases()
	return nil
}

// sweepBases removes those before the present one. What it misses is swept after the next move.
func (b *Store) sweepBases() {
	names, _ := filesEnding(b.folder, baseSuffix)
	for _, name := range names {
		if name < b.base.name {
			_ = b.folder.Remove(name)
		}
	}
}
