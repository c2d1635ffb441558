package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// link is one connection to a server.
type link struct {
	conn            *dial.Conn
	address         string
	socket          net.Conn
	frames          *wire.FrameReader
	bus, epoch      uint64
	maxMessageBytes int
	// names is replaced, never changed, so that messages not yet decoded can go on using it.
	names   *wire.Names
	catalog *catalog
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// dial connects to the first server that answers.
func (c *Client) dial(ctx context.Context) (*link, error) {
	c.mu.Lock()
	first := c.preferred
	c.mu.Unlock()
	o := &c.options
	conn, at, err := dial.First(ctx, o.Servers, first, dial.Hello{Application: o.Application, Key: o.Key, Fence: c.fence, TLS: o.TLS})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.preferred = at; !slices.Contains(c.epochs, conn.Epoch) {
		c.epochs = append(c.epochs, conn.Epoch)
	}
	l := &link{
		conn: conn, address: conn.Address, socket: conn.Conn, frames: conn.Frames(),
		bus: conn.Bus, epoch: conn.Epoch, maxMessageBytes: conn.MaxMessageBytes, names: wire.NewNames(), catalog: &c.catalog,
	}
	l.frames.Keep(true)
	return l, nil
}

func (l *link) close() { _ = l.socket.Close() }

func (l *link) write(frames []byte) error {
	if _, err := l.socket.Write(frames); err != nil {
		return l.conn.Lost(err)
	}
	return nil
}

// read returns the next frame, having dealt with names, errors and heartbeats.
func (l *link) read() (wire.Kind, []byte, error) {
	for {
		kind, body, err := l.frames.Next()
		if err != nil {
			if _, explained := errors.AsType[*problem.Problem](err); !explained {
				err = l.conn.Lost(err)
			}
			return 0, nil, err
		}
		switch kind {
		case wire.KindHeartbeat:
		case wire.KindError:
			return 0, nil, wire.ReadError(body)
		case wire.KindNames:
			l.names = l.names.Clone()
			if err := l.names.Learn(body); err != nil {
				return 0, nil, err
			}
			l.catalog.heardNames()
		default:
			return kind, body, nil
		}
	}
}

// await returns the body of the next frame of one kind.
func (l *link) await(wanted wire.Kind) ([]byte, error) {
	for {
		if kind, body, err := l.read(); err != nil || kind == wanted {
			return body, err
		}
	}
}
