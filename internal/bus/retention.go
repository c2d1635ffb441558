package bus

import (
	"context"
	"errors"
	"maps"
	"math"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// Only whole segments are removed, so they are kept small beside each limit.
	segmentsPerLimit, segmentsPerAge = 16, 8
	leastSegmentBytes                = 4 << 10
	// Age moves the base at most this often in max-age, since each move may write the whole cache.
	movesPerAge = 16

	retentionRetry = 5 * time.Second
)

// retention decides when the base moves, and how far.
type retention struct {
	begun   atomic.Bool
	ceiling atomic.Uint64 // no later message may go, whatever the limits say

	mu        sync.Mutex
	times     map[uint64]int64 // the sequencer's time of the messages asked about
	lastMoved time.Time

	// These belong to the goroutine that trims.
	retryAt   time.Time
	complaint string
}

// plan says where the base is to go.
type plan struct {
	// Any checkpoint from least to most will do. Without one, the journal is replayed to replayTo.
	least, replayTo, most journal.Tip
	// Holds on messages up to this one give way to journal.max-bytes.
	forced uint64
	// The ceiling gives way up to this message.
	pressed uint64
}

// Retain lets retention begin. Nothing is trimmed until it is called.
func (b *Store) Retain() { b.RetainAfter(math.MaxUint64) }

// RetainAfter is Retain for a standby, which knows no holds and so keeps all that the active node does.
func (b *Store) RetainAfter(sequence uint64) {
	r := &b.retention
	if moved, began := r.ceiling.Swap(sequence) != sequence, !r.begun.Swap(true); moved || began {
		nudge(b.trimDue)
	}
}

func (b *Store) trimOrWarn(ctx context.Context) {
	r := &b.retention
	if !r.begun.Load() || b.options.Now().Before(r.retryAt) {
		return
	}
	err := b.Trim(ctx)
	if err == nil || ctx.Err() != nil {
		r.complaint = ""
		return
	}
	b.counters.retentionFailures.Add(1)
	if r.retryAt = b.options.Now().Add(retentionRetry); err.Error() != r.complaint {
		r.complaint = err.Error()
		b.options.Logger.Error("cannot trim the journal, which stays over its limit meanwhile", "cause", err)
	}
}

// Trim brings the journal within its limits now, as retention does by itself after Retain.
func (b *Store) Trim(ctx context.Context) error {
	r := &b.retention
	r.mu.Lock()
	defer r.mu.Unlock()
	for ctx.Err() == nil {
		// A file that cannot be removed yet, or an age that cannot be read, must not stop the rest.
		unswept := b.Journal.Sweep()
		base := b.Journal.Base()
		p, undated := b.plan()
		if p = b.lowered(p); p.least.Batch <= base.Batch {
			return errors.Join(unswept, undated)
		}
		if err := b.moveBase(ctx, p); err != nil && !errors.Is(err, errHeld) {
			return err
		}
		if base = b.Journal.Base(); base.Batch >= p.least.Batch {
			r.lastMoved = b.options.Now()
		}
		maps.DeleteFunc(r.times, func(sequence uint64, _ int64) bool { return sequence <= base.Sequence })
	}
	return ctx.Err()
}

func (b *Store) plan() (p plan, err error) {
	if b.options.JournalMaxAge > 0 {
		p.least, err = b.aged()
		p.replayTo, p.most = p.least, p.least
	}
	limit, boundaries := b.options.JournalMaxBytes, b.Journal.Boundaries()
	if limit <= 0 || boundaries[0].BytesAfter <= limit {
		return p, err
	}
	leaving := func(bytes int64) int {
		return sort.Search(len(boundaries)-1, func(i int) bool { return boundaries[i].BytesAfter <= bytes })
	}
	// Going further than need be makes moves rare, and gives a checkpoint the chance to serve.
	least, most := leaving(limit), leaving(limit/2)
	p.forced = boundaries[least].Sequence
	for held := b.holds.lowestAbove(p.forced); most > least && boundaries[most].Sequence >= held; {
		most--
	}
	p.least, p.most = later(p.least, boundaries[least].Tip), later(p.most, boundaries[most].Tip)
	p.replayTo = later(p.replayTo, boundaries[min(most, leaving(limit-limit/4))].Tip)
	return p, err
}

// lowered keeps a plan under the ceiling. On a full disk that gives way to journal.max-bytes,
// as holds do: no node can become active without room, and so raise it.
func (b *Store) lowered(p plan) plan {
	if !b.Journal.HasRoom() {
		p.pressed = p.forced
	}
	ceiling, boundaries := max(b.retention.ceiling.Load(), p.pressed), b.Journal.Boundaries()
	var highest journal.Tip
	if above := sort.Search(len(boundaries), func(i int) bool { return boundaries[i].Sequence > ceiling }); above > 0 {
		highest = boundaries[above-1].Tip
	}
	for _, tip := range []*journal.Tip{&p.least, &p.replayTo, &p.most} {
		if tip.Sequence > ceiling {
			*tip = highest
		}
	}
	return p
}

func later(a, b journal.Tip) journal.Tip {
	if a.Batch > b.Batch {
		return a
	}
	return b
}

// aged returns the last boundary before which every message is too old and none is held.
func (b *Store) aged() (_ journal.Tip, err error) {
	now, age := b.options.Now(), b.options.JournalMaxAge
	olderThan := func(sequence uint64, age time.Duration) bool {
		nanoTime, failure := b.timeOf(sequence)
		if failure != nil {
			err = failure
		}
		return failure == nil && now.Sub(time.Unix(0, nanoTime)) > age
	}
	// On a quiet bus a segment would otherwise never end.
	boundaries := b.Journal.Boundaries()
	if first := boundaries[len(boundaries)-1].Sequence + 1; first <= b.Journal.Tip().Sequence && olderThan(first, age/segmentsPerAge) {
		err, boundaries = b.Journal.Roll(), b.Journal.Boundaries()
	}
	held := b.holds.lowestAbove(0)
	due := func(i int) bool { return boundaries[i].Sequence < held && olderThan(boundaries[i].Sequence, age) }
	if len(boundaries) == 1 || now.Sub(b.retention.lastMoved) < age/movesPerAge || !due(1) {
		return journal.Tip{}, err
	}
	last := sort.Search(len(boundaries)-1, func(i int) bool { return !due(i + 1) })
	return boundaries[last].Tip, err
}

// timeOf returns when a message was sequenced; for one that has gone, a time no earlier.
func (b *Store) timeOf(sequence uint64) (int64, error) {
	if base := b.currentBase(); sequence <= base.tip.Sequence {
		return base.lastTime, nil
	}
	if nanoTime, known := b.retention.times[sequence]; known {
		return nanoTime, nil
	}
	reader, err := b.Journal.ReadFrom(sequence)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if err != nil {
			return 0, err
		}
		for r := range wire.Records(batch.Records) {
			if r.Sequence() == sequence {
				b.retention.times[sequence] = r.Time()
				return r.Time(), nil
			}
		}
	}
}
