package client

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// SubscribeOptions say what a subscription gets. Unless one of From, FromTime,
// After and LiveOnly is set, it starts with a snapshot.
type SubscribeOptions struct {
	_ [0]func()

	// Filters select the topics, as [message.ParseFilter] reads them. None
	// means "*". A message that several select arrives once.
	Filters []string
	// From is the first sequence number wanted.
	From uint64
	// FromTime starts with the first message that was sequenced at or after it. It may not be yet to come.
	FromTime time.Time
	// After is the last position that was handled.
	After Position
	// LiveOnly starts with the next message to be published.
	LiveOnly bool

	// Where is an expression, such as "payload.bid > 1.1", that the server tests
	// each value against. A topic whose new value fails it leaves the view.
	Where string
	// Conflate skips to each topic's newest message, or void, when the
	// handlers are slower than the stream. Sequence numbers still only rise.
	Conflate bool
	// Group shares the stream with all who give this name and the same filters.
	// Each topic goes to one member at a time, in order. A message counts as
	// handled when its handler returns nil; otherwise it goes to another member,
	// so after a crash some are handled twice. The server keeps the group's place.
	// A new group starts with the next message, or at From. It has no snapshot.
	Group string

	// ReuseBuffer reads into the same memory over and over, which spares the garbage
	// collector. A message is then good only until its handler returns, unless it is cloned.
	ReuseBuffer bool
}

// Handlers receive a subscription's events, one at a time and in order. A nil
// one is passed over. An error from one ends [Subscription.Run].
type Handlers struct {
	_ [0]func()

	// Message gets each value. Without ReuseBuffer it may keep it; see [message.Message.Clone].
	Message func(message.Message) error
	// Void gets each message that takes its topic out of the cache.
	Void func(message.Message) error
	// Leave gets a void with no payload for each topic that Where no longer
	// lets through. If it is nil, Void gets them.
	Leave func(message.Message) error
	// SnapshotEnd follows the last CACHED message, even if there was none.
	SnapshotEnd func(Position) error
	// Evict says that the cache has dropped every CACHE value numbered through or lower.
	Evict func(through uint64) error
	// Idle is called before waiting for more, and about once a second while
	// the filters are quiet. All up to the position has been handled, so it is
	// the moment to flush output or to save the position.
	Idle func(Position) error
}

// Subscription is a stream of messages on a connection of its own, so a slow
// one holds up nothing else. The server keeps its place however far it falls behind.
type Subscription struct {
	stream
	link     *link
	snapshot *Snapshot
	reuse    bool
	life     context.Context
	end      context.CancelCauseFunc
	started  atomic.Bool
}

// Subscribe returns once the server has fixed where the stream starts, so
// that anything published afterwards is in it. Call Run or Close on the result.
func (c *Client) Subscribe(ctx context.Context, options SubscribeOptions) (*Subscription, error) {
	request, err := options.request()
	if err == nil && !options.FromTime.IsZero() {
		request.From, err = c.locate(ctx, "From", 0, wire.Locate{Time: options.FromTime, First: true, Past: true})
	}
	if err != nil {
		return nil, public(err)
	}
	s := &Subscription{stream: stream{client: c, request: request, position: options.After}, reuse: options.ReuseBuffer}
	err = c.persist(ctx, func(l *link, _ func()) (err error) {
		if request.Snapshot {
			request.Seen = c.ownWrites(l)
			s.snapshot, err = readSnapshot(l, &request)
		} else if err = s.start(l); err == nil && s.position == (Position{}) && request.Group == "" {
			err = s.standBeforeFirst(l)
		}
		if s.link = l; err != nil {
			return err
		}
		return errKeepLink
	})
	if err != nil {
		return nil, public(err)
	}
	s.life, s.end = context.WithCancelCause(c.life)
	first := s.link
	context.AfterFunc(s.life, func() {
		if !s.started.Load() {
			first.close()
		}
	})
	return s, nil
}

func (o *SubscribeOptions) request() (wire.Subscribe, error) {
	filters, err := parseFilters(o.Filters)
	request := wire.Subscribe{Filters: filters, From: o.From, Follow: true, Where: o.Where, Conflate: o.Conflate, Group: o.Group}
	starts := 0
	for _, set := range []bool{o.From != 0, !o.FromTime.IsZero(), o.After != Position{}, o.LiveOnly} {
		if set {
			starts++
		}
	}
	if starts > 1 {
		return request, problem.New(problem.Usage, "the subscription has more than one start").Fix("set only one of From, FromTime, After and LiveOnly")
	}
	if o.Group != "" && o.After != (Position{}) {
		return request, problem.New(problem.Usage, "a group keeps its own place").Fix("leave After out")
	}
	if request.Snapshot = starts == 0 && o.Group == ""; o.LiveOnly || starts == 0 && o.Group != "" {
		request.From = wire.FromNow
	}
	return request, err
}

// Run calls the handlers, on the caller's goroutine, until ctx ends, the
// subscription is closed, a handler fails or the stream cannot go on. It
// returns why, and leaves the subscription closed.
func (s *Subscription) Run(ctx context.Context, handlers Handlers) error {
	if s.started.Swap(true) {
		return public(problem.New(problem.Usage, "the subscription has already been run").Fix("subscribe again, after its Position"))
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })()
	err := s.deliverSnapshot(&handlers)
	for down := (dial.Outage{Servers: s.client.servers}); ; {
		began := s.position
		if err == nil {
			s.link.frames.Keep(!s.reuse)
			// Only reading is cut short, since a group's member has a last acknowledgement to send.
			stop := context.AfterFunc(s.life, s.link.conn.StopReading)
			err = s.deliver(s.life, s.link, &handlers)
			stop()
		}
		if s.link.close(); s.position != began {
			down.End()
		}
		if err = down.Pause(s.life, s.link.conn, err); err == nil {
			err = s.client.persist(s.life, func(l *link, _ func()) error {
				s.link = l
				return cmp.Or(s.start(l), errKeepLink)
			})
		}
		if err != nil {
			return public(err)
		}
	}
}

func (s *Subscription) deliverSnapshot(h *Handlers) error {
	snapshot := s.snapshot
	if s.snapshot = nil; snapshot == nil {
		return nil
	}
	if s.request.Where != "" {
		s.inView = map[string]uint64{}
		for r := range snapshot.records {
			s.enterView(r)
		}
	}
	if h.Message != nil {
		for m := range snapshot.All() {
			if s.life.Err() != nil {
				return context.Cause(s.life)
			}
			if err := h.Message(m); err != nil {
				return handlerError{err}
			}
		}
	}
	if s.position = snapshot.position; h.SnapshotEnd != nil {
		return blame(h.SnapshotEnd(s.position))
	}
	return nil
}

// Position returns how far the stream has been handled. Inside a handler that
// includes the message in hand, and after one has failed it does not. It is
// zero until the snapshot, if there is one, has ended. Call it from a handler, or while Run is not running.
func (s *Subscription) Position() Position { return s.position }

// Close ends the subscription. Any goroutine may call it, at any time.
func (s *Subscription) Close() { s.end(errClosed) }

func blame(err error) error {
	if err == nil {
		return nil
	}
	return handlerError{err}
}
