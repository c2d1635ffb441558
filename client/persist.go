package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/wire"
)

func (c *Client) outage() *dial.Outage {
	return &dial.Outage{Servers: c.servers, Timeout: c.options.Timeout}
}

// persist runs a request on a connection, and again on another each time the
// connection fails, until the outage has lasted too long. The request calls
// healthy when the server has answered, which ends the outage.
func (c *Client) persist(ctx context.Context, request func(l *link, healthy func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errClosed) })()
	for down := c.outage(); ; {
		var on *dial.Conn
		l, err := c.take(ctx, down)
		if err == nil {
			on = l.conn
			stop := context.AfterFunc(ctx, l.close)
			err = request(l, down.End)
			if interrupted := !stop(); err == nil && !interrupted {
				c.giveBack(l)
			}
			if err == nil || errors.Is(err, errKeepLink) {
				return nil
			}
			if l.close(); down.Appeals(on, !l.wasIdle, err) || c.forgetLostWrite(l, err) {
				continue
			}
		}
		if err = down.Pause(ctx, on, err); err != nil {
			return err
		}
	}
}

// errKeepLink is how a request says that it succeeded and still needs its connection.
var errKeepLink = errors.New("keep the link")

// take returns an idle connection, or a new one.
func (c *Client) take(ctx context.Context, down *dial.Outage) (*link, error) {
	if err := cmp.Or(context.Cause(c.life), context.Cause(ctx)); err != nil {
		return nil, err
	}
	for l := c.takeIdle(); l != nil; l = c.takeIdle() {
		if !l.conn.Outdated() {
			l.wasIdle, l.awaits = true, wire.Position{}
			return l, nil
		}
		l.close()
	}
	return c.dial(ctx, down)
}

func (c *Client) takeIdle() (l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.idle); n > 0 {
		l, c.idle = c.idle[n-1], c.idle[:n-1]
	}
	return l
}

func (c *Client) giveBack(l *link) {
	const mostIdle = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == mostIdle || c.life.Err() != nil {
		l.close()
		return
	}
	c.idle = append(c.idle, l)
}
