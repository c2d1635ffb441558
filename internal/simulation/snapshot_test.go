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

func (m *model) checkSnapshot(who string, filters []string, at client.Position, got []fact) {
	if !m.holds(at) {
		if len(m.losses) == 0 {
			m.fault("%s got a snapshot at %+v, which is not in the journal", who, at)
		}
		return
	}
	want := slices.DeleteFunc(inOrder(m.cacheAt(at.SequenceNumber)), func(f fact) bool { return !selects(filters, f.topic) })
	if m.count("snapshots", 1); !slices.Equal(got, want) {
		differ := func(some, others []fact) []fact {
			return slices.DeleteFunc(slices.Clone(some), func(f fact) bool { return slices.Contains(others, f) })
		}
		m.fault("%s got a snapshot at %d with %v, without %v, or out of order", who, at.SequenceNumber, differ(got, want), differ(want, got))
	}
}

// look takes a snapshot, now or as of a message.
func (w *world) look(c *client.Client, filters []string, asOf uint64) (client.Position, error) {
	snapshot, err := c.Snapshot(w.life, client.SnapshotOptions{Filters: filters, AsOf: asOf})
	if err != nil {
		return client.Position{}, err
	}
	var got []fact
	for m := range snapshot.All() {
		got = append(got, factOf(m))
	}
	w.later(func(m *model) {
		if m.checkSnapshot("a reader", filters, snapshot.Position(), got); asOf != 0 && snapshot.Position().SequenceNumber != asOf {
			m.fault("a snapshot as of %d is at %+v", asOf, snapshot.Position())
		}
	})
	return snapshot.Position(), nil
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
		if err == nil {
			_, err = w.look(c, anyFilters(d), 1+d.Uint64N(now.SequenceNumber))
		}
		if err != nil {
			w.later(func(m *model) {
				if len(m.losses) == 0 && (m.trimmed == 0 || !errors.Is(err, client.ErrPositionLost)) {
					m.fault("a snapshot failed: %v", err)
				}
			})
		}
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
			if !m.holds(at) {
				m.fault("%s was at %+v, which did not last", address, at)
			}
		})
		if w.oldest = head + 1; address == serverAddress {
			for m, err := range c.Log(w.life, client.LogOptions{Filters: everything}) {
				if err == nil {
					w.oldest = m.Header().SequenceNumber
				}
				break
			}
		}
		_ = c.Close() // it published nothing
	}
	return head
}
