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
		if problem.Has(err, problem.Unavailable) { // the client knows nothing of the address that failed
			p := problem.From(err, problem.Unavailable)
			return problem.New(problem.Unavailable, "the relay cannot reach its upstream %s: %s", p.At, p.Cause).
				In("%s", c.socket.LocalAddr()).Fix("check that the upstream is running")
		} else if err != nil {
			return err
		}
		context.AfterFunc(c.ctx, func() { above.Close() })
		if above.Bus != c.greeted.Bus || above.Epoch != c.greeted.Epoch {
			return problem.New(problem.Unavailable, "the relay has yet to catch up with its upstream's restart").Fix("try again")
		}
		c.above, c.fromAbove = above, above.Frames()
	}
	frame, start := wire.BeginFrame(nil, kind)
	if _, err := c.above.Write(wire.EndFrame(append(frame, body...), start)); err != nil {
		return c.above.Lost(err)
	}
	return nil
}

// passDown copies frames to the client until one is of a kind that ends the request.
func (c *connection) passDown(last func(wire.Kind) bool) error {
	for frames := []byte(nil); ; {
		kind, body, err := c.fromAbove.Next()
		if err != nil {
			return err
		}
		frame, start := wire.BeginFrame(frames, kind)
		frames = wire.EndFrame(append(frame, body...), start)
		if done := last(kind); done || kind == wire.KindError || !c.fromAbove.Ready() {
			if _, err := c.socket.Write(frames); err != nil || kind == wire.KindError {
				return io.EOF
			} else if done {
				return nil
			}
			if frames = frames[:0]; cap(frames) > maxRequestBytes {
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
