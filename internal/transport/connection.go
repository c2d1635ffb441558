package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// connection is one client's socket. Its fields belong to the goroutine in serve.
type connection struct {
	*Server
	ctx         context.Context
	cancel      context.CancelFunc
	socket      net.Conn
	frames      *wire.FrameReader
	out         outbox
	application string
	namesSent   int
	largeFrame  int64 // the room held for the frame in hand
	publishing  *publishing
	helpers     sync.WaitGroup
}

func (s *Server) newConnection(socket net.Conn, source io.Reader, application string) *connection {
	c := &connection{
		Server: s, socket: socket, application: application,
		frames: wire.NewFrameReader(source, maxRequestBytes),
		out:    outbox{socket: socket, wake: make(chan struct{}, 1)},
	}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.frames.Admit = c.admitLargeFrame
	return c
}

func (c *connection) serve() {
	context.AfterFunc(c.ctx, func() { c.socket.Close() })
	defer c.helpers.Wait()
	defer c.cancel()
	defer c.detach(false)
	var err error
	for err == nil {
		var kind wire.Kind
		var body []byte
		if kind, body, err = c.frames.Next(); err == nil {
			err = c.handle(kind, body)
		}
		c.releaseLargeFrame()
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		if p.Code == problem.Protocol || p.Code == problem.TooLarge || p.Code == problem.Corrupt {
			c.logger.Warn("closing a connection", "application", c.application, "address", c.socket.RemoteAddr().String(), "cause", p)
		}
		c.sayLastWords(p)
	}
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
	if c.publishing != nil {
		switch kind {
		case wire.KindPublish:
			return c.publish(body)
		case wire.KindRegister:
			return c.register(body)
		case wire.KindClose:
			c.detach(true)
			return io.EOF
		}
	} else {
		switch kind {
		case wire.KindOpen:
			return c.open(body)
		case wire.KindSubscribe:
			return c.stream(body)
		case wire.KindAskLast:
			return c.tellLast()
		}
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
	for names := c.bus.Names.Since(c.namesSent); len(names) > 0; {
		n := min(len(names), namesPerFrame)
		dst, names, c.namesSent = wire.AppendNames(dst, names[:n]), names[n:], c.namesSent+n
	}
	return dst
}

func (c *connection) tellLast() (err error) {
	var last uint64
	if id, found := c.bus.Names.ApplicationID(c.application); found {
		if last, err = c.bus.Sequencer.LastNumber(id); err != nil {
			return err
		}
	}
	return c.out.send(wire.AppendFrame(nil, wire.KindLast, last))
}

func (c *connection) stream(body []byte) error {
	request, err := wire.ReadSubscribe(body)
	if err != nil {
		return err
	}
	c.releaseLargeFrame() // the stream may last for ever
	subscription, err := c.bus.Relay.Subscribe(c.ctx, c.application+" at "+c.socket.RemoteAddr().String(), request)
	if err != nil {
		return err
	}
	defer subscription.Close()
	if request.Follow {
		// The client sends nothing more, so a read returns only when it has gone.
		c.helpers.Go(func() {
			_, _ = io.Copy(io.Discard, c.socket)
			c.cancel()
		})
	}
	for deadlineSet := false; ; {
		frames, err := subscription.Next(c.ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if holding := subscription.InSnapshot(); holding || deadlineSet {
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
		if _, err := c.socket.Write(frames); err != nil {
			return err
		}
	}
}
