package transport

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/groups"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/view"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// A member of a group speaks every second while it works, so one that is silent for this long has died.
const memberSilence = 10 * time.Second

// mostFilters bounds those of all subscriptions together, since the two limits on each would allow gigabytes.
const mostFilters = 1 << 20

// Stream is a subscriber's frames. One goroutine calls Next and Close.
type Stream = view.Stream

// counted is a stream that ends with its key, and gives its place back when it is closed.
type counted struct {
	view.Stream
	server  *Server
	grant   context.Context
	filters int
}

// Next looks at the key after reading, so nothing that follows its revocation in the order gets out.
func (c counted) Next(ctx context.Context) ([]byte, error) {
	frames, err := c.Stream.Next(ctx)
	if err == nil && c.grant.Err() != nil {
		return nil, context.Cause(c.grant)
	}
	return frames, err
}

func (c counted) Close() {
	c.Stream.Close()
	_ = c.server.countSubscription(-1, -c.filters)
}

func (s *Server) countSubscription(change, filters int) (refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.subscriptions+change > s.MaxSubscriptions:
		return problem.New(problem.LimitReached, "the server has %d subscriptions", s.MaxSubscriptions).
			Fix("give one subscription several filters, add a relay, or raise bus.max-subscriptions")
	case s.filters+filters > mostFilters:
		return problem.New(problem.LimitReached, "the server's subscriptions would have over %d filters in all", mostFilters).Fix("use wider filters, or add a relay")
	}
	s.subscriptions, s.filters = s.subscriptions+change, s.filters+filters
	return nil
}

// Subscribe opens a stream of what the request selects and the caller may read.
// The caller of a request with a Group must speak the protocol.
func (s *Server) Subscribe(ctx context.Context, caller Caller, request *wire.Subscribe) (_ Stream, err error) {
	allowed := *request
	if request.Group == "" {
		if allowed.Filters, err = caller.narrow(request); err != nil {
			return nil, err
		}
	}
	filters := len(allowed.Filters)
	if err := s.countSubscription(1, filters); err != nil {
		return nil, err
	}
	stream, err := s.openStream(ctx, caller, allowed)
	if err != nil {
		_ = s.countSubscription(-1, -filters)
		return nil, err
	}
	return counted{stream, s, caller.Grant.Context(), filters}, nil
}

func (s *Server) openStream(ctx context.Context, caller Caller, request wire.Subscribe) (stream Stream, err error) {
	name := caller.Application + " at " + caller.Address
	if request.Group != "" {
		texts := make([]string, len(request.Filters))
		for i, filter := range request.Filters {
			texts[i] = filter.String()
		}
		if err := errors.Join(caller.needs(access.Operator, "join a group"), caller.mayReadWhole(texts)); err != nil {
			return nil, problem.From(err, problem.Forbidden)
		}
		return s.groups.Join(name, &request)
	}
	if request.Conflate && !request.Follow {
		return nil, problem.New(problem.Usage, "only a stream that follows can be conflated").Fix("take a snapshot")
	}
	var where *expr.Program
	if request.Where != "" {
		if where, err = view.Compile(request.Where); err != nil {
			return nil, err
		}
	}
	if request.AsOf {
		stream, err = s.openPast(ctx, &request)
	} else {
		stream, err = s.relay.Subscribe(ctx, name, &request)
	}
	if err != nil {
		return nil, err
	}
	if where != nil {
		stream = view.Where(stream, where, s.names, request.Snapshot)
	}
	if request.Conflate {
		stream = view.Conflate(stream)
	}
	return stream, nil
}

func (s *Server) openPast(ctx context.Context, request *wire.Subscribe) (Stream, error) {
	if !request.Snapshot || request.Follow || request.Everything || s.CacheAsOf == nil {
		return nil, problem.New(problem.Usage, "only a snapshot can be as of the past").Fix("take one, and then subscribe after its position")
	}
	if err := s.relay.Reach(ctx, request.Seen); err != nil {
		return nil, err
	}
	values, err := s.CacheAsOf(ctx, request.Filters, request.To)
	if err != nil {
		return nil, err
	}
	return s.relay.Present(request.Filters, values), nil
}

// narrow cuts a request's filters down to what the caller may read, which always includes its own positions.
func (c Caller) narrow(request *wire.Subscribe) ([]message.Filter, error) {
	if request.Everything {
		if err := c.needs(access.Admin, "feed a relay"); err != nil {
			return nil, err
		}
		if !c.Grant.ReadsAll() {
			return nil, problem.New(problem.Forbidden, "a key with subscribe filters may not feed a relay").Fix("use an ADMIN key with none")
		}
		return request.Filters, nil
	}
	var own []message.Filter
	others := slices.DeleteFunc(slices.Clone(request.Filters), func(f message.Filter) bool {
		fixed := f.Fixed()
		isOwn := fixed.Type == wire.SystemTypes[wire.TypePosition] && fixed.Source == c.Application
		if isOwn {
			own = append(own, f)
		}
		return isOwn
	})
	if len(others) == 0 {
		return own, nil
	}
	narrowed, err := c.Grant.Narrow(others)
	return append(narrowed, own...), err
}

func (c *connection) stream(body []byte) error {
	request, err := wire.ReadSubscribe(body)
	if err != nil {
		return err
	}
	if c.upstream != nil && (request.Group != "" || request.AsOf || !request.Snapshot && (!request.Follow || request.From == 0)) {
		return c.splice(wire.KindSubscribe, body) // groups and the journal are upstream
	}
	stopBeating := func() {}
	if request.AsOf {
		stopBeating = c.beat()
	}
	stream, err := c.Subscribe(c.ctx, c.caller, request)
	stopBeating()
	if c.upstream != nil && (problem.Has(err, problem.PositionLost) || problem.Has(err, problem.NotFound)) {
		return c.splice(wire.KindSubscribe, body) // this relay may only be behind
	} else if err != nil {
		return err
	}
	defer stream.Close()
	c.releaseLargeFrame() // the stream may last for ever
	member, _ := stream.(counted).Stream.(*groups.Member)
	var handled chan struct{}
	if request.Follow {
		handled = make(chan struct{}, 1)
		listening := make(chan struct{})
		c.helpers.Go(func() {
			defer close(listening)
			c.listen(member, handled)
		})
		if member != nil {
			// Its last acknowledgement may still be on its way in.
			defer func() {
				_ = c.socket.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
				<-listening
			}()
		}
	}
	outlet := c.openOutlet(stream)
	for deadlineSet := false; ; {
		wasInSnapshot := stream.InSnapshot()
		frames, err := stream.Next(c.ctx)
		if err := outlet.drain(); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if holding := stream.InSnapshot() || member != nil; holding || deadlineSet {
			var deadline time.Time
			if deadlineSet = holding; holding {
				deadline = time.Now().Add(stallLimit)
			}
			_ = c.socket.SetWriteDeadline(deadline) // it fails only on a closed socket
		}
		if names := c.appendNewNames(nil); names != nil {
			if _, err := c.socket.Write(names); err != nil {
				return err
			}
		}
		// Socket buffers would otherwise hold a long queue of stale values, or of work that another member could do.
		wait := request.Conflate && !wasInSnapshot || member != nil && member.Busy()
		if wait {
			frames = wire.AppendFrame(frames, wire.KindWait)
		}
		if _, err := c.socket.Write(frames); err != nil {
			return err
		}
		if wait {
			select {
			case <-handled:
			case <-c.ctx.Done():
				return c.ctx.Err()
			}
		}
	}
}

// listen reads what a client says while it follows a stream, and ends the connection once it has gone.
func (c *connection) listen(member *groups.Member, handled chan<- struct{}) {
	c.frames.MaxBody, c.frames.Admit = 1<<10, nil
	var silence *time.Timer
	if member != nil {
		silence = time.AfterFunc(memberSilence, c.cancel)
		defer silence.Stop()
	}
	for {
		kind, body, err := c.frames.Next()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return // the stream has ended, and may yet say why
		} else if err != nil || kind != wire.KindHandled {
			c.cancel()
			return
		}
		f := wire.ReadFields(body)
		through, answer := f.Uint(), f.Bool()
		if member != nil {
			silence.Reset(memberSilence)
			member.Handled(through)
		}
		if answer {
			select {
			case handled <- struct{}{}:
			default:
			}
		}
	}
}
