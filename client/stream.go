package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// stream follows KindLive frames, and can go on from where it was on another connection.
type stream struct {
	client   *Client
	request  wire.Subscribe
	position Position
	first    []byte // the body of the frame that start read

	// inView is the topics that a Where has let through, each with its sequence
	// number if an eviction could take it. A server that has just been resumed
	// does not know them. It is nil if the stream began with no snapshot.
	inView map[string]uint64
	// handled is how far a group's member has come on its present connection.
	handled atomic.Uint64
	// telling keeps acknowledgements in order. A late one would be taken to cover
	// the next portion, which may start further back.
	telling sync.Mutex
	// cutOff is why a member's acknowledgements no longer get through. Its topics may be another's by now.
	cutOff atomic.Pointer[error]
	// stalls counts the frames in a row that brought the stream no further.
	stalls int
}

// start asks for the rest of the stream, and waits for the server to accept.
func (s *stream) start(l *link) (err error) {
	request := s.request
	request.Snapshot = false
	if s.position != (Position{}) && request.Group == "" {
		// A log that starts past the end is first told of a position before its start.
		if next := s.position.SequenceNumber + 1; request.From == wire.FromNow || next > request.From {
			request.From = next
		}
		request.Seen = s.position.wire()
	} else {
		request.Seen = s.client.ownWrites(l)
	}
	if err := l.write(request.Append(nil)); err != nil {
		return err
	}
	s.first, err = l.await(wire.KindLive)
	return err
}

// standBeforeFirst gives a stream that has just started its position, before any of it is delivered.
func (s *stream) standBeforeFirst(l *link) error {
	_, before, records, err := wire.ReadLive(s.first)
	if err == nil && len(records) > 0 {
		var r wire.Record
		if r, _, err = wire.Cut(records); err == nil {
			before = r.Sequence() - 1
		}
	}
	if err == nil {
		s.position = positionAt(l.bus, l.epoch, before)
	}
	return err
}

// deliver hands on the stream until it ends.
func (s *stream) deliver(ctx context.Context, l *link, h *Handlers) (err error) {
	if s.request.Group != "" {
		defer s.acknowledge(l)()
	}
	s.stalls = 0
	defer l.trust()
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
		if kind == wire.KindWait {
			if err := s.tell(l, true); err != nil {
				return err
			}
		}
	}
	return err
}

const acknowledgeEvery = 250 * time.Millisecond

// tell says how far the stream is handled. An answer to KindWait also asks for more.
func (s *stream) tell(l *link, answer bool) error {
	s.telling.Lock()
	defer s.telling.Unlock()
	through, asks := s.handled.Load(), uint64(0)
	if answer {
		s.handled.Store(0)
		asks = 1
	}
	_ = l.socket.SetWriteDeadline(time.Now().Add(10 * acknowledgeEvery)) // it fails only on a closed socket
	return l.write(wire.AppendFrame(nil, wire.KindHandled, through, asks))
}

// acknowledge tells a group how far its member has come, and that it is alive, until stop is called.
func (s *stream) acknowledge(l *link) (stop func()) {
	s.handled.Store(0)
	s.cutOff.Store(nil)
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		ticker := time.NewTicker(acknowledgeEvery)
		defer ticker.Stop()
		for stopped := false; !stopped; {
			select {
			case <-ticker.C:
			case <-done:
				stopped = true
			}
			if err := s.tell(l, false); err != nil {
				s.cutOff.Store(&err)
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}

func (s *stream) deliverFrame(ctx context.Context, l *link, body []byte, decoder *wire.Decoder, h *Handlers) error {
	relayNanoTime, through, records, err := wire.ReadLive(body)
	if err != nil {
		return err
	}
	if len(records) > 0 || through != s.position.SequenceNumber {
		s.stalls = 0
		l.trust()
	} else if s.stalls++; s.stalls > 1 { // the first may only be the answer to the request
		l.doubt() // a relay that is cut off sends the same as one whose bus is quiet
	}
	var m message.Message
	for member := s.request.Group != ""; len(records) > 0; {
		var r wire.Record
		if r, records, err = wire.Cut(records); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if member && s.cutOff.Load() != nil {
			return *s.cutOff.Load()
		}
		s.position = positionAt(l.bus, l.epoch, r.Sequence())
		handler := h.Message
		if r.Voided() || s.inView != nil || r.Type() == wire.TypeEviction {
			handler, err = s.handlerFor(r, l, h)
		}
		if handler != nil && err == nil {
			decoder.DecodeInto(&m, r, message.Live, relayNanoTime)
			err = handler(m)
		}
		if err != nil {
			s.position.SequenceNumber--
			return handlerError{err}
		}
		if member {
			s.handled.Store(r.Sequence())
		}
	}
	s.position = positionAt(l.bus, l.epoch, through)
	return nil
}

// handlerFor deals with all but the usual case of a value on a plain stream.
func (s *stream) handlerFor(r wire.Record, l *link, h *Handlers) (handler func(message.Message) error, err error) {
	switch {
	case r.Type() == wire.TypeEviction:
		through, topic := r.EvictsThrough(), r.Topic(l.names.Type(r.Type()))
		maps.DeleteFunc(s.inView, func(_ string, evictable uint64) bool { return evictable != 0 && evictable <= through })
		if h.Evict != nil {
			err = h.Evict(through)
		}
		if slices.ContainsFunc(s.request.Filters, func(f message.Filter) bool { return f.Matches(topic) }) {
			handler = h.Message
		}
		return handler, err
	case !r.Voided():
		s.enterView(r)
		return h.Message, nil
	}
	if _, wasIn := s.inView[string(r.Key())]; s.inView != nil && !wasIn {
		return nil, nil
	}
	if delete(s.inView, string(r.Key())); r.Left() && h.Leave != nil {
		return h.Leave, nil
	}
	return h.Void, nil
}

func (s *stream) enterView(r wire.Record) {
	switch r.CacheMode() {
	case message.Cache:
		s.inView[string(r.Key())] = r.Sequence()
	case message.CacheForever:
		s.inView[string(r.Key())] = 0
	}
}
