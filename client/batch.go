package client

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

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
