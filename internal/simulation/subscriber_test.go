package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// event is a call of a handler: with a message, with an eviction, or with neither to say that it is idle.
type event struct {
	at      client.Position
	fact    fact
	through uint64
}

func (e event) String() string {
	switch {
	case e.through > 0:
		return fmt.Sprint("an eviction through ", e.through)
	case e.fact.sequence > 0:
		return e.fact.String()
	}
	return "nothing"
}

// session is one subscription, from its start to its end.
type session struct {
	who     string
	filters []string
	start   client.Position
	events  []event
	err     error
	ended   time.Time
	clock   int64 // the server's, by then
	// lasted says that it was running when the bus came to rest.
	lasted bool
}

func anyFilters(d dice) []string {
	return pick(d, []string{"*"}, everything, []string{"Feed/a/b/1", "Priced"}, []string{"Value", "Price/a/b/0", "Rare7"})
}

// subscribe is an application that follows the bus, and now and then starts anew.
func (w *world) subscribe(ctx context.Context, name string) {
	d := newDice(w.plan.seed, name)
	c := w.connect(ctx, name, -1, anyWayIn(d)...)
	if c == nil {
		return
	}
	defer c.Close()
	for last := (client.Position{}); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		s := &session{who: name, filters: anyFilters(d)}
		options := pick(d, client.SubscribeOptions{}, client.SubscribeOptions{LiveOnly: true}, client.SubscribeOptions{After: last}, client.SubscribeOptions{From: 1})
		options.Filters = s.filters
		w.later(s.check)
		subscription, err := c.Subscribe(ctx, options)
		if s.start = options.After; err != nil {
			s.end(w, err)
			continue
		}
		if options.LiveOnly {
			s.start = subscription.Position()
		}
		quit := w.quitWithin(d.upTo(10*time.Second), subscription.Close)
		s.end(w, subscription.Run(ctx, s.handlers(w, subscription, pick(d, 0, 0, 5*time.Millisecond))))
		quit.Stop()
		s.lasted, last = ctx.Err() != nil, subscription.Position()
	}
}

func (s *session) end(w *world, err error) {
	s.err, s.ended, s.clock = err, time.Now(), w.latestClock.Load()
}

func (s *session) handlers(w *world, subscription *client.Subscription, slowness time.Duration) client.Handlers {
	var cached []fact
	note := func(e event) error {
		e.at = subscription.Position()
		s.events = append(s.events, e)
		return nil
	}
	deliver := func(m message.Message) error {
		if w.troubling.Load() {
			time.Sleep(slowness)
		}
		if m.Header().MessageType == message.Live {
			return note(event{fact: factOf(m)})
		}
		cached = append(cached, factOf(m))
		return nil
	}
	return client.Handlers{
		Message: deliver, Void: deliver,
		Evict: func(through uint64) error { return note(event{through: through}) },
		Idle:  func(client.Position) error { return note(event{}) },
		SnapshotEnd: func(at client.Position) error {
			s.start = at
			w.later(snapshot{s.who, s.filters, at, time.Now(), cached}.check)
			return nil
		},
	}
}

func (s *session) check(m *model) {
	at, events := s.start, s.events
	lost := !m.holds(at)
	var due []event
	for _, e := range events {
		if !m.holds(e.at) {
			lost = true
			continue
		} else if lost || e.at.SequenceNumber < at.SequenceNumber {
			m.fault("%s went on to %+v from %+v, which is later or was lost", s.who, e.at, at)
			return
		}
		for _, f := range m.facts[at.SequenceNumber:e.at.SequenceNumber] {
			if through := m.evictions[f.sequence]; through > 0 {
				due = append(due, event{through: through})
			}
			if selects(s.filters, f.topic) {
				due = append(due, event{fact: f})
			}
		}
		at, e.at = e.at, client.Position{}
		if len(due) == 0 && e == (event{}) {
			continue
		}
		if len(due) == 0 || due[0] != e {
			m.fault("%s got %s at %d, where %s was due", s.who, e, at.SequenceNumber, due[:min(1, len(due))])
			return
		}
		due = due[1:]
		m.count("deliveries", 1)
	}
	s.checkEnd(m, at.SequenceNumber, lost)
}

func (s *session) checkEnd(m *model, reached uint64, lost bool) {
	switch {
	case lost && !m.lostBy(s.ended):
		m.fault("%s saw messages after %d that are not in the journal", s.who, reached)
	case errors.Is(s.err, client.ErrPositionLost):
		if m.count("positions reported lost", 1); !lost && !m.mayTrim(reached+1, s.clock) {
			m.fault("%s at %d was wrongly told: %v", s.who, reached, s.err)
		}
	case !errors.Is(s.err, client.ErrClosed) && !errors.Is(s.err, context.Canceled):
		m.fault("%s ended at %d: %v", s.who, reached, s.err)
	case s.lasted && (lost || m.behind(reached)):
		m.fault("%s stayed at %d, and the bus came to rest at %d", s.who, reached, m.settled)
	}
}
