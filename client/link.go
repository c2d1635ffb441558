package client

import (
	"cmp"
	"context"
	"errors"
	"net"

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
	names           *wire.Names
	lent            bool // names is kept by messages not yet decoded, and must not change
	// news is the names that have come since the publisher last learnt them, unless they are too many.
	news        []byte
	tooMuchNews bool
	catalog     *catalog
	// wasIdle is whether it was made before the request in hand.
	wasIdle bool
	// awaits is the client's own write that the request in hand has the server wait for.
	awaits      wire.Position
	onHeartbeat func()
	settle      func() // ends the present doubt
}

func (o *Options) hello(fence uint64) dial.Hello {
	return dial.Hello{Application: o.Application, Key: o.Key, Fence: fence, TLS: o.TLS, SharedMemory: o.SharedMemory, Idle: idleStrategies[o.Idle]}
}

// dial connects to the first server that answers.
func (c *Client) dial(ctx context.Context, down *dial.Outage) (*link, error) {
	conn, err := down.Dial(ctx, c.options.hello(c.fence))
	if err != nil {
		return nil, err
	}
	c.sharesMemory.Store(conn.SharesMemory())
	l := &link{
		conn: conn, address: conn.Address, socket: conn.Conn, frames: conn.Frames(),
		bus: conn.Bus, epoch: conn.Epoch, maxMessageBytes: conn.MaxMessageBytes, names: wire.NewNames(), catalog: &c.catalog,
	}
	l.frames.Keep(true)
	return l, nil
}

// doubt is for a server that speaks and gets nothing done. See [dial.Conn.Doubt].
func (l *link) doubt() {
	if l.settle == nil {
		l.settle = l.conn.Doubt()
	}
}

func (l *link) trust() {
	if l.settle != nil {
		l.settle()
		l.settle = nil
	}
}

func (l *link) close() { _ = l.socket.Close() }

// write sends one frame that is not a publisher's.
func (l *link) write(frame []byte) error {
	if err := checkRequest(frame); err != nil {
		return err
	}
	return l.conn.Send(frame)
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
			if l.onHeartbeat != nil {
				l.onHeartbeat()
			}
		case wire.KindError:
			return 0, nil, wire.ReadError(body)
		case wire.KindNames:
			if err := l.hearNames(body); err != nil {
				return 0, nil, err
			}
		default:
			return kind, body, nil
		}
	}
}

// hearNames copies the table only if it must: a copy for each new name would cost the square of their number.
func (l *link) hearNames(body []byte) error {
	const mostNews = 4 << 10
	if l.lent {
		l.names, l.lent = l.names.Clone(), false
	}
	if l.tooMuchNews = l.tooMuchNews || len(l.news)+len(body) > mostNews; !l.tooMuchNews {
		l.news = append(l.news, body...)
	}
	l.catalog.heardNames()
	return l.names.Learn(body)
}

// lendNames returns a table that will not change.
func (l *link) lendNames() *wire.Names {
	l.lent = true
	return l.names
}

// await returns the body of the next frame of one kind.
func (l *link) await(wanted wire.Kind) ([]byte, error) {
	for {
		if kind, body, err := l.read(); err != nil || kind == wanted {
			return body, err
		}
	}
}

// askLast returns the application's last number. It changes nothing, so it also finds out whether an idle connection has died.
func (l *link) askLast() (uint64, error) {
	if err := l.write(wire.AppendFrame(nil, wire.KindAskLast)); err != nil {
		return 0, err
	}
	body, err := l.await(wire.KindLast)
	f := wire.ReadFields(body)
	return f.Uint(), cmp.Or(err, f.Err())
}
