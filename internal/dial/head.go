package dial

import (
	"context"
	"encoding/json"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// CallHead is answered by a Head, or refused as unavailable by whoever is cut off from the bus.
	CallHead = "head"
	// MostRelays bounds a chain. Relays that follow each other in a ring count up to it, and so find out.
	MostRelays = 16
)

// Head is how far the bus has come.
type Head struct {
	// SequenceNumber is the server's latest, as far as the one who answers knows.
	SequenceNumber uint64 `json:"sequenceNumber"`
	// Relays counts those on the way to the server, the one that answers included.
	Relays int `json:"relays"`
}

// Asker asks one address for its Head. It keeps a connection for that, and makes another once it fails.
type Asker struct {
	servers *Servers
	at      int
	conn    *Conn
	frames  *wire.FrameReader
}

// Asker returns one for this connection's address.
func (c *Conn) Asker() *Asker { return &Asker{servers: c.servers, at: c.at} }

// Head asks once.
func (a *Asker) Head(ctx context.Context) (head Head, err error) {
	kept := a.conn != nil
	body, err := a.exchange(ctx)
	if kept && err != nil && ctx.Err() == nil && a.conn.abandoned.Load() == nil {
		a.Close() // it may have ended long ago, which says nothing of now
		body, err = a.exchange(ctx)
	}
	if err != nil {
		a.Close()
		return head, err
	}
	if body, err = wire.ReadAnswer(body); err == nil {
		err = json.Unmarshal(body, &head)
	}
	return head, err
}

func (a *Asker) exchange(ctx context.Context) (answer []byte, err error) {
	if a.conn == nil {
		if a.conn, err = one(ctx, a.servers.addresses[a.at], a.servers.asking, &a.servers.Limits); err != nil {
			return nil, err
		}
		a.frames = a.conn.Frames()
	}
	conn := a.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := conn.Send(wire.AppendCall(nil, CallHead, nil)); err != nil {
		return nil, err
	}
	for {
		switch kind, body, err := a.frames.Next(); {
		case err != nil || kind == wire.KindAnswer:
			return body, err
		case kind == wire.KindError:
			return nil, wire.ReadError(body)
		}
	}
}

// Close ends its connection. It may be used again.
func (a *Asker) Close() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}
