package simulation

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/client"
)

func inOrder(cache map[string]fact) []fact {
	return slices.SortedFunc(maps.Values(cache), func(a, b fact) int { return cmp.Compare(a.sequence, b.sequence) })
}

// snapshot is one that a reader got.
type snapshot struct {
	who     string
	filters []string
	at      client.Position
	when    time.Time
	values  []fact
}

func (s snapshot) check(m *model) {
	if !m.holds(s.at) {
		if !m.lostBy(s.when) {
			m.fault("%s got a snapshot at %+v, which is not in the journal", s.who, s.at)
		}
		return
	}
	want := slices.DeleteFunc(inOrder(m.cacheAt(s.at.SequenceNumber)), func(f fact) bool { return !selects(s.filters, f.topic) })
	if m.count("snapshots", 1); !slices.Equal(s.values, want) {
		differ := func(some, others []fact) []fact {
			return slices.DeleteFunc(slices.Clone(some), func(f fact) bool { return slices.Contains(others, f) })
		}
		m.fault("%s got a snapshot at %d with %v, without %v, or out of order", s.who, s.at.SequenceNumber, differ(s.values, want), differ(want, s.values))
	}
}

// look takes a snapshot, now or as of a message.
func (w *world) look(c *client.Client, filters []string, asOf uint64) (client.Position, error) {
	taken, err := c.Snapshot(w.life, client.SnapshotOptions{Filters: filters, AsOf: asOf})
	if err != nil {
		return client.Position{}, err
	}
	s := snapshot{who: "a reader", filters: filters, at: taken.Position(), when: time.Now()}
	for m := range taken.All() {
		s.values = append(s.values, factOf(m))
	}
	if w.later(s.check); asOf != 0 && s.at.SequenceNumber != asOf {
		w.fault("a snapshot as of %d is at %+v", asOf, s.at)
	}
	return s.at, nil
}

// lookBack is an application that reads the cache, now and as it was.
func (w *world) lookBack() {
	d := newDice(w.plan.seed, "reader")
	c := w.connect(w.life, "reader", -1, anyWayIn(d)...)
	if c == nil {
		return
	}
	defer c.Close()
	for ; w.troubling.Load() && w.life.Err() == nil; time.Sleep(d.upTo(2 * time.Second)) {
		now, err := w.look(c, anyFilters(d), 0)
		if err != nil {
			w.fault("a snapshot failed: %v", err)
			return
		}
		asOf := 1 + d.Uint64N(now.SequenceNumber)
		_, err = w.look(c, anyFilters(d), asOf)
		clock := w.latestClock.Load()
		w.later(func(m *model) {
			if err != nil && m.holds(now) && (!errors.Is(err, client.ErrPositionLost) || !m.mayTrim(asOf+1, clock)) {
				m.fault("a snapshot as of %d failed: %v", asOf, err)
			}
		})
	}
}

// lookAtAll checks the relay's cache and the server's, and returns the server's last sequence number.
func (w *world) lookAtAll() (head uint64) {
	for _, address := range []string{relayAddress, serverAddress} {
		c := w.connect(w.life, "reader", -1, address)
		if c == nil {
			return 0
		}
		at, err := w.look(c, everything, 0)
		if head = at.SequenceNumber; err != nil {
			w.fault("a snapshot failed at rest: %v", err)
		}
		w.later(func(m *model) {
			if !m.holds(at) || m.behind(at.SequenceNumber) {
				m.fault("%s was at %+v when the bus was at rest", address, at)
			}
		})
		_ = c.Close() // it published nothing
	}
	return head
}

// askForEffects checks what the index of causes has become through all the restarts.
func (w *world) askForEffects(head uint64) {
	if w.plan.maxAge > 0 {
		return // an answer would end where the journal does
	}
	c := w.connect(w.life, "reader", -1, serverAddress)
	if c == nil {
		return
	}
	defer c.Close()
	d := newDice(w.plan.seed, "effects")
	for range 10 {
		var got []uint64
		asked := 1 + d.Uint64N(head)
		for step, err := range c.Effects(w.life, asked, client.LineageOptions{CausesOnly: true}) {
			if got = append(got, step.SequenceNumber); err != nil {
				w.fault("the effects of %d: %v", asked, err)
			}
		}
		w.later(func(m *model) {
			want := []uint64{asked}
			for _, f := range m.facts[asked:] {
				if slices.Contains(want, f.cause) {
					want = append(want, f.sequence)
				}
			}
			if m.count("effects", len(want)-1); !slices.Equal(got, want) {
				m.fault("the effects of %d are given as %v, in place of %v", asked, got, want)
			}
		})
	}
}
