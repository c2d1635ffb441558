package simulation

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// mirror is a slow application that keeps its own copy of some values, through a view or with conflation.
func (w *world) mirror(ctx context.Context) {
	d := newDice(w.plan.seed, "mirror")
	c := w.connect(ctx, "mirror", -1, anyWayIn(d)...)
	if c == nil {
		return
	}
	defer c.Close()
	options := client.SubscribeOptions{Filters: []string{"Feed", "Price"}, Where: pick(d, "", "payload.n >= 300"), Conflate: d.oneIn(2)}
	shown := func(f fact) bool {
		return selects(options.Filters, f.topic) && (options.Where == "" || decoded[reading](f).N >= 300)
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		subscription, err := c.Subscribe(ctx, options)
		if err != nil {
			continue
		}
		values, checked := map[string]fact{}, client.Position{}
		take := func(m message.Message) error {
			time.Sleep(d.upTo(20 * time.Millisecond))
			new(model).fold(values, factOf(m))
			return nil
		}
		_ = subscription.Run(ctx, client.Handlers{ // it starts again if its position is lost
			Message: take, Void: take,
			Evict: func(through uint64) error {
				maps.DeleteFunc(values, func(_ string, f fact) bool { return evicted(f, through) })
				return nil
			},
			Idle: func(at client.Position) error {
				if at == checked || w.troubling.Load() && !d.oneIn(4) {
					return nil
				}
				got := inOrder(values)
				checked = at
				w.later(func(m *model) {
					// Conflation passes over a value that a later one replaces, so it is exact only once that has come too.
					if !m.holds(at) || options.Conflate && at.SequenceNumber < m.settled {
						return
					}
					want := slices.DeleteFunc(inOrder(m.cacheAt(at.SequenceNumber)), func(f fact) bool { return !shown(f) })
					if m.count("mirrors", 1); !slices.Equal(got, want) {
						m.fault("a mirror (where %q, conflated %t) had %v at %d, in place of %v", options.Where, options.Conflate, got, at.SequenceNumber, want)
					}
				})
				return nil
			},
		})
	}
}
