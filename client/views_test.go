package client_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// stir publishes values, voids and values without the field n, over a few topics.
func stir(t *testing.T, c *client.Client, random *rand.Rand, count int) (last uint64) {
	t.Helper()
	var pending client.Pending
	for range count {
		topic := fmt.Sprint("Stock/s/g/", random.IntN(20))
		m := st.JSON(topic, `{"n":%d}`, random.IntN(100))
		switch random.IntN(10) {
		case 0:
			m = message.Void(m.Topic())
		case 1:
			m = st.JSON(topic, `{}`)
		case 2:
			m = m.WithCacheMode(message.DoNotCache)
		}
		var err error
		pending, err = c.Send(t.Context(), m)
		st.Check(t, err)
	}
	ack, err := pending.Wait(t.Context())
	st.Check(t, err)
	return ack.Last
}

// mirrorOf folds a stream as a subscriber would, and checks that it only goes forward.
func mirrorOf(t *testing.T, messages []message.Message) map[string]string {
	t.Helper()
	mirror, last := map[string]string{}, uint64(0)
	for _, m := range messages {
		h := m.Header()
		if h.SequenceNumber <= last {
			t.Fatalf("%d came after %d", h.SequenceNumber, last)
		}
		if last = h.SequenceNumber; h.Voided {
			delete(mirror, h.Topic.ID)
		} else if h.CacheMode != message.DoNotCache {
			mirror[h.Topic.ID] = st.Line(m)
		}
	}
	return mirror
}

func high(m message.Message) bool {
	var stock struct{ N int }
	return !m.Header().Voided && m.Payload().Decode(&stock) == nil && stock.N >= 50
}

func TestAViewTellsWhenATopicLeavesItAlsoAcrossRestarts(t *testing.T) {
	t.Parallel()
	s, random := st.StartLasting(t, server.Options{Sync: server.SyncInterval}), rand.New(rand.NewPCG(1, 1))
	c := st.Connect(t, s.Addr(), "shop")
	st.Publish(t, c, st.JSON("Stock/s/g/0", "{}"))
	start := stir(t, c, random, 100)
	options := client.SubscribeOptions{Filters: []string{"Stock"}, Where: "payload.n >= 50"}
	view := st.Watch(t, c, options)
	var last uint64
	for range 3 {
		view.Through(t, stir(t, c, random, 300))
		s.Restart(t)
		last = stir(t, c, random, 300)
	}

	var want []string
	in, log := map[string]message.Message{}, st.Log(t, c, "Stock")
	for i, m := range log {
		h := m.Header()
		_, was := in[h.Topic.ID]
		if caches := h.CacheMode != message.DoNotCache; caches && high(m) {
			in[h.Topic.ID] = m
		} else if caches {
			delete(in, h.Topic.ID)
		}
		_, is := in[h.Topic.ID]
		switch {
		case h.SequenceNumber == start:
			for _, earlier := range log[:i+1] {
				if value, found := in[earlier.Topic().ID]; found && st.Line(value) == st.Line(earlier) {
					want = append(want, st.Line(value))
				}
			}
		case h.SequenceNumber > start && high(m):
			want = append(want, st.Line(m))
		case h.SequenceNumber > start && was && !is:
			want = append(want, st.Line(m.WithPayload(message.Payload{})))
		}
	}
	got := view.Through(t, last)
	st.Equal(t, "the view", st.Map(got, st.Line), want)
	snapshot, err := c.Snapshot(t.Context(), client.SnapshotOptions{Filters: options.Filters, Where: options.Where})
	if err != nil || snapshot.Len() != len(in) || len(mirrorOf(t, got)) != len(in) {
		t.Errorf("the snapshot has %d values (%v) and the mirror %d; want %d", snapshot.Len(), err, len(mirrorOf(t, got)), len(in))
	}
}

func TestLeavingAViewIsNoVoid(t *testing.T) {
	t.Parallel()
	c, ctx := st.Connect(t, st.Start(t, server.Options{}).Addr(), "shop"), st.Context(t)
	view, err := c.Subscribe(ctx, client.SubscribeOptions{Where: "payload > 0"})
	st.Check(t, err)
	for _, m := range []message.Message{st.JSON("S/s/g/a", "1"), st.JSON("S/s/g/a", "0"), st.JSON("S/s/g/b", "1"), message.Void(message.MustParseTopic("S/s/g/b"))} {
		st.Publish(t, c, m)
	}
	var left string
	errVoid := errors.New("a void")
	err = view.Run(ctx, client.Handlers{
		Leave: func(m message.Message) error { left += m.Topic().ID; return nil },
		Void:  func(message.Message) error { return errVoid },
	})
	if !errors.Is(err, errVoid) || left != "a" {
		t.Errorf("%q left, then %v", left, err)
	}
	for where, kind := range map[string]error{"payload >": client.ErrInvalidExpression, "paylaod.n > 1": client.ErrInvalidExpression, strings.Repeat("1+", 600) + "1": client.ErrLimitReached} {
		_, err := c.Subscribe(ctx, client.SubscribeOptions{Where: where})
		st.Refused(t, err, kind)
	}
}

func TestASlowReaderOfAConflatedStreamSkipsToTheNewest(t *testing.T) {
	t.Parallel()
	s, ctx, random := st.StartLasting(t, server.Options{Sync: server.SyncInterval}), st.Context(t), rand.New(rand.NewPCG(2, 2))
	c := st.Connect(t, s.Addr(), "shop")
	st.Publish(t, c, st.JSON("Stock/s/g/0", "{}"))
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Stock"}, Conflate: true})
	st.Check(t, err)
	var got []message.Message
	var last uint64
	keep := func(m message.Message) error {
		// The handler is as slow as it takes for the server to have read on by thousands.
		if got = append(got, m); len(got) <= 2 {
			last = stir(t, c, random, 20000)
			st.Eventually(t, "the server has read on", func() bool { return st.Status(t, s.Addr()).Subscribers[0].Lag == 0 || len(got) == 1 })
		}
		return nil
	}
	errDone := errors.New("done")
	err = subscription.Run(ctx, client.Handlers{Message: keep, Void: keep, Idle: func(p client.Position) error {
		if p.SequenceNumber >= last {
			return errDone
		}
		return nil
	}})
	st.Refused(t, err, errDone)
	if diff := cmp.Diff(mirrorOf(t, st.Log(t, c, "Stock")), mirrorOf(t, got)); diff != "" || len(got) > 1000 {
		t.Errorf("%d messages of 40,000 came; %s", len(got), diff)
	}
}

func TestVoidMatchingClearsASetAtOnePoint(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{Sync: server.SyncInterval}), st.Context(t)
	c, other := st.Connect(t, s.Addr(), "shop"), st.Connect(t, s.Addr(), "other")
	st.Publish(t, c, st.JSON("Stock/kept/g/kept", "1").WithCacheMode(message.CacheForever))
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := range 30000 {
			_, _ = other.Send(ctx, st.JSON(fmt.Sprint("Stock/s/g/", i%5000), "1"))
		}
	})
	var acks []client.Ack
	for range 10 {
		_, err := c.Send(ctx, st.JSON("Stock/s/g/mine", "1").WithCacheMode(message.CacheForever))
		st.Check(t, err)
		ack, err := c.VoidMatching(ctx, "Stock/s", "Nothing")
		st.Check(t, err)
		acks = append(acks, ack)
	}
	writing.Wait()
	log, first := st.Log(t, c, "Stock"), 0
	for _, ack := range acks {
		for log[first].Header().SequenceNumber < ack.First {
			first++
		}
		count := int(ack.Last - ack.First + 1)
		before, after := mirrorOf(t, log[:first]), mirrorOf(t, log[:first+count])
		if len(before) != count+1 || len(after) != 1 || after["kept"] == "" {
			t.Fatalf("%d voids took %d values to %d", count, len(before), len(after))
		}
	}
	if ack, err := c.VoidMatching(ctx, "Nothing"); err != nil || ack.First != 0 {
		t.Errorf("with no match: %+v, %v", ack, err)
	}
	_, err := c.VoidMatching(ctx, "ordo.type")
	st.Refused(t, err, client.ErrForbidden)
}
