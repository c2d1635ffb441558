package bus

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
)

// Options configure a Store.
type Options struct {
	Journal       journal.Options
	CacheTTL      time.Duration
	CacheMaxBytes int64
	// Retention keeps the journal within these; zero is no limit.
	JournalMaxBytes int64
	JournalMaxAge   time.Duration
	// CheckpointBytes is the least journal written between two checkpoints.
	CheckpointBytes int64
	Now             func() time.Time
	Logger          *slog.Logger
}

// Store is a folder's journal and all that is folded from it. A standby has only this much of a Bus.
type Store struct {
	Journal *journal.Journal
	Relay   *relay.Relay
	Names   *registry.Registry

	folder        disk.Folder
	options       Options
	state         *state
	trimDue       chan struct{}
	checkpointDue chan struct{}
	sinceNudge    int64 // bytes folded since those two were nudged
	evictionDue   chan struct{}
	stop          context.CancelFunc
	chores        sync.WaitGroup

	holds        holds
	retention    retention
	counters     counters
	takes        atomic.Uint64 // rises as each begins and ends
	checkpointMu sync.Mutex
	backupMu     sync.Mutex
	// filesMu is held to remove or promote a snapshot file. It is taken before the holds' lock.
	filesMu sync.Mutex
	base    snapshot

	directory baseDirectory
}

func openStore(folder disk.Folder, options Options) (*Store, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Journal.Logger = options.Logger
	limit := cmp.Or(options.JournalMaxBytes, math.MaxInt64)
	options.CheckpointBytes = cmp.Or(options.CheckpointBytes, min(max(2*(limit/segmentsPerLimit), 4<<20), 256<<20))
	options.Journal.SegmentBytes = cmp.Or(options.Journal.SegmentBytes,
		min(max(limit/segmentsPerLimit, leastSegmentBytes), journal.DefaultSegmentBytes))
	if options.Now == nil {
		options.Now = time.Now
	}
	b := &Store{
		folder: folder, options: options, retention: retention{times: map[uint64]int64{}},
		evictionDue: make(chan struct{}, 1), trimDue: make(chan struct{}, 1), checkpointDue: make(chan struct{}, 1),
	}
	b.retention.ceiling.Store(math.MaxUint64)
	if err := b.recover(); err != nil {
		return nil, err
	}
	b.Relay, b.Names = b.state.relay, b.state.names
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	b.chores.Go(func() { repeat(ctx, b.checkpointDue, b.checkpointIfDue) })
	b.chores.Go(func() { repeat(ctx, b.trimDue, b.trimOrWarn) })
	return b, nil
}

// Now returns the time by the clock that the sequencer reads.
func (b *Store) Now() time.Time { return b.options.Now() }

func (b *Store) fold(batch journal.Batch) error {
	if err := b.state.apply(batch); err != nil {
		return err
	}
	if b.Relay.Usage().Applications() > b.options.CacheMaxBytes {
		nudge(b.evictionDue)
	}
	if b.sinceNudge += batch.Size(); b.sinceNudge >= b.options.Journal.SegmentBytes/4 {
		b.sinceNudge = 0
		nudge(b.checkpointDue)
		nudge(b.trimDue)
	}
	return nil
}

// repeat does a chore every second, and when it is nudged.
func repeat(ctx context.Context, due <-chan struct{}, chore func(context.Context)) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-due:
		}
		chore(ctx)
	}
}

func nudge(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

func (b *Store) stopChores() {
	b.stop()
	b.chores.Wait()
}

// Close closes the journal. Nothing may be appending.
func (b *Store) Close() error {
	b.stopChores()
	const worthSaving = 1 << 20
	if b.Journal.Err() == nil && b.state.unsavedBytes() >= max(worthSaving, b.Relay.Usage().Total()/8) {
		_ = b.Journal.Roll() // a start reads all of the last segment; without room for a new one it only takes longer
		b.checkpointOrWarn(context.Background())
	}
	return b.Journal.Close()
}
