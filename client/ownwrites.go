package client

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// ownWrite is the latest message that was acknowledged to this client.
//
// Epochs have random ids, and a client may meet a later one before a relay that is still
// in an earlier one. So only a server can tell whether it has come as far as a write.
type ownWrite struct {
	wire.Position
	serial uint64 // of the connection that brought the answer
}

// sawWrite makes later reads wait for a message that this client has made.
func (c *Client) sawWrite(l *link, sequence uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := &c.lastWrite
	if last.Bus == l.bus && last.Epoch == l.epoch {
		last.Sequence, last.serial = max(last.Sequence, sequence), max(last.serial, l.conn.Serial)
	} else if l.conn.Serial > last.serial { // or else it is a late answer from an epoch that is over
		*last = ownWrite{wire.Position{Bus: l.bus, Epoch: l.epoch, Sequence: sequence}, l.conn.Serial}
	}
}

// ownWrites returns what a server must have reached before it answers this client.
func (c *Client) ownWrites(l *link) wire.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastWrite.Bus == l.bus {
		l.awaits = c.lastWrite.Position
	}
	return l.awaits
}

// forgetLostWrite reports whether a request may have failed only because a power cut or a
// restore took the client's last write. From then on it is enough to be in the server's epoch.
func (c *Client) forgetLostWrite(l *link, err error) bool {
	if l.awaits == (wire.Position{}) || l.awaits.Epoch == l.epoch || !problem.Has(err, problem.PositionLost) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastWrite.Position == l.awaits {
		c.lastWrite.Position = wire.Position{Bus: l.bus, Epoch: l.epoch}
	}
	return true
}
