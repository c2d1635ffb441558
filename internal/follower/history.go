package follower

import (
	"context"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
)

// history reads the upstream's journal for subscribers that have fallen behind the copy.
type history struct {
	ctx      context.Context
	follower *Follower
	copy     *Copy
}

// Oldest is never asked for real: a stream from the oldest message is passed upstream whole.
func (history) Oldest() uint64 { return 1 }

func (h history) ReadFrom(sequence uint64) (relay.Cursor, error) {
	conn, err := h.follower.Dial(h.ctx, h.follower.Hello)
	if err != nil {
		return nil, err
	}
	c := &cursor{conn: conn, frames: conn.Frames(), stop: context.AfterFunc(h.ctx, func() { conn.Close() })}
	request := everything()
	request.From = sequence
	// The upstream refuses if its order is no longer the one that the copy has.
	request.Seen, _ = h.copy.Relay.Head()
	c.outdated = request.Seen.Epoch != conn.Epoch
	if err := conn.Send(request.Append(nil)); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

type cursor struct {
	conn   *dial.Conn
	frames *wire.FrameReader
	stop   func() bool
	// outdated says that the upstream has begun an epoch that the copy does not know.
	outdated bool
}

func (c *cursor) Next() ([]byte, error) {
	kind, body, err := c.frames.Next()
	switch {
	case err != nil:
		return nil, err
	case kind == wire.KindLive:
		_, whole, unfinished, err := readLive(body)
		return whole[:len(whole)+len(unfinished)], err
	case kind == wire.KindError:
		err := wire.ReadError(body)
		if c.outdated && problem.Has(err, problem.PositionLost) { // it may be only the copy's position, and not the subscriber's
			return nil, problem.New(problem.Unavailable, "the relay is catching up with its upstream").Fix("try again")
		}
		c.conn.Blame(err)
		return nil, err
	case kind == wire.KindEnd:
		return nil, problem.New(problem.Unavailable, "the upstream is behind its relay").Fix("try again")
	}
	return nil, nil
}

func (c *cursor) Close() {
	c.stop()
	c.conn.Close()
}
