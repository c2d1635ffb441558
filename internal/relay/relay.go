// Package relay serves the cache and the stream to subscribers.
//
// Its upstream hands it records that are already stored, in order. It keeps
// each for the subscribers that want it, and one that is slow holds up nobody:
// when it is too far behind it is left to read the journal, and rejoins later.
// Every subscriber sees each record that it selects once, in the bus order.
package relay

import (
	"context"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/joint"
	"github.com/ordo-bus/ordo/internal/latency"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
)

// History is where a relay reads what it no longer holds.
type History interface {
	// Oldest returns the first sequence number that can be read.
	Oldest() uint64
	// ReadFrom returns a cursor that starts at or a little before a sequence number.
	ReadFrom(sequence uint64) (Cursor, error)
}

// Cursor reads history in order.
type Cursor interface {
	// Next returns the next run of records, perhaps none, valid until the next call.
	Next() (records []byte, err error)
	Close()
}

// Relay is safe for any number of goroutines, of which one calls Apply.
type Relay struct {
	// Keys is folded from the same records as the cache.
	Keys *access.Keys
	// Latency samples how long records took to get here.
	Latency latency.Sampler

	bus     uint64
	history History
	names   *registry.Registry

	deliveries deliveries
	large      joint.Table[largeFrame, []byte]
	woken      []*Subscription // those that the Apply under way has found asleep; only it uses this

	mu            sync.Mutex
	cache         *cache.Cache
	head          uint64
	headTime      int64
	epochs        epochs
	router        router
	subscriptions map[*Subscription]struct{}
	crowd         crowd
	warmed        byte
	recent        recent
	sorter        sorter
	advanced      chan struct{} // closed by the next Apply, if anyone waits
}

// New returns a relay that has seen nothing yet. It keeps names up to date.
func New(bus uint64, history History, names *registry.Registry) *Relay {
	r := &Relay{
		Keys: access.NewKeys(), bus: bus, history: history, names: names,
		cache: cache.New(), router: newRouter(names),
		subscriptions: map[*Subscription]struct{}{},
	}
	names.SeeCache(func() (values *cache.Snapshot) {
		r.View(func(c *cache.Cache, head uint64) { values = c.Snapshot(head) })
		return values
	})
	return r
}

// Apply takes in the records up to the number through. They are the next in
// the order, or a snapshot's while the relay loads. An error means that one of
// Ordo's own messages is unreadable.
func (r *Relay) Apply(records []byte, through uint64) error {
	if err := r.apply(records, through); err != nil {
		return err
	}
	for _, s := range r.woken {
		if !s.deliverInline() {
			s.inbox.nudge()
		}
	}
	clear(r.woken)
	r.woken = r.woken[:0]
	return nil
}

func (r *Relay) apply(records []byte, through uint64) error {
	now := time.Now().UnixNano()
	r.mu.Lock()
	defer r.mu.Unlock()
	for from := 0; from < len(records); {
		to, err := r.route(records, from, now)
		if r.recent.flush(); err != nil {
			r.deal(records, now)
			return err
		}
		r.cache.Apply(records[from:to], now)
		from = to
	}
	r.deal(records, now)
	r.Latency.Offer(records, now)
	r.head = through
	r.rouse(len(records))
	if r.advanced != nil {
		close(r.advanced)
		r.advanced = nil
	}
	return nil
}

// route hands out as many records from an offset as stay in the processor's cache, and returns where they end.
func (r *Relay) route(records []byte, at int, now int64) (to int, _ error) {
	const sliceBytes = 32 << 10
	end := min(len(records), at+sliceBytes)
	r.warmed += warm(records[at:end])
	for at < end {
		record := wire.First(records[at:])
		if record.Type() == wire.TypeEviction || r.sorter.full() {
			r.deal(records, now) // an eviction goes to everyone, so it must not overtake a pile
		}
		if record.Type().System() {
			if err := r.fold(record, now); err != nil {
				return 0, err
			}
		}
		routes, size := r.router.match(record), len(record)
		if r.router.byTypeAlone() {
			size, record = cutRun(records[at:], end-at)
		}
		var kept span
		for _, route := range routes {
			if len(route.sole) > 0 {
				r.sorter.add(route, at)
			}
			if len(route.others) > 0 && kept.last == 0 {
				kept = r.keep(records[at:], size, record.Sequence(), now)
			}
			for _, s := range route.others {
				s.push(&kept)
			}
		}
		r.headTime, at = record.Time(), at+size
	}
	return at, nil
}

// cutRun returns the size of the first record and of those of its type that follow it within a limit, and the last one's fixed fields.
func cutRun(records []byte, limit int) (size int, last wire.Record) {
	last = wire.Fixed(records)
	id := last.Type()
	for size = last.Size(); size < limit; size += last.Size() {
		next := wire.Fixed(records[size:])
		if next.Type() != id || next.Size() > frameBytes {
			break
		}
		last = next
	}
	return size, last
}

// warm reads a byte of each cache line, so that the waits on memory overlap.
// Walking records by their lengths would wait for each in turn. Callers keep
// the result so that the compiler keeps the reads.
func warm(data []byte) (sum byte) {
	for i := 0; i < len(data); i += 64 {
		sum += data[i]
	}
	return sum
}

func (r *Relay) fold(record wire.Record, now int64) error {
	switch record.Type() {
	case wire.TypeEpoch:
		return r.epochs.fold(record)
	case wire.TypeKey:
		return r.Keys.Fold(record)
	case wire.TypeEviction:
		kept := r.keepOne(record, now)
		for s := range r.subscriptions {
			s.push(&kept)
		}
		return nil
	}
	return r.names.Fold(record)
}

// Head returns the position of the latest record, and that record's time.
func (r *Relay) Head() (_ wire.Position, nanoTime int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return wire.Position{Bus: r.bus, Epoch: r.epochs.current(), Sequence: r.head}, r.headTime
}

// WaitFor returns once the relay has reached a sequence number.
func (r *Relay) WaitFor(ctx context.Context, sequence uint64) error {
	for {
		r.mu.Lock()
		if r.head >= sequence {
			r.mu.Unlock()
			return nil
		}
		if r.advanced == nil {
			r.advanced = make(chan struct{})
		}
		advanced := r.advanced
		r.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// View lets look read the cache, which stands still at head meanwhile. It holds up Apply, so it must be brief.
func (r *Relay) View(look func(c *cache.Cache, head uint64)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(r.cache, r.head)
}

// Value describes a topic's cached value; its Sequence is 0 if there is none.
func (r *Relay) Value(key []byte) cache.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cache.ValueOf(r.cache.Get(key))
}

// Usage returns what the cached values take.
func (r *Relay) Usage() cache.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cache.Usage()
}

// Subscriber describes one subscription.
type Subscriber struct {
	Name    string
	Filters []string
	// Lag is how many sequence numbers it has yet to deal with.
	Lag uint64
	// Replaying is true while it reads the journal and not the live stream.
	Replaying bool
	// Backlogged is true if much is waiting for it in memory, or has been for long.
	Backlogged bool
}

// Subscribers describes the subscriptions that follow the stream.
func (r *Relay) Subscribers() []Subscriber {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Subscriber, 0, len(r.subscriptions))
	for s := range r.subscriptions {
		all = append(all, s.describe())
	}
	return all
}
