package bus

import (
	"context"
	"errors"
	"io/fs"
	"sort"

	"github.com/ordo-bus/ordo/internal/cache"
)

const (
	newestCheckpointsKept = 2
	// Older ones stay, spread along the journal, so that retention can rename one
	// instead of replaying. They are this many times their own size apart, unless
	// that is more than a quarter of the limit.
	checkpointSpacing = 8
)

// Checkpoint saves the folded state, while publishing goes on.
func (b *Store) Checkpoint(ctx context.Context) error {
	b.checkpointMu.Lock()
	defer b.checkpointMu.Unlock()
	s := b.state
	var values *cache.Snapshot
	s.mu.Lock()
	c := snapshot{name: snapshotName(s.tip, checkpointSuffix), bus: b.Journal.Bus(), tip: s.tip, lastTime: s.lastTime()}
	notes := s.ledger.Notes()
	s.relay.View(func(cache *cache.Cache, head uint64) { values = cache.Snapshot(head) })
	s.unsaved = 0 // on a failure too, so that a full disk is not tried again at once
	s.mu.Unlock()
	defer values.Close()
	// A checkpoint must never know more than the journal would after a power cut.
	if err := b.Journal.Sync(); err != nil {
		return err
	}
	if err := c.write(ctx, b.folder, notes, values); err != nil {
		return err
	}
	b.counters.checkpoints.Add(1)
	b.sweepCheckpoints()
	return nil
}

// sweepCheckpoints removes those that are unreadable or no longer of use.
// What it misses is swept after the next one.
func (b *Store) sweepCheckpoints() {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	checkpoints, _ := listCheckpoints(b.folder, b.discardCheckpoint)
	base, boundaries, limit := b.Journal.Base(), b.Journal.Boundaries(), b.options.JournalMaxBytes
	lastKept := boundaries[0].BytesAfter
	for i, c := range checkpoints {
		segment := sort.Search(len(boundaries), func(i int) bool { return boundaries[i].Batch > c.tip.Batch }) - 1
		if c.tip.Batch <= base.Batch {
			_ = b.folder.Remove(c.name)
		} else if at := boundaries[segment].BytesAfter; limit > 0 && lastKept-at >= min(max(limit/segmentsPerLimit, checkpointSpacing*c.size), limit/4) {
			lastKept = at
		} else if i < len(checkpoints)-newestCheckpointsKept {
			_ = b.folder.Remove(c.name)
		}
	}
}

func (b *Store) discardCheckpoint(c snapshot, why error) {
	if !errors.Is(why, fs.ErrNotExist) {
		b.options.Logger.Warn("discarding a checkpoint; the journal stands in for it", "file", b.folder.Path(c.name), "cause", why)
		_ = b.folder.Remove(c.name) // if it stays, it is passed over again
	}
}

func (b *Store) checkpointOrWarn(ctx context.Context) {
	if err := b.Checkpoint(ctx); err != nil && ctx.Err() == nil {
		b.options.Logger.Warn("cannot write a checkpoint; the next start will take longer", "cause", err)
	}
}

// checkpointIfDue spends at most a third of the disk's writes on checkpoints.
func (b *Store) checkpointIfDue(ctx context.Context) {
	if b.state.unsavedBytes() >= max(b.options.CheckpointBytes, 2*b.Relay.Usage().Total()) && b.Journal.HasRoom() {
		b.checkpointOrWarn(ctx)
	}
}
