//go:build unix

package chaostest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

func entryOf(m message.Message) entry {
	var payload struct {
		ID     string
		Lines  []struct{ N int }
		Counts []int
	}
	_ = m.Payload().Decode(&payload) // The checkers name a message that has no id.
	e := entry{
		sequence: m.Header().SequenceNumber, cause: m.Header().CauseSequenceNumber, topic: m.Topic().String(),
		id: payload.ID, sum: xxhash.Sum64String(m.Payload().String()), counts: payload.Counts,
	}
	for _, line := range payload.Lines {
		e.lines = append(e.lines, line.N)
	}
	return e
}

var errReached = errors.New("the reader has come as far as it was to")

// A reader is a subscriber to everything.
type reader struct {
	name string
	// mayMiss lets retention overtake it, as it may while its only server is away.
	mayMiss bool
	// until, unless 0, is where it stops with errReached.
	until   uint64
	reached atomic.Uint64

	mutex     sync.Mutex
	stretches []stretch
	// owed counts the outputs that the orders so far have yet to get.
	owed int
}

// run follows the stream from its start. It returns why it could not go on.
func (s *reader) run(ctx context.Context, l *load, c *client.Client) error {
	for from := uint64(1); ; {
		err := s.follow(ctx, c, from)
		if !s.mayMiss || !errors.Is(err, client.ErrPositionLost) {
			return err
		}
		if reached := s.reached.Load(); !l.farBehind(reached) {
			return fmt.Errorf("at %d it was not far enough behind for this: %w", reached, err)
		}
		l.rig.note("retention overtook %s: %v", s.name, err)
		from = l.witness.reached.Load() + 1
	}
}

func (s *reader) follow(ctx context.Context, c *client.Client, from uint64) error {
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{From: from})
	for errors.Is(err, client.ErrNotFound) && rest(ctx, pause) { // Its server has not come so far yet.
		subscription, err = c.Subscribe(ctx, client.SubscribeOptions{From: from})
	}
	if err != nil {
		return err
	}
	s.mutex.Lock()
	s.stretches = append(s.stretches, stretch{reader: s.name, after: from - 1, through: from - 1})
	s.mutex.Unlock()
	return subscription.Run(ctx, client.Handlers{
		Message: func(m message.Message) error {
			return s.advance(m.Header().SequenceNumber, entryOf(m))
		},
		Idle: func(p client.Position) error {
			return s.advance(p.SequenceNumber)
		},
	})
}

func (s *reader) advance(through uint64, entries ...entry) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	last := &s.stretches[len(s.stretches)-1]
	last.entries, last.through = append(last.entries, entries...), max(last.through, through)
	s.reached.Store(last.through)
	for _, e := range entries {
		switch e.topic {
		case orderTopic:
			s.owed += 2
		case copyTopic, totalTopic:
			s.owed--
		}
	}
	if s.until > 0 && through >= s.until {
		return errReached
	}
	return nil
}

// entries returns the first stretch so far, which for the witness is the only one.
func (s *reader) entries() []entry {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.stretches) == 0 {
		return nil
	}
	return s.stretches[0].entries
}

func (s *reader) outputsOwed() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.owed
}
