package relay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	// Heartbeat is how often a quiet subscription is told how far the stream has come.
	Heartbeat = time.Second
	// One call of Next returns about this much of a snapshot or a replay, and
	// searches at most this much history for it.
	stepBytes, stepSearchBytes = 256 << 10, 16 << 20
	longStrideBytes            = 4 * stepBytes
	// positionWait is how long a relay may take to reach a position that a client has seen.
	positionWait = 5 * time.Second
)

// Subscription is one reader's stream of frames. One goroutine calls Next and Close.
type Subscription struct {
	relay      *Relay
	name       string
	filters    []message.Filter
	everything bool
	follow     bool
	inbox      inbox

	own              router // these filters alone, for snapshots and replays
	snapshot         *cache.Snapshot
	position         atomic.Uint64 // all up to here has been handed over
	handled          atomic.Uint64 // and the reader has come back for more since
	caughtUp         bool          // it came back and found nothing; guarded by the relay's lock
	replayTo         uint64        // the inbox starts after this; what lies before comes from history
	cursor           Cursor
	unread           []byte    // of the cursor's last run
	out              []byte    // frames made from a snapshot or history
	delivery         *delivery // frames made from the inbox
	large, nextLarge *[]byte   // the shared frame that Next returned last, and one that it returns next
	started          bool
	ended            bool
	ticker           *time.Ticker
	stride           int // how much of a backlog one Next takes
	pace             pace

	// awake is held for the goroutine that calls Next, except while it sleeps beside an outlet.
	awake       sync.Mutex
	outlet      Outlet
	outletStuck bool
}

// Subscribe opens a stream. The name is for people who read the status.
func (r *Relay) Subscribe(ctx context.Context, name string, request *wire.Subscribe) (*Subscription, error) {
	if err := r.Reach(ctx, request.Seen); err != nil {
		return nil, err
	}
	s := &Subscription{relay: r, name: name, filters: distinct(request.Filters), everything: request.Everything, follow: request.Follow, stride: stepBytes, own: newRouter(r.names)}
	s.own.add(s)
	s.awake.Lock()
	oldest := r.history.Oldest()
	r.mu.Lock()
	defer r.mu.Unlock()
	s.replayTo = r.head
	switch from := cmp.Or(request.From, oldest); {
	case request.Snapshot:
		s.snapshot = r.snapshot(s)
		s.position.Store(r.head)
	case from == wire.FromNow:
		s.position.Store(r.head)
	case from > r.head+1 && s.follow:
		return nil, problem.New(problem.NotFound, "message %d does not exist yet; the latest is %d", from, r.head).
			Fix("start from %d or earlier", r.head+1)
	default:
		s.position.Store(min(from-1, r.head))
	}
	s.handled.Store(s.position.Load())
	if !s.follow {
		s.replayTo = min(r.head, cmp.Or(request.To, r.head))
		return s, nil
	}
	s.inbox = inbox{joined: true, through: r.head, after: r.head, wake: make(chan struct{}, 1)}
	s.ticker = time.NewTicker(Heartbeat)
	r.router.add(s)
	r.subscriptions[s] = struct{}{}
	return s, nil
}

// Present returns a stream of what the filters select among some values, which it takes over.
func (r *Relay) Present(filters []message.Filter, values *cache.Snapshot) *Subscription {
	s := &Subscription{relay: r, filters: distinct(filters), own: newRouter(r.names), snapshot: values, replayTo: values.Sequence()}
	s.own.add(s)
	s.position.Store(s.replayTo)
	return s
}

// Reach waits until the relay holds a position that a client has seen.
func (r *Relay) Reach(ctx context.Context, seen wire.Position) error {
	if seen == (wire.Position{}) {
		return nil
	}
	r.mu.Lock()
	err, head := r.checkPosition(seen), r.head
	r.mu.Unlock()
	if err != nil || head >= seen.Sequence {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, positionWait,
		problem.New(problem.Unavailable, "this server has not reached message %d", seen.Sequence).Fix("try again"))
	defer cancel()
	return r.WaitFor(ctx, seen.Sequence)
}

// snapshot returns at least the values that a subscription selects. It needs the lock.
func (r *Relay) snapshot(s *Subscription) *cache.Snapshot {
	var keys [][]byte
	for _, filter := range s.filters {
		fixed := filter.Fixed()
		if s.everything || fixed.Type == "" || fixed.Source == "" || fixed.Group == "" || fixed.ID == "" {
			return r.cache.Snapshot(r.head)
		}
		if id, found := r.names.TypeID(fixed.Type); found {
			keys = append(keys, wire.AppendKey(nil, id, &fixed))
		}
	}
	return r.cache.Pick(r.head, keys)
}

// TakeLongStrides has Next return more of a backlog at once, for a reader that pays to come back.
func (s *Subscription) TakeLongStrides() { s.stride = longStrideBytes }

// InSnapshot reports whether the subscription still holds part of the cache.
func (s *Subscription) InSnapshot() bool { return s.snapshot != nil }

// Next returns one or more whole frames, which must not be changed, and are valid until the next
// call or Close. The first call does not wait. After the frame of KindEnd it returns io.EOF.
func (s *Subscription) Next(ctx context.Context) ([]byte, error) {
	s.handled.Store(s.position.Load())
	s.releaseDelivery()
	if cap(s.out) > 4*stepBytes {
		s.out = nil
	}
	if s.large, s.nextLarge = s.nextLarge, nil; s.large != nil {
		return *s.large, nil
	}
	if s.snapshot != nil {
		s.started = true
		return s.nextCached(), nil
	}
	for ctx.Err() == nil {
		switch position := s.position.Load(); {
		case position < s.replayTo:
			s.started = true
			return s.nextReplayed()
		case !s.started:
			s.started = true
			return s.progress(position), nil
		case s.ended:
			return nil, io.EOF
		case !s.follow:
			s.ended = true
			return wire.AppendFrame(s.out[:0], wire.KindEnd), nil
		}
		if frames := s.nextLive(ctx); frames != nil {
			return frames, nil
		}
	}
	return nil, context.Cause(ctx)
}

func (s *Subscription) selects(r wire.Record) bool { return len(s.own.match(r)) > 0 }

func (s *Subscription) progress(through uint64) []byte {
	frames := liveFrames{data: s.out[:0]}
	frames.mark(through)
	s.out = frames.data
	return s.out
}

func (s *Subscription) nextCached() []byte {
	out, start := wire.BeginFrame(s.out[:0], wire.KindCached)
	for len(out) < stepBytes && s.nextLarge == nil {
		r, relayNanoTime := s.snapshot.Next()
		if r == nil {
			s.out = wire.AppendFrame(wire.EndFrame(out, start), wire.KindSnapshotEnd, s.snapshot.Sequence())
			s.snapshot = nil
			return s.out
		}
		if len(out)-start >= frameBytes {
			out, start = wire.BeginFrame(wire.EndFrame(out, start), wire.KindCached)
		}
		switch {
		case !s.selects(r):
		case len(r) >= largeBytes:
			s.nextLarge = s.relay.frameAlone(wire.KindCached, r, relayNanoTime)
		default:
			out = wire.AppendCached(out, relayNanoTime, r)
		}
	}
	s.out = wire.EndFrame(out, start)
	return s.out
}

func (s *Subscription) nextReplayed() (_ []byte, err error) {
	position, now := s.position.Load(), time.Now().UnixNano()
	if s.cursor == nil {
		if s.cursor, err = s.relay.history.ReadFrom(position + 1); err != nil {
			return nil, err
		}
	}
	frames := liveFrames{data: s.out[:0]}
	for searched := 0; position < s.replayTo && len(frames.data) < stepBytes && searched < stepSearchBytes; {
		if len(s.unread) == 0 {
			if s.unread, err = s.cursor.Next(); errors.Is(err, io.EOF) {
				return nil, problem.New(problem.Corrupt, "the journal ends at message %d, before %d", position, s.replayTo)
			} else if err != nil {
				s.closeCursor()
				if position > s.position.Load() {
					break // the next call meets the fault again, after these are delivered
				}
				return nil, err
			}
			continue
		}
		r := wire.First(s.unread)
		wanted := r.Sequence() > position && (s.selects(r) || r.Type() == wire.TypeEviction)
		if wanted && len(r) >= largeBytes && len(frames.data) > 0 {
			break
		}
		s.unread, searched, position = s.unread[len(r):], searched+len(r), max(position, r.Sequence())
		if wanted && len(r) >= largeBytes {
			s.large = s.relay.frameAlone(wire.KindLive, r, now)
			break
		} else if wanted {
			frames.add(r, position, now)
		}
	}
	frames.mark(position)
	s.position.Store(position)
	if s.out = frames.data; position == s.replayTo {
		s.closeCursor()
	}
	if s.large != nil {
		return *s.large, nil
	}
	return s.out, nil
}

func (s *Subscription) closeCursor() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor, s.unread = nil, nil
	}
}

// describe needs the lock.
func (s *Subscription) describe() Subscriber {
	d := Subscriber{Name: s.name}
	for _, filter := range s.filters {
		d.Filters = append(d.Filters, filter.String())
	}
	d.Replaying = !s.inbox.joined || s.position.Load() < s.replayTo
	d.Backlogged = s.inbox.backlogged()
	d.Lag = s.relay.head - s.reached()
	return d
}

// reached needs the lock.
func (s *Subscription) reached() uint64 {
	if s.caughtUp && s.inbox.joined && len(s.inbox.waiting()) == 0 {
		return s.relay.head
	}
	return s.handled.Load()
}

// Reached returns how far the reader has dealt with the stream, and the
// relay's head. Any goroutine may call it.
func (s *Subscription) Reached() (reached, head uint64) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	return s.reached(), s.relay.head
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.closeCursor()
	if s.snapshot != nil {
		s.snapshot.Close()
	}
	if !s.follow {
		return
	}
	if s.ticker.Stop(); s.delivery != nil {
		s.endLoan()
	}
	r := s.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	s.dropInbox()
	r.router.remove(s)
	delete(r.subscriptions, s)
}
