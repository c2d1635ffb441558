package simulation

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// share is a group whose members come and go. Between them they must handle every message.
func (w *world) share(ctx context.Context) {
	var mu sync.Mutex
	handled := map[fact]bool{}
	var members sync.WaitGroup
	for i := range 2 {
		members.Go(func() {
			d := newDice(w.plan.seed, fmt.Sprint("member", i))
			c := w.connect(ctx, "member", -1, anyWayIn(d)...)
			if c == nil {
				return
			}
			defer c.Close()
			for ; ctx.Err() == nil; time.Sleep(d.upTo(time.Second)) {
				subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Feed"}, Group: "workers", From: 1})
				if err != nil {
					continue
				}
				quit := w.quitWithin(d.upTo(4*time.Second), subscription.Close)
				_ = subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error { // it joins again
					time.Sleep(d.upTo(20 * time.Millisecond))
					mu.Lock()
					defer mu.Unlock()
					handled[factOf(m)] = true
					return nil
				}})
				quit.Stop()
			}
		})
	}
	members.Wait()
	w.later(func(m *model) {
		for _, f := range m.ofKind("Feed") {
			if m.count("shared messages", 1); !handled[f] {
				m.fault("no member of the group handled %s", f)
			}
		}
	})
}

// lead is one of several instances of an application that publishes its fencing number while it leads.
func (w *world) lead(instance int) {
	d := newDice(w.plan.seed, fmt.Sprint("leader", instance))
	c := w.connect(w.life, "leader", time.Minute, anyWayIn(d)...)
	if c == nil {
		return
	}
	defer c.Close()
	for ; w.troubling.Load() && w.life.Err() == nil; time.Sleep(d.upTo(time.Second)) {
		ctx, stop := context.WithTimeout(w.life, d.upTo(4*time.Second))
		_ = c.Lead(ctx, client.LeadOptions{Lease: 300 * time.Millisecond}, func(_ context.Context, term client.Term) error { // it stands again
			// It takes no notice of the term's end, as a process that was paused would not.
			for ctx.Err() == nil {
				if _, err := term.Client.Publish(ctx, message.New(message.MustParseTopic("Led/a/b/c"), message.JSON(fmt.Append(nil, term.Fence)))); err != nil {
					return err
				}
				time.Sleep(d.upTo(300 * time.Millisecond))
			}
			return nil
		})
		stop()
	}
}

// checkTerms requires that each message bears the number of the term in which it was stored.
func (m *model) checkTerms() {
	var term uint64
	for _, f := range m.facts {
		switch {
		case f.kind() == "ordo.leader" && f.void:
			term = 0
		case f.kind() == "ordo.leader":
			term = f.sequence
			m.count("terms", 1)
		case f.kind() == "Led" && decoded[uint64](f) != term:
			m.fault("%s was stored in term %d", f, term)
		}
	}
}
