package dial

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Lost explains an error of the socket.
func (c *Conn) Lost(err error) error {
	if why := c.abandoned.Load(); why != nil {
		err = *why
	}
	return problem.New(problem.Unavailable, "the connection was lost (%w)", err).In("%s", c.Address).Fix("check that the server is running")
}

// Frames returns a reader of the server's frames, which fails if the server stays silent.
func (c *Conn) Frames() *wire.FrameReader {
	// The journal may hold messages from a time when the limit was higher.
	return wire.NewFrameReader(watchful{c}, wire.MaxMessageCeiling+wire.FrameSlack)
}

// StopReading makes the reader of Frames fail, from any goroutine. Writing goes on.
func (c *Conn) StopReading() {
	c.deaf.Store(true)
	_ = c.SetReadDeadline(time.Now()) // it fails only on a closed socket
}

type watchful struct{ *Conn }

func (w watchful) Read(p []byte) (n int, err error) {
	if n, err = w.readWithin(p, w.limits.Doubt); err == nil {
		return n, nil
	}
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		settled := w.Doubt()
		n, err = w.readWithin(p, w.limits.Silence-w.limits.Doubt)
		if settled(); err == nil {
			return n, nil
		} else if errors.Is(err, os.ErrDeadlineExceeded) && !w.deaf.Load() {
			w.abandon(err)
		}
	}
	return n, w.Lost(err)
}

func (w watchful) readWithin(p []byte, limit time.Duration) (int, error) {
	if err := w.SetReadDeadline(time.Now().Add(limit)); w.deaf.Load() {
		return 0, net.ErrClosed
	} else if err != nil {
		return 0, err
	}
	return w.Conn.Read(p)
}

// Send writes a request. It gives up on a server that takes none of it, as the reader of Frames does on one that says nothing.
func (c *Conn) Send(frames []byte) error {
	// The first fits in any socket's buffer, so it is the wait for the answer that finds the server mute.
	const neverBlocks, piece = 4 << 10, 64 << 10
	write := c.Write
	if len(frames) > neverBlocks {
		write = c.writeWatched
	}
	for some := range slices.Chunk(frames, piece) {
		if _, err := write(some); err != nil {
			return c.Lost(err)
		}
	}
	return nil
}

// writeWatched sets no deadline, since TLS cannot go on after one has passed.
func (c *Conn) writeWatched(p []byte) (int, error) {
	written := make(chan struct{})
	defer close(written)
	defer time.AfterFunc(c.limits.Doubt, func() {
		defer c.Doubt()()
		select {
		case <-written:
		case <-time.After(c.limits.Silence - c.limits.Doubt):
			c.abandon(fmt.Errorf("the server took nothing for %s", c.limits.Silence))
		}
	}).Stop()
	return c.Write(p)
}
