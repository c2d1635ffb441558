// Package lineage answers questions about the past: why a message exists, what
// followed from it, what is in a trace, and what the cache held.
//
// Its index is a list of volumes, each for one stretch of the journal: files
// that never change, and the newest in memory. What always holds:
//   - It is made from the journal alone, by a goroutine that nobody who publishes waits for.
//   - A volume that is missing, damaged or from another history is made again.
//   - A question first waits until the index has all that was stored when it was asked.
//   - The index only says where to look. Every answer is read from the journal.
package lineage

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// A start reads again what the newest volume covered, so that is kept short.
	mostVolumeBytes, leastVolumeBytes = 256 << 20, 1 << 20
	volumesPerJournal                 = 8

	// Others wait their turn.
	questionsAtOnce, replaysAtOnce = 8, 2
)

// Options configure an Index.
type Options struct {
	// JournalMaxBytes keeps volumes small beside a small journal; 0 is no limit.
	JournalMaxBytes int64
	// OnDemand leaves the index alone until a question needs it.
	OnDemand bool
	Logger   *slog.Logger

	volumeBytes int64 // for tests
}

// volume is the index of the messages from first to last.
type volume interface {
	span() (first, last uint64)
	// search returns a table's rows on each side of where past becomes true. Either may be nil.
	search(cache *blockCache, t tableID, past beyond) (before, after []uint64, _ error)
}

// Index is one bus's. It is safe for any number of goroutines.
type Index struct {
	bus     *bus.Store
	folder  disk.Folder
	options Options

	// mu is held for reading to search the volumes or add to the last, and for writing to change the list.
	mu      sync.RWMutex
	volumes []volume // in order, with no gap
	open    *draft   // the last of them, or nil if the indexer must find its place
	through atomic.Uint64

	progress  progress
	due       chan struct{}
	questions *semaphore.Weighted
	replays   *semaphore.Weighted
	parked    parking

	life    context.Context
	stop    context.CancelCauseFunc
	working sync.WaitGroup
}

// Open starts to follow a bus. The index's files lie in the folder, beside the journal's.
func Open(b *bus.Store, folder disk.Folder, options Options) *Index {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.volumeBytes = cmp.Or(options.volumeBytes,
		min(max(cmp.Or(options.JournalMaxBytes/volumesPerJournal, mostVolumeBytes), leastVolumeBytes), mostVolumeBytes))
	x := &Index{
		bus: b, folder: folder, options: options, due: make(chan struct{}, 1),
		questions: semaphore.NewWeighted(questionsAtOnce), replays: semaphore.NewWeighted(replaysAtOnce),
	}
	x.life, x.stop = context.WithCancelCause(context.Background())
	x.working.Go(newIndexer(x).run)
	return x
}

// Close stops the index. Call it before the bus's.
func (x *Index) Close() {
	x.stop(problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back"))
	x.working.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, v := range x.volumes {
		if f, stored := v.(*file); stored {
			_ = f.source.Close() // it was only read
		}
	}
	x.volumes, x.open = nil, nil
	x.through.Store(0)
}

// Status describes the index.
type Status struct {
	// Through is the last message that it has.
	Through uint64
	// Bytes is the size of its files.
	Bytes int64
}

// Status returns how far the index has come.
func (x *Index) Status() Status {
	x.mu.RLock()
	defer x.mu.RUnlock()
	s := Status{Through: x.through.Load()}
	for _, v := range x.volumes {
		if f, stored := v.(*file); stored {
			s.Bytes += f.size()
		}
	}
	return s
}

// load takes up the files that lead on from the oldest message, and removes the others.
func (x *Index) load() {
	names, _ := x.folder.List() // without them the journal is read instead
	j := x.bus.Journal
	next := j.Oldest()
	var found []volume
	for _, name := range names {
		if !journal.Numbered(strings.TrimSuffix(name, disk.TempSuffix), fileSuffix) {
			continue
		}
		f, err := openFile(x.folder, name)
		if err == nil {
			follows := f.first == next || len(found) == 0 && f.first < next && next <= f.last
			if follows && name == fileName(f.first) && f.bus == j.Bus() && j.Holds(f.witness.page, f.witness.tip) {
				found, next = append(found, f), f.last+1
				continue
			}
			_ = f.source.Close() // it was only read
		} else if !strings.HasSuffix(name, disk.TempSuffix) {
			x.warnOfDamage(name, err)
		}
		_ = x.folder.Remove(name) // if it stays, it is passed over again
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.volumes = found
	x.through.Store(next - 1)
}

func (x *Index) warnOfDamage(name string, why error) {
	x.options.Logger.Warn("discarding part of the lineage index; it is made again from the journal", "file", x.folder.Path(name), "cause", why)
}

// drop removes the volumes from i up to j. It needs the lock.
func (x *Index) drop(i, j int) {
	for _, v := range x.volumes[i:j] {
		if f, stored := v.(*file); stored {
			_ = f.source.Close()        // it was only read
			_ = x.folder.Remove(f.name) // the next start sweeps up what this cannot
		} else if v == x.open {
			x.open = nil
		}
	}
	x.volumes = slices.Delete(x.volumes, i, j)
}

// trim drops the volumes whose messages have all left the journal.
func (x *Index) trim() {
	oldest := x.bus.Journal.Oldest()
	gone := func() (count int) {
		for ; count < len(x.volumes); count++ {
			if first, last := x.volumes[count].span(); last >= oldest || first >= oldest {
				break
			}
		}
		return count
	}
	x.mu.RLock()
	due := gone() > 0 || x.through.Load() < oldest-1
	x.mu.RUnlock()
	if due {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.drop(0, gone())
		x.through.Store(max(x.through.Load(), oldest-1))
	}
}

// discard has a damaged volume made again, with those after it.
func (x *Index) discard(d *damage) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if i := slices.Index(x.volumes, volume(d.file)); i >= 0 {
		x.warnOfDamage(d.file.name, d.error)
		x.drop(i, len(x.volumes))
		x.through.Store(d.file.first - 1)
	}
}

// consult calls look with volumes that reach a sequence number.
func (x *Index) consult(ctx context.Context, through uint64, look func([]volume) error) error {
	const mostRebuilds = 3
	for rebuilds := 0; ; {
		if err := x.reach(ctx, through); err != nil {
			return err
		}
		var err error
		x.mu.RLock()
		reached := x.through.Load() >= through
		if reached {
			err = look(x.volumes)
		}
		x.mu.RUnlock()
		d, damaged := errors.AsType[*damage](err)
		if reached && !damaged {
			return err
		} else if damaged {
			if rebuilds++; rebuilds > mostRebuilds {
				return problem.New(problem.Storage, "the lineage index does not read back as it was written: %w", d.error).
					In("%s", x.folder.Path(d.file.name)).Fix("mend the disk")
			}
			x.discard(d)
		}
	}
}
