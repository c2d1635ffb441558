// Package journal keeps sequenced messages on disk, in batches, in segments.
//
// What always holds:
//   - Batch and sequence numbers rise by one, and checksums chain, across segments.
//   - A segment is synced whole before the next exists, so only the last can be torn.
//   - Open sets aside only a tail that no batch vouches for; other damage is an error.
//   - An Append that fails for want of space leaves nothing behind.
//   - After any other failure of a write or a sync, nothing more is written.
//   - Every batch after the base can be read. A reader that Trim overtakes gets an error, never a gap.
//
// One goroutine appends; any number may read.
package journal

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/joint"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// DefaultSegmentBytes is the default of Options.SegmentBytes.
	DefaultSegmentBytes = 128 << 20
	// A lazy journal is synced once this much is unsynced, if its interval has not come first.
	eagerSyncBytes = 8 << 20
	// The newest bytes stay in the page cache for subscribers that fall a little behind.
	warmBytes = 32 << 20
)

// Options configure a Journal.
type Options struct {
	// Lazy makes Append return after the write, and leaves the sync to Interval.
	Lazy bool
	// Copy says that the journal repeats another, so it adds no batch of its own.
	Copy bool
	// Interval is how often a lazy journal is synced, and how soon an idle one
	// records that it was. The default is one second.
	Interval time.Duration
	// SegmentBytes is the size past which a new segment begins.
	SegmentBytes int64
	// Base is the last tip given to Trim, which the caller has stored.
	Base   Tip
	Logger *slog.Logger
}

// Journal is the batches in one folder.
type Journal struct {
	folder   disk.Folder
	options  Options
	bus      uint64
	counters counters
	large    joint.Table[largePlace, largeBatch]

	// appendMu is taken before syncMu. Changing active or file takes both.
	appendMu  sync.Mutex
	active    *segment
	file      disk.File
	tip       Tip
	allocated int64 // the file's size: its batches, then zeros
	unvouched bool  // the last batch holds something, and no later batch says that it was synced
	reserve   reserve
	tail      *Tail
	edge      edge
	end       atomic.Int64 // of the last write, for Expect

	syncMu    sync.Mutex
	synced    atomic.Int64 // within the active segment
	forgotten int64
	cooling   disk.File // the previous segment, while its end is still warm

	segmentsMu sync.RWMutex
	segments   []*segment
	base       Tip
	leftovers  []*segment // trimmed, but their files may still exist

	failure  atomic.Pointer[problem.Problem]
	failed   chan struct{}
	syncSoon chan struct{}
	stop     chan struct{}
	tending  sync.WaitGroup
}

// Bus returns the id that the journal was made with.
func (j *Journal) Bus() uint64 { return j.bus }

// Tip returns the state after the last batch.
func (j *Journal) Tip() Tip {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	return j.tip
}

// Oldest returns the first sequence number that can be read.
func (j *Journal) Oldest() uint64 { return j.Base().Sequence + 1 }

// Base returns the tip that the journal goes on from.
func (j *Journal) Base() Tip {
	j.segmentsMu.RLock()
	defer j.segmentsMu.RUnlock()
	return j.base
}

// Size returns the bytes in all segments.
func (j *Journal) Size() (bytes int64) {
	for _, s := range j.list() {
		bytes += s.end.Load()
	}
	return bytes
}

func (j *Journal) list() []*segment {
	j.segmentsMu.RLock()
	defer j.segmentsMu.RUnlock()
	return j.segments
}

// Failed is closed once the journal can no longer be written; Err says why.
func (j *Journal) Failed() <-chan struct{} { return j.failed }

// Err returns what stopped the journal, or nil.
func (j *Journal) Err() error {
	if p := j.failure.Load(); p != nil {
		return p
	}
	return nil
}

func (j *Journal) fail(err error) error {
	p := problem.New(problem.Storage, "the journal cannot be written: %v", err).Fix("mend the disk, then start Ordo again")
	if j.failure.CompareAndSwap(nil, p) {
		close(j.failed)
	}
	return j.Err()
}

// Append stores a draft whose records follow the tip. The batch shares the
// draft's memory. An error is disk.ErrFull, or else final.
func (j *Journal) Append(d *Draft) (Batch, error) {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	batch, err := j.write(d, !j.options.Lazy)
	if err != nil {
		return Batch{}, err
	}
	if !j.options.Lazy {
		return batch, j.Sync()
	}
	if j.active.end.Load()-j.synced.Load() >= eagerSyncBytes {
		select {
		case j.syncSoon <- struct{}{}:
		default:
		}
	}
	return batch, nil
}

// undo takes back a write that ran out of space. Any other error is final.
func (j *Journal) undo(cause error) error {
	if !errors.Is(cause, disk.ErrFull) || j.Err() != nil {
		return j.fail(cause)
	}
	j.reserve.spend()
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.trimAndSync(); err != nil {
		return err
	}
	return cause
}

// trimAndSync leaves the active file holding exactly its batches, durably. It needs both locks.
func (j *Journal) trimAndSync() error {
	j.allocated = j.active.end.Load()
	if err := j.file.Truncate(j.allocated); err != nil {
		return j.fail(err)
	}
	return j.syncThrough(j.allocated)
}

// Roll closes the active segment, unless it is empty, and begins another.
func (j *Journal) Roll() error {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	if err := j.Err(); err != nil || j.tip == j.active.before {
		return err
	}
	if err := j.roll(); err != nil {
		return j.undo(err)
	}
	return nil
}

func (j *Journal) roll() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.trimAndSync(); err != nil {
		return err
	}
	next, err := createSegment(j.folder, j.active.bus, j.tip, j.active.before.Batch)
	if err != nil {
		return err
	}
	file, err := j.folder.Open(next.name)
	if err != nil {
		return j.fail(err) // the new segment exists, so the old one may not grow
	}
	j.dropCooling()
	j.cooling, j.file, j.active = j.file, file, next
	j.allocated, j.forgotten, j.unvouched = segmentHeaderSize, 0, false
	j.synced.Store(segmentHeaderSize)
	j.segmentsMu.Lock()
	defer j.segmentsMu.Unlock()
	j.segments = append(j.segments, next)
	return nil
}

// Sync makes every batch so far survive a power cut.
func (j *Journal) Sync() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if end := j.active.end.Load(); end > j.synced.Load() {
		return j.syncThrough(end)
	}
	return j.Err()
}

func (j *Journal) syncThrough(end int64) error {
	// A sync after a failed one may succeed although the pages were dropped.
	if err := j.Err(); err != nil {
		return err
	}
	began := time.Now()
	if err := j.file.Sync(); err != nil {
		return j.fail(err)
	}
	j.didSync(end, time.Since(began))
	return nil
}

func (j *Journal) didSync(end int64, took time.Duration) {
	j.counters.synced(took)
	j.synced.Store(end)
	// Reusing page cache is much faster than growing it.
	if cold := end - warmBytes; cold >= j.forgotten+eagerSyncBytes {
		j.dropCooling()
		j.file.Forget(0, cold)
		j.forgotten = cold
	}
}

func (j *Journal) dropCooling() {
	if j.cooling != nil {
		j.cooling.Forget(0, 0)
		_ = j.cooling.Close() // it is synced, so closing can lose nothing
		j.cooling = nil
	}
}

// tend syncs a lazy journal, and vouches for the last batch of an idle one.
func (j *Journal) tend() {
	ticker := time.NewTicker(j.options.Interval)
	defer ticker.Stop()
	var lastSeen Tip
	for {
		select {
		case <-j.stop:
			return
		case <-j.syncSoon:
			_ = j.Sync() // a failure shows through Failed
		case <-ticker.C:
			_ = j.Sync()
			j.appendMu.Lock()
			if j.tip == lastSeen {
				j.vouch()
			}
			lastSeen = j.tip
			j.appendMu.Unlock()
		}
	}
}

// vouch adds an empty batch, so that damage to the one before cannot pass as a torn tail.
func (j *Journal) vouch() {
	if j.unvouched && !j.options.Copy && j.Sync() == nil {
		_, _ = j.write(&Draft{}, false) // on a full disk it waits for the next call
	}
}

// Close syncs and closes the journal. Readers must be closed by their owners.
func (j *Journal) Close() error {
	close(j.stop)
	j.tending.Wait()
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	j.vouch()
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.dropCooling()
	err := j.Err()
	if err == nil {
		err = j.trimAndSync()
	}
	return errors.Join(err, j.file.Close())
}
