package client

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Position is a place in one bus's order. Unlike a bare sequence number, it
// is never mistaken for another place after a power cut or a restore.
// It is comparable, and the zero Position is no place.
type Position struct {
	_ struct{}

	// Bus and Epoch are ids, and have no order.
	Bus, Epoch uint64
	// SequenceNumber is that of the last message before the place.
	SequenceNumber uint64
}

func positionAt(bus, epoch, sequence uint64) Position {
	return Position{Bus: bus, Epoch: epoch, SequenceNumber: sequence}
}

func (p Position) wire() wire.Position {
	return wire.Position{Bus: p.Bus, Epoch: p.Epoch, Sequence: p.SequenceNumber}
}

// NamedPosition is how far an application has read, kept on the bus. Saving it
// in the batch that holds the results of that reading makes the work happen
// exactly once: after a crash, subscribe after the position that was saved.
type NamedPosition struct {
	_ [0]func()

	// Name is the application's own for it, written as a topic's id is.
	Name     string
	Position Position
	// Note is up to 4 KiB of the application's state that belongs with the position.
	Note []byte
	// Expires, unless zero, is when the server may forget the position.
	Expires time.Time
	// Version is the sequence number under which it is stored, or 0 if it is not.
	Version uint64
}

// LoadPosition returns one of the application's named positions. If there is
// none, only Name is set.
func (c *Client) LoadPosition(ctx context.Context, name string) (NamedPosition, error) {
	m, found, err := c.Get(ctx, wire.PositionTopic(c.options.Application, name))
	if err != nil || !found {
		return NamedPosition{Name: name}, err
	}
	var stored wire.NamedPosition
	if err := m.Payload().Decode(&stored); err != nil {
		return NamedPosition{}, public(problem.From(err, problem.Corrupt).In("position %s", name))
	}
	return NamedPosition{
		Name: name, Position: positionAt(stored.Bus, stored.Epoch, stored.Sequence),
		Note: stored.Note, Expires: stored.Expires, Version: m.Header().SequenceNumber,
	}, nil
}
