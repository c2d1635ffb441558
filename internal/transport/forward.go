package transport

import (
	"context"
	"io"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A relay process passes requests upstream on a connection of the client's
// own: with its key, name and fence. So the sequencer's server checks access
// and tells resends as if there were no relay.

// forward sends a frame upstream.
func (c *connection) forward(kind wire.Kind, body []byte) error {
	if c.above == nil {
		above, err := c.upstream(c.ctx, dial.Hello{Application: c.caller.Application, Key: c.key, Fence: c.caller.Fence})
		if err != nil {
			return c.unreached(err)
		}
		context.AfterFunc(c.ctx, func() { above.Close() })
		if above.Bus != c.greeted.Bus || above.Epoch != c.greeted.Epoch {
			return problem.New(problem.Unavailable, "this server has yet to catch up with a restart or a takeover upstream").Fix("try again")
		}
		c.above, c.fromAbove = above, above.Frames()
	}
	frame, start := wire.BeginFrame(nil, kind)
	return c.above.Send(wire.EndFrame(append(frame, body...), start))
}

// unreached explains a failure upstream to a client that knows nothing of that address.
func (c *connection) unreached(err error) error {
	p := problem.From(err, problem.Internal)
	switch {
	case p.Code != problem.Unavailable || p.At == "":
		return err
	case c.Current != nil:
		p = problem.New(p.Code, "the standby cannot reach the active node %s: %s", p.At, p.Cause).Fix("wait for a takeover, or check that node's cluster.advertise")
	default:
		p = problem.New(p.Code, "the relay cannot reach its upstream %s: %s", p.At, p.Cause).Fix("check that the upstream is running")
	}
	return p.In("%s", c.socket.LocalAddr())
}

// passDown copies frames to the client until one is of a kind that ends the request.
func (c *connection) passDown(last func(wire.Kind) bool) error {
	for frames := []byte(nil); ; {
		kind, body, err := c.fromAbove.Next()
		if err != nil {
			return err
		}
		if kind == wire.KindError {
			c.above.Blame(wire.ReadError(body))
		}
		frame, start := wire.BeginFrame(frames, kind)
		frames = wire.EndFrame(append(frame, body...), start)
		if done := last(kind); done || kind == wire.KindError || !c.fromAbove.Ready() {
			if _, err := c.socket.Write(frames); err != nil || kind == wire.KindError {
				return io.EOF
			} else if done {
				return nil
			}
			if frames = frames[:0]; cap(frames) > wire.MaxRequestBytes {
				frames = nil
			}
		}
	}
}

// ask passes up a request that has one answer.
func (c *connection) ask(kind wire.Kind, body []byte) error {
	if err := c.forward(kind, body); err != nil {
		return err
	}
	return c.passDown(func(k wire.Kind) bool { return k == wire.KindAnswer || k == wire.KindLast || k == wire.KindEnd })
}

// splice passes up a request, and then joins the two connections until either ends.
func (c *connection) splice(kind wire.Kind, body []byte) error {
	if request, err := wire.ReadSubscribe(body); kind == wire.KindSubscribe && err == nil && !request.Follow {
		return c.ask(kind, body)
	}
	if err := c.forward(kind, body); err != nil {
		return err
	}
	c.releaseLargeFrame()
	c.helpers.Go(func() {
		defer c.cancel()
		_, _ = io.Copy(c.above.Conn, c.frames.Rest())
	})
	_ = c.passDown(func(wire.Kind) bool { return false })
	return io.EOF
}
