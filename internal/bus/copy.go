package bus

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
)

const (
	// copyName marks a folder whose journal is a copy of a cluster's: the same
	// batches, with the same checksums, and nothing of its own.
	copyName = "cluster-copy"
	// fillingName marks a copy that is being replaced.
	fillingName = "filling"
)

// The journal's files, and all that are made from them, are named by a number.
var numberedFile = regexp.MustCompile(`^[0-9]{20}\.`)

// Kind is what a data folder holds.
type Kind int

// The kinds of folder. One that was being filled with a copy is Empty.
const (
	Empty Kind = iota
	Single
	Copy
)

// KindOf looks at a folder's names.
func KindOf(folder disk.Folder) (Kind, error) {
	names, err := folder.List()
	marked := slices.Contains(names, copyName)
	switch {
	case marked && !slices.Contains(names, fillingName) && slices.ContainsFunc(names, journal.IsSegment):
		return Copy, err
	case !marked && slices.ContainsFunc(names, func(name string) bool { return backupFileName.MatchString(name) || name == restoringName }):
		return Single, err
	}
	return Empty, err
}

func checkNotCopy(folder disk.Folder) error {
	names, err := folder.List()
	if slices.Contains(names, copyName) {
		return problem.New(problem.Conflict, "the folder holds a node's copy of a cluster's journal").In("%s", folder.Path("")).
			Fix("give --journal to run it as a node, or move the bus to a single server with `ordo cluster export`")
	}
	return err
}

// MarkCopy makes a folder a copy, so that no single server starts on it.
func MarkCopy(folder disk.Folder) error { return mark(folder, copyName) }

// UnmarkCopy makes a copy a single server's.
func UnmarkCopy(folder disk.Folder) error { return unmark(folder, copyName) }

func mark(folder disk.Folder, name string) error {
	return disk.WriteWhole(folder, name, func(io.Writer) error { return nil })
}

func unmark(folder disk.Folder, name string) error {
	if err := folder.Remove(name); err != nil {
		return err
	}
	return folder.Sync()
}

// OpenCopy recovers a folder's journal, to which only Take and Lead then add.
func OpenCopy(folder disk.Folder, options Options) (*Store, error) {
	options.Journal.Lazy, options.Journal.Copy = true, true
	return openStore(folder, options)
}

// BeginCopy replaces a copy, or fills an empty folder, with one that has only a base. That is
// what base writes, or the empty state if base is nil. If it is not sound, the old copy stays.
func BeginCopy(ctx context.Context, folder disk.Folder, bus uint64, base func(io.Writer) error) (err error) {
	fetched := snapshotName(journal.Tip{}, candidateSuffix) // so that a start sweeps it up
	var start snapshot
	if base != nil {
		if err = disk.WriteWhole(folder, fetched, base); err == nil {
			start, err = readHead(folder, fetched)
		}
		if err == nil {
			err = start.check(ctx, folder, bus)
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(MarkCopy(folder), mark(folder, fillingName)); err != nil {
		return err
	}
	names, err := folder.List()
	for _, name := range names {
		if numberedFile.MatchString(name) && (name != fetched || base == nil) {
			err = errors.Join(err, folder.Remove(name))
		}
	}
	if err == nil && base != nil {
		err = folder.Rename(fetched, snapshotName(start.tip, baseSuffix))
	}
	if err == nil {
		err = journal.Create(folder, bus, start.tip)
	}
	if err != nil {
		return err
	}
	return unmark(folder, fillingName)
}

// Take appends a batch that a cluster has stored, and folds it. After disk.ErrFull it may be tried again.
func (b *Store) Take(d *journal.Draft) error {
	b.takes.Add(1)
	defer b.takes.Add(1)
	batch, err := b.Journal.Append(d)
	if err != nil {
		return err
	}
	return b.fold(batch)
}

// Taking returns a number that stays the same for as long as one Take lasts, and is 0 between two.
func (b *Store) Taking() uint64 {
	takes := b.takes.Load()
	return takes * (takes % 2)
}

// Lead begins an epoch in which a node's sequencer hands each batch to replicate, and then to the copy.
func (b *Store) Lead(node string, replicate func(journal.Batch) error) (*Bus, error) {
	fold := func(d *journal.Draft, _ journal.Batch) error {
		err := b.Take(d)
		if errors.Is(err, disk.ErrFull) {
			return problem.New(problem.Unavailable, "this node cannot keep its copy: %w", err).Fix("free some space; another node takes over meanwhile")
		}
		return err
	}
	// The way to the replicas drains after each batch, so under load they had better be large.
	const batchBytes = 5 << 20
	return b.lead(node, sequencer.Config{Journal: &replicator{b.Journal.Tip(), replicate}, Fold: fold, BatchBytes: batchBytes})
}

// replicator is a cluster's journal, as a sequencer sees it.
type replicator struct {
	tip       journal.Tip
	replicate func(journal.Batch) error
}

func (r *replicator) Append(d *journal.Draft) (journal.Batch, error) {
	batch := d.After(r.tip)
	r.tip = batch.Tip // an error ends the sequencer
	return batch, r.replicate(batch)
}

// HasRoom is always true, since a node with no room gives way to one that has some.
func (*replicator) HasRoom() bool { return true }

// OpenBase returns the base's file, which outlasts a move of the base, or nil if nothing has been trimmed.
func (b *Store) OpenBase() (journal.Tip, disk.File, error) {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	if b.base.name == "" {
		return journal.Tip{}, nil, nil
	}
	file, err := b.folder.Open(b.base.name)
	return b.base.tip, file, err
}

// Replay hands visit each batch after a tip.
func (b *Store) Replay(after journal.Tip, visit func(journal.Batch) error) error {
	return b.replay(after, visit)
}

// Passes reports whether the journal goes through a tip, at its base or later.
func (b *Store) Passes(tip journal.Tip) bool {
	if end := b.Journal.Tip(); tip.Batch >= end.Batch || tip.Sequence > end.Sequence {
		return tip == end
	}
	passes := false
	_ = b.replay(tip, func(journal.Batch) error { // any error means that it does not
		passes = true
		return errEnough
	})
	return passes && tip.Batch >= b.Journal.Base().Batch
}
