package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

// connection is one client's socket. Its fields belong to the goroutine in serve.
type connection struct {
	*Server
	ctx        context.Context
	cancel     context.CancelFunc
	caller     Caller
	key        string
	greeted    wire.Position
	socket     net.Conn
	frames     *wire.FrameReader
	out        outbox
	namesSent  int
	largeFrame int64 // the room held for the frame in hand
	helpers    sync.WaitGroup

	proposal    *sequencer.Proposal // nil unless it is a publisher's
	isPublisher atomic.Bool
	stopping    atomic.Bool

	// On a relay process: the client's own connection upstream, once it needs one.
	above     *dial.Conn
	fromAbove *wire.FrameReader
}

func (c *connection) serve() {
	context.AfterFunc(c.ctx, func() { c.socket.Close() })
	defer context.AfterFunc(c.caller.Grant.Context(), c.cancel)() // the client learns why when it connects again
	defer c.helpers.Wait()
	defer c.cancel()
	defer c.detach(false)
	var err error
	for err == nil && !c.stopping.Load() {
		var kind wire.Kind
		var body []byte
		if kind, body, err = c.frames.Next(); err == nil {
			err = c.handle(kind, body)
		}
		c.releaseLargeFrame()
	}
	if c.stopping.Load() {
		_, _ = c.bus.Sequencer.LastNumber(0) // it returns once all that was proposed has been answered
		if err = errShuttingDown; c.Current != nil {
			err = cmp.Or(c.Current(), err)
		}
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		if p = brief(p); p.Code == problem.Protocol || p.Code == problem.TooLarge || p.Code == problem.Corrupt {
			c.Logger.Warn("closing a connection", "application", c.caller.Application, "address", c.caller.Address, "cause", p)
		}
		c.sayLastWords(p)
	}
}

// brief cuts the middle out of a problem that repeats much of a request, since it is logged and shown.
func brief(p *problem.Problem) *problem.Problem {
	const eachEnd = 2 << 10
	cut := func(text string) string {
		if len(text) <= 2*eachEnd {
			return text
		}
		return strings.ToValidUTF8(text[:eachEnd]+"…"+text[len(text)-eachEnd:], "")
	}
	if p == nil {
		return nil
	}
	short := *p
	short.At, short.Cause = cut(p.At), cut(p.Cause)
	return &short
}

// stopReading has a publisher's connection answer what it has taken, and end.
func (c *connection) stopReading() {
	c.stopping.Store(true)
	_ = c.socket.SetReadDeadline(time.Now()) // it fails only on a closed socket
}

// sayLastWords sends an error, then reads on for a moment: closing a socket
// with input unread resets it, and the client might never see why.
func (c *connection) sayLastWords(p *problem.Problem) {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	if c.out.send(wire.AppendError(nil, p)) != nil {
		return
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *connection) handle(kind wire.Kind, body []byte) error {
	if c.proposal == nil && c.Current != nil {
		if err := c.Current(); err != nil {
			return err
		}
	}
	switch {
	case c.caller.Grant.Context().Err() != nil:
		return context.Cause(c.caller.Grant.Context())
	case c.proposal != nil:
		switch kind {
		case wire.KindPublish:
			return c.publish(body)
		case wire.KindRegister:
			return c.register(body)
		case wire.KindClose:
			c.detach(true)
			return io.EOF
		}
	case kind == wire.KindSubscribe:
		return c.stream(body)
	case c.upstream != nil && !asksHead(kind, body):
		switch kind {
		case wire.KindOpen:
			return c.splice(kind, body)
		case wire.KindAskLast, wire.KindCall:
			return c.ask(kind, body)
		}
	case kind == wire.KindOpen:
		return c.open(body)
	case kind == wire.KindAskLast:
		return c.tellLast()
	case kind == wire.KindCall:
		return c.call(body)
	}
	return problem.New(problem.Protocol, "a frame of kind %d is unknown or out of place", kind).
		Fix("use an Ordo client no newer than the server, or follow docs/formats.md")
}

func (c *connection) admitLargeFrame(size int) error {
	if err := c.largeFrames.Acquire(c.ctx, int64(size)); err != nil {
		return err
	}
	c.largeFrame = int64(size)
	const slowestBytesPerSecond = 1 << 20
	return c.socket.SetReadDeadline(time.Now().Add(stallLimit + time.Duration(size/slowestBytesPerSecond)*time.Second))
}

func (c *connection) releaseLargeFrame() {
	if c.largeFrame > 0 {
		c.largeFrames.Release(c.largeFrame)
		c.largeFrame = 0
		_ = c.socket.SetReadDeadline(time.Time{}) // it fails only on a closed socket
	}
}

// appendNewNames appends frames with the names that the client has not been told.
func (c *connection) appendNewNames(dst []byte) []byte {
	const namesPerFrame = 1024
	for names := c.names.Since(c.namesSent); len(names) > 0; {
		n := min(len(names), namesPerFrame)
		dst, names, c.namesSent = wire.AppendNames(dst, names[:n]), names[n:], c.namesSent+n
	}
	return dst
}

func (c *connection) tellLast() (err error) {
	var last uint64
	if id, found := c.names.ApplicationID(c.caller.Application); found {
		if last, err = c.bus.Sequencer.LastNumber(id); err != nil {
			return err
		}
	}
	return c.out.send(wire.AppendFrame(nil, wire.KindLast, last))
}
