package client

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Ack says where the bus stored a message, or a batch of them.
type Ack struct {
	_ [0]func()

	// First and Last are sequence numbers. For one message they are the same.
	First, Last uint64
}

// Publish stores one message and waits for the answer. A type that is new to
// the bus is registered, for JSON or for bytes as the payload is.
//
// If ctx ends first, the message may still be stored.
func (c *Client) Publish(ctx context.Context, m message.Message) (Ack, error) {
	return c.publishNow(ctx, []entry{newEntry(m, false, 0)})
}

// PublishIf is [Client.Publish] on condition that the topic's cached value has
// the sequence number version, or that it has none if version is 0. Otherwise
// it fails with [ErrConflict].
func (c *Client) PublishIf(ctx context.Context, m message.Message, version uint64) (Ack, error) {
	return c.publishNow(ctx, []entry{newEntry(m, true, version)})
}

// PublishBatch stores all of a batch, with no other message between, or none of it.
func (c *Client) PublishBatch(ctx context.Context, b *Batch) (Ack, error) {
	entries, err := b.finished(c.options.Application)
	if err != nil {
		return Ack{}, public(err)
	}
	return c.publishNow(ctx, entries)
}

func (c *Client) publishNow(ctx context.Context, entries []entry) (Ack, error) {
	for i := range entries {
		entries[i].ServerEdits = c.options.ServerEdits
	}
	pending, err := c.publisher.add(ctx, entries, false)
	if err != nil {
		return Ack{}, public(err)
	}
	return pending.Wait(ctx)
}

// Send is [Client.Publish] without the wait, and the fast way to publish many
// messages. It copies the message, so the payload's bytes are the caller's
// again on return. It blocks while 65,536 messages or 16 MiB are unanswered.
//
// An error means that the message was not sent. A later refusal is reported by
// the [Pending] and by the next [Client.Flush].
func (c *Client) Send(ctx context.Context, m message.Message) (Pending, error) {
	if pending := c.publisher.addUsual(ctx, wire.PartsOf(&m)); pending.frame != nil {
		return pending, nil
	}
	var one [1]entry
	one[0].set(&m)
	one[0].ServerEdits = c.options.ServerEdits
	pending, err := c.publisher.add(ctx, one[:], true)
	return pending, public(err)
}

// Flush waits until everything published so far has been answered. It returns
// the first failure of a [Client.Send] since the last Flush.
func (c *Client) Flush(ctx context.Context) error { return public(c.publisher.flush(ctx)) }

// Pending is a message that was sent and may not have been answered yet.
type Pending struct {
	frame        *frame
	index, count uint64
}

// Wait returns the answer.
func (p Pending) Wait(ctx context.Context) (Ack, error) {
	if p.frame == nil {
		return Ack{}, public(problem.New(problem.Usage, "the message was not sent").Fix("check the error from Send"))
	}
	if err := p.frame.wait(ctx); err != nil {
		return Ack{}, public(err)
	}
	outcome, skip := p.frame.outcomeOf(p.index)
	if outcome.Refusal != nil {
		return Ack{}, public(outcome.Refusal)
	}
	return Ack{First: outcome.Sequence + skip, Last: outcome.Sequence + skip + p.count - 1}, nil
}

// Batch is messages to be stored together. The zero Batch is empty.
// Its conditions are all tested against the bus as it was just before it.
type Batch struct {
	entries   []entry
	positions []positionChange
}

type positionChange struct {
	NamedPosition
	forget bool
}

// Add adds a message. Its payload must not change until the batch is published.
func (b *Batch) Add(m message.Message) { b.entries = append(b.entries, newEntry(m, false, 0)) }

// AddIf adds a message with a condition, as in [Client.PublishIf].
func (b *Batch) AddIf(m message.Message, version uint64) {
	b.entries = append(b.entries, newEntry(m, true, version))
}

// SavePosition stores a named position with the batch, on condition that it
// still has p.Version. It goes after the messages, so [Ack.Last] is its new version.
func (b *Batch) SavePosition(p NamedPosition) {
	b.positions = append(b.positions, positionChange{NamedPosition: p})
}

// ForgetPosition removes a named position, on condition that it still has p.Version.
func (b *Batch) ForgetPosition(p NamedPosition) {
	b.positions = append(b.positions, positionChange{p, true})
}

// Len returns how many messages have been added.
func (b *Batch) Len() int { return len(b.entries) }

// Reset empties the batch for another use.
func (b *Batch) Reset() {
	clear(b.entries)
	b.entries, b.positions = b.entries[:0], nil
}

func (b *Batch) finished(application string) ([]entry, error) {
	entries := append(make([]entry, 0, len(b.entries)+len(b.positions)), b.entries...)
	for _, p := range b.positions {
		m := message.Void(wire.PositionTopic(application, p.Name))
		if !p.forget {
			payload, err := message.Marshal(wire.NamedPosition{Position: p.Position.wire(), Note: p.Note, Expires: p.Expires})
			if err != nil {
				return nil, problem.From(err, problem.InvalidMessage).In("position %s", p.Name)
			}
			m = message.New(m.Topic(), payload)
		}
		entries = append(entries, newEntry(m.WithCacheMode(message.CacheForever), true, p.Version))
		entries[len(entries)-1].position = true
	}
	if len(entries) == 0 {
		return nil, problem.New(problem.InvalidMessage, "the batch is empty").Fix("add a message or a position")
	}
	return entries, nil
}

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
