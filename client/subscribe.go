package client

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// SubscribeOptions say what a subscription gets. Unless one of From, After
// and LiveOnly is set, it starts with a snapshot.
type SubscribeOptions struct {
	_ [0]func()

	// Filters select the topics, as [message.ParseFilter] reads them. None
	// means "*". A message that several select arrives once.
	Filters []string
	// From is the first sequence number wanted.
	From uint64
	// After is the last position that was handled.
	After Position
	// LiveOnly starts with the next message to be published.
	LiveOnly bool
}

// Handlers receive a subscription's events, one at a time and in order. A nil
// one is passed over. An error from one ends [Subscription.Run].
type Handlers struct {
	_ [0]func()

	// Message gets each value. It may keep it; see [message.Message.Clone].
	Message func(message.Message) error
	// Void gets each message that takes its topic out of the cache.
	Void func(message.Message) error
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
	life     context.Context
	end      context.CancelCauseFunc
	started  atomic.Bool
}

// Subscribe returns once the server has fixed where the stream starts, so
// that anything published afterwards is in it. Call Run or Close on the result.
func (c *Client) Subscribe(ctx context.Context, options SubscribeOptions) (*Subscription, error) {
	request, err := options.request()
	if err != nil {
		return nil, public(err)
	}
	s := &Subscription{stream: stream{client: c, request: request, position: options.After}}
	err = c.persist(ctx, func(l *link, _ func()) (err error) {
		if request.Snapshot {
			request.Seen = c.ownWrites(l)
			s.snapshot, err = readSnapshot(l, &request)
		} else {
			err = s.start(l)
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
	context.AfterFunc(s.life, s.link.close)
	return s, nil
}

func (o *SubscribeOptions) request() (wire.Subscribe, error) {
	filters, err := parseFilters(o.Filters)
	request := wire.Subscribe{Filters: filters, From: o.From, Follow: true}
	starts := 0
	for _, set := range []bool{o.From != 0, o.After != Position{}, o.LiveOnly} {
		if set {
			starts++
		}
	}
	if starts > 1 {
		return request, problem.New(problem.Usage, "the subscription has more than one start").Fix("set only one of From, After and LiveOnly")
	}
	if request.Snapshot = starts == 0; o.LiveOnly {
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
	if err == nil {
		err = s.deliver(s.life, s.link, &handlers)
	}
	if passing(err) {
		s.link.close()
		err = s.client.persist(s.life, func(l *link, healthy func()) error {
			if err := s.start(l); err != nil {
				return err
			}
			healthy()
			return s.deliver(s.life, l, &handlers)
		})
	}
	return public(err)
}

func (s *Subscription) deliverSnapshot(h *Handlers) error {
	snapshot := s.snapshot
	if s.snapshot = nil; snapshot == nil {
		return nil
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
// zero until the snapshot has ended. Call it from a handler, or while Run is not running.
func (s *Subscription) Position() Position { return s.position }

// Close ends the subscription. Any goroutine may call it, at any time.
func (s *Subscription) Close() { s.end(errClosed) }

// stream follows KindLive frames, and can go on from where it was on another connection.
type stream struct {
	client   *Client
	request  wire.Subscribe
	position Position
	first    []byte // the body of the frame that start read
}

// start asks for the rest of the stream, and waits for the server to accept.
func (s *stream) start(l *link) (err error) {
	request := s.request
	request.Snapshot, request.Seen = false, s.client.ownWrites(l)
	if s.position != (Position{}) {
		// A log that starts past the end is first told of a position before its start.
		if next := s.position.SequenceNumber + 1; request.From == wire.FromNow || next > request.From {
			request.From = next
		}
		request.Seen = s.position.wire()
	}
	if err := l.write(request.Append(nil)); err != nil {
		return err
	}
	s.first, err = l.await(wire.KindLive)
	return err
}

// deliver hands on the stream until it ends.
func (s *stream) deliver(ctx context.Context, l *link, h *Handlers) (err error) {
	var decoder wire.Decoder
	kind, body := wire.KindHeartbeat, s.first
	if s.first != nil {
		kind, s.first = wire.KindLive, nil
	}
	for ; err == nil && kind != wire.KindEnd; kind, body, err = l.read() {
		if kind == wire.KindLive {
			decoder.Names = l.names
			if err := s.deliverFrame(ctx, l, body, &decoder, h); err != nil {
				return err
			}
		}
		if h.Idle != nil && !l.frames.Ready() {
			if err := h.Idle(s.position); err != nil {
				return handlerError{err}
			}
		}
	}
	return err
}

func (s *stream) deliverFrame(ctx context.Context, l *link, body []byte, decoder *wire.Decoder, h *Handlers) error {
	relayNanoTime, through, records, err := wire.ReadLive(body)
	if err != nil {
		return err
	}
	for len(records) > 0 {
		var r wire.Record
		if r, records, err = wire.Cut(records); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.position = Position{l.bus, l.epoch, r.Sequence()}
		handler := h.Message
		if r.Voided() {
			handler = h.Void
		} else if r.Type() == wire.TypeEviction {
			if h.Evict != nil {
				err = h.Evict(r.EvictsThrough())
			}
			if !s.selects(r.Topic(l.names.Type(r.Type()))) {
				handler = nil
			}
		}
		if handler != nil && err == nil {
			err = handler(decoder.Decode(r, message.Live, relayNanoTime))
		}
		if err != nil {
			s.position.SequenceNumber--
			return handlerError{err}
		}
	}
	s.position = Position{l.bus, l.epoch, through}
	return nil
}

func (s *stream) selects(topic message.Topic) bool {
	return slices.ContainsFunc(s.request.Filters, func(f message.Filter) bool { return f.Matches(topic) })
}

func blame(err error) error {
	if err == nil {
		return nil
	}
	return handlerError{err}
}
