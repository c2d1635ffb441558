package dial

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

var errHungUp = errors.New("the server closed it")

// Lost explains an error of the socket.
func (c *Conn) Lost(err error) error {
	if why := c.abandoned.Load(); why != nil {
		err = *why
	} else if errors.Is(err, io.EOF) {
		err = errHungUp // a reader further up would take io.EOF for the end of its data
	}
	return problem.New(problem.Unavailable, "the connection was lost (%w)", err).In("%s", c.Address).Fix("check that the server is running")
}

// Frames returns a reader of the server's frames, which fails if the server stays silent.
func (c *Conn) Frames() *wire.FrameReader {
	// The journal may hold messages from a time when the limit was higher.
	return wire.NewFrameReader(&watchful{Conn: c}, wire.MaxMessageCeiling+wire.FrameSlack)
}

// StopReading makes the reader of Frames fail, from any goroutine. Writing goes on.
func (c *Conn) StopReading() {
	c.deaf.Store(true)
	_ = c.SetReadDeadline(time.Now()) // it fails only on a closed socket
}

// ErrInterrupted is what the reader of Frames returns after Interrupt. It may read on.
var ErrInterrupted = errors.New("the read was interrupted")

// Interrupt makes the reader of Frames return once, now or when it next waits. Any goroutine may call it.
func (c *Conn) Interrupt() {
	c.interrupted.Store(true)
	_ = c.SetReadDeadline(time.Now()) // it fails only on a closed socket
}

type watchful struct {
	*Conn
	deadline time.Time // as it last set it
}

func (w *watchful) Read(p []byte) (n int, err error) {
	n, err = w.readWithin(p, w.limits.Doubt)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		settled := w.Doubt()
		n, err = w.readWithin(p, w.limits.Silence-w.limits.Doubt)
		if settled(); errors.Is(err, os.ErrDeadlineExceeded) && !w.deaf.Load() {
			w.abandon(err)
		}
	}
	if err != nil && !errors.Is(err, ErrInterrupted) {
		err = w.Lost(err)
	}
	return n, err
}

func (w *watchful) readWithin(p []byte, limit time.Duration) (int, error) {
	// A deadline that is a little late serves many reads.
	slack := limit / 64
	if left := time.Until(w.deadline); left < limit || left > limit+slack {
		w.deadline = time.Now().Add(limit + slack)
		_ = w.SetReadDeadline(w.deadline) // it fails only on a closed socket, as the read will
	}
	for {
		if w.deaf.Load() {
			return 0, net.ErrClosed
		}
		if w.interrupted.Load() {
			w.interrupted.Store(false)
			return 0, ErrInterrupted
		}
		n, err := w.Conn.Read(p)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) || time.Until(w.deadline) <= 0 {
			return n, err
		}
		_ = w.SetReadDeadline(w.deadline) // another goroutine had brought it forward
	}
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
