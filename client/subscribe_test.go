package client_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// mirror is the cache as the design describes it.
type mirror map[message.Topic]message.Message

func (c mirror) take(m message.Message) error {
	if h := m.Header(); h.Voided {
		delete(c, h.Topic)
	} else if h.CacheMode != message.DoNotCache {
		c[h.Topic] = m
	}
	return nil
}

func (c mirror) evict(through uint64) error {
	maps.DeleteFunc(c, func(_ message.Topic, m message.Message) bool {
		return m.Header().CacheMode == message.Cache && number(m) <= through
	})
	return nil
}

func (c mirror) values() []message.Message {
	return slices.SortedFunc(maps.Values(c), func(a, b message.Message) int { return int(number(a)) - int(number(b)) })
}

func randomWrite(random *rand.Rand, topics int) message.Message {
	m := st.JSON(fmt.Sprintf("T/s%d/g/%d", random.IntN(2), random.IntN(topics)), "%q", strings.Repeat("x", random.IntN(200)))
	switch random.IntN(10) {
	case 0, 1:
		return message.Void(m.Topic())
	case 2:
		return m.WithCacheMode(message.DoNotCache)
	case 3:
		return m.WithCacheMode(message.CacheForever)
	}
	return m
}

func TestASnapshotUnderWritesJoinsLive(t *testing.T) {
	ctx, address, c := newBus(t)
	var written atomic.Int64
	var enough atomic.Bool
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for random := rand.New(rand.NewPCG(1, 1)); !enough.Load() && err == nil; {
			if _, err = c.Send(ctx, randomWrite(random, 1500)); err == nil && written.Add(1)%100 == 0 {
				err = c.Flush(ctx)
			}
		}
		return err
	})
	reader := st.Connect(t, address, "reader")
	var subscriptions []*client.Subscription
	for i := range int64(6) {
		st.Eventually(t, "more is written", func() bool { return written.Load() > (i+1)*2000 })
		s, err := reader.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"T/s0"}})
		st.Check(t, err)
		subscriptions = append(subscriptions, s)
	}
	enough.Store(true)
	st.Check(t, writer.Wait())
	last := st.Publish(t, c, st.JSON("T/s0/g/last", "0"))
	journal := st.Log(t, c, "T/s0")

	describe := func(kind string, m message.Message) string { return kind + " " + st.Line(m) }
	for _, s := range subscriptions {
		var got []string
		var asOf uint64
		st.Refused(t, s.Run(ctx, client.Handlers{
			Message: func(m message.Message) error {
				if got = append(got, describe(m.Header().MessageType.String(), m)); number(m) == last {
					return errEnough
				}
				return nil
			},
			Void:        func(m message.Message) error { got = append(got, describe("void", m)); return nil },
			SnapshotEnd: func(p client.Position) error { got, asOf = append(got, "end"), p.SequenceNumber; return nil },
		}), errEnough)
		model, live := mirror{}, []string{"end"}
		for _, m := range journal {
			switch {
			case number(m) <= asOf:
				_ = model.take(m)
			case m.Header().Voided:
				live = append(live, describe("void", m))
			default:
				live = append(live, describe("LIVE", m))
			}
		}
		cached := st.Map(model.values(), func(m message.Message) string { return describe("CACHED", m) })
		st.Equal(t, fmt.Sprint("the stream as of ", asOf), got, append(cached, live...))
		if at := s.Position().SequenceNumber; at != last-1 {
			t.Errorf("after a handler failed on %d the position is %d", last, at)
		}
	}
}

func TestAnEmptySnapshotEnds(t *testing.T) {
	ctx, _, c := newBus(t)
	head := st.Publish(t, c, st.JSON("Other/a/b/c", "1"))
	for _, filter := range []string{"Unknown", "Unknown/a/b/c", "Other/a/b/d"} {
		s, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{filter}})
		st.Check(t, err)
		st.Refused(t, s.Run(ctx, client.Handlers{
			Message:     func(m message.Message) error { return fmt.Errorf("%s selected %s", filter, m) },
			SnapshotEnd: func(client.Position) error { return errEnough },
		}), errEnough)
		if s.Position().SequenceNumber != head {
			t.Errorf("%s: the snapshot is as of %v, want %d", filter, s.Position(), head)
		}
	}
}

func TestFiltersKeepTheirJointOrderAndDeliverOnce(t *testing.T) {
	ctx, _, c := newBus(t)
	topics := []string{"A/x/g/1", "B/x/g/1", "A/y/g/2", "C/z/h/EUR/USD", "B/y/h/3", "A/x/h/EUR/USD", "C/x/g/4"}
	tests := []struct {
		filters, want []string
		live          *st.Watcher
	}{
		{filters: nil, want: []string{"0", "1", "2", "3", "4", "5", "6"}},
		{filters: []string{"*/*/-"}}, // it fits every ordo. topic but for the type
		{filters: []string{"B", "A/x"}, want: []string{"0", "1", "4", "5"}},
		{filters: []string{"A", "A", "A/x", "*/x/g", "A/x/g/1"}, want: []string{"0", "1", "2", "5", "6"}},
		{filters: []string{"*/*/*/EUR/USD"}, want: []string{"3", "5"}},
		{filters: []string{"C/x/g/4", "A/x/g/1", "A/x/g/1"}, want: []string{"0", "6"}},
	}
	for i := range tests {
		tests[i].live = st.Watch(t, c, client.SubscribeOptions{Filters: tests[i].filters})
	}
	var last uint64
	for i, topic := range topics {
		last = st.Publish(t, c, st.JSON(topic, "%d", i))
	}
	for _, test := range tests {
		snapshot, err := c.Snapshot(ctx, client.SnapshotOptions{Filters: test.filters})
		st.Check(t, err)
		st.Equal(t, fmt.Sprint("the snapshot of ", test.filters), st.Payloads(slices.Collect(snapshot.All())), test.want)
		st.Equal(t, fmt.Sprint("the log of ", test.filters), st.Payloads(st.Log(t, c, test.filters...)), test.want)
		// Where the last message is not selected, this waits for word that the quiet stream has passed it.
		st.Equal(t, fmt.Sprint("the stream of ", test.filters), st.Payloads(test.live.Through(t, last)), test.want)
	}
	if types := st.Log(t, c, "ordo.type"); len(types) != 3 {
		t.Errorf("asked for by name, ordo.type has %d messages", len(types))
	}
}

func TestTheLongestListOfFiltersIsTaken(t *testing.T) {
	address := st.Start(t, server.Options{Settings: map[string]string{"bus.max-message-bytes": "1KiB"}}).Addr()
	c, part := st.Connect(t, address, "app"), strings.Repeat("x", message.MaxTopicPart)
	var filters []string
	for i := range 1024 {
		filters = append(filters, fmt.Sprintf("%s/%s/%s/%0255d", part, part, part, i))
	}
	watcher := st.Watch(t, c, client.SubscribeOptions{Filters: filters})
	st.Equal(t, "the stream", st.Payloads(watcher.Through(t, st.Publish(t, c, st.JSON(filters[1023], "1")))), []string{"1"})
	_, err := c.Subscribe(st.Context(t), client.SubscribeOptions{Filters: append(filters, "T")})
	st.Refused(t, err, client.ErrLimitReached)
}

func TestAMirrorAgreesWithTheCacheThroughEvictions(t *testing.T) {
	const budget = 64 << 10
	address := st.Start(t, server.Options{Settings: map[string]string{"cache.max-bytes": fmt.Sprint(budget)}}).Addr()
	ctx, c := st.Context(t), st.Connect(t, address, "app")
	kept := st.Publish(t, c, st.JSON("T/kept/g/1", "1").WithCacheMode(message.CacheForever))
	live, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"T"}})
	st.Check(t, err)
	random := rand.New(rand.NewPCG(2, 2))
	for i := range 4000 {
		_, err := c.Send(ctx, randomWrite(random, 500))
		if st.Check(t, err); i%50 == 49 {
			st.Check(t, c.Flush(ctx))
		}
	}
	st.Eventually(t, "the cache fits its budget", func() bool { return st.Status(t, address).Cache.Bytes <= budget })
	last := st.Publish(t, c, st.JSON("T/last/g/1", "1").WithCacheMode(message.DoNotCache))
	snapshot, err := c.Snapshot(ctx, client.SnapshotOptions{})
	st.Check(t, err)
	want := slices.Collect(snapshot.All())
	if number(want[0]) != kept {
		t.Fatalf("the oldest value is %s", want[0])
	}
	replayed, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"T"}, From: 1})
	st.Check(t, err)
	for _, s := range []*client.Subscription{live, replayed} {
		copied, evictions := mirror{}, 0
		st.Refused(t, s.Run(ctx, client.Handlers{
			Message: copied.take, Void: copied.take,
			Evict: func(through uint64) error { evictions++; return copied.evict(through) },
			Idle: func(p client.Position) error {
				if p.SequenceNumber >= max(last, snapshot.Position().SequenceNumber) {
					return errEnough
				}
				return nil
			},
		}), errEnough)
		if st.Equal(t, "the mirror", lines(copied.values()), lines(want)); evictions == 0 {
			t.Error("nothing was evicted")
		}
	}
}

func TestOldValuesAreEvicted(t *testing.T) {
	address := st.Start(t, server.Options{Settings: map[string]string{"cache.ttl": "1ms"}}).Addr()
	c := st.Connect(t, address, "app")
	kept := st.Publish(t, c, st.JSON("T/a/b/kept", "1").WithCacheMode(message.CacheForever))
	st.Publish(t, c, st.JSON("T/a/b/brief", "2"))
	st.Eventually(t, "the value has gone", func() bool { return version(t, c, "T/a/b/brief") == 0 })
	if got := version(t, c, "T/a/b/kept"); got != kept {
		t.Errorf("the CACHE_FOREVER value has version %d, want %d", got, kept)
	}
}

func TestReplayStartsAtAnyNumber(t *testing.T) {
	ctx, _, c := newBus(t)
	for i := range 30 {
		_, err := c.Send(ctx, st.JSON(fmt.Sprintf("T%d/a/b/c", i/10), "%d", i))
		st.Check(t, err)
	}
	st.Check(t, c.Flush(ctx))
	head := number(st.Log(t, c)[29])
	var watchers []*st.Watcher
	for from := range head + 1 {
		watchers = append(watchers, st.Watch(t, c, client.SubscribeOptions{From: from + 1}))
	}
	_, err := c.Subscribe(ctx, client.SubscribeOptions{From: head + 2})
	st.Refused(t, err, client.ErrNotFound)
	last := st.Publish(t, c, st.JSON("T0/a/b/c", "30"))
	journal := st.Log(t, c)
	between := func(from, to uint64) []string {
		return lines(slices.DeleteFunc(slices.Clone(journal), func(m message.Message) bool { return number(m) < from || number(m) > to }))
	}
	for i, w := range watchers {
		from := uint64(i + 1)
		st.Equal(t, fmt.Sprint("the stream from ", from), lines(w.Through(t, last)), between(from, last))
		for _, to := range []uint64{1, from, from + 5, last + 9} {
			var got []string
			for m, err := range c.Log(ctx, client.LogOptions{From: from, To: to}) {
				st.Check(t, err)
				got = append(got, st.Line(m))
			}
			st.Equal(t, fmt.Sprint("the log from ", from, " to ", to), got, between(from, to))
		}
	}
	for _, err := range c.Log(ctx, client.LogOptions{}) {
		st.Check(t, err)
		break
	}
	st.Equal(t, "the log after one was left early", lines(st.Log(t, c)), lines(journal))
}

func TestClonesOutliveAReusedBuffer(t *testing.T) {
	ctx, _, c := newBus(t)
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{LiveOnly: true, ReuseBuffer: true})
	st.Check(t, err)
	const count = 50
	publish := func(i int) error {
		_, err := c.Publish(ctx, st.JSON(fmt.Sprintf("T/a/b/%02d", i), "%d", 100+i).WithEnvelope(message.Envelope{ID: fmt.Sprint("id", i)}))
		return err
	}
	st.Check(t, publish(0))
	var clones []message.Message
	places := map[*byte]bool{}
	_ = subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
		clones, places[&m.Payload().Bytes()[0]] = append(clones, m.Clone()), true
		if len(clones) == count {
			return context.Canceled
		}
		return publish(len(clones))
	}})
	if len(clones) != count || len(places) > count/2 {
		t.Errorf("%d of %d messages came, in %d places", len(clones), count, len(places))
	}
	st.Equal(t, "the clones", lines(clones), lines(st.Log(t, c, "T")))
	for i, m := range clones {
		if id := m.Envelope().ID; id != fmt.Sprint("id", i) {
			t.Errorf("clone %d has the id %q", i, id)
		}
	}
}

func TestRunSaysWhyItEnded(t *testing.T) {
	ctx, address, _ := newBus(t)
	for name, test := range map[string]struct {
		end  func(*client.Client, *client.Subscription, context.CancelFunc)
		want error
	}{
		"context":      {func(_ *client.Client, _ *client.Subscription, cancel context.CancelFunc) { cancel() }, context.Canceled},
		"subscription": {func(_ *client.Client, s *client.Subscription, _ context.CancelFunc) { s.Close() }, client.ErrClosed},
		"client":       {func(c *client.Client, _ *client.Subscription, _ context.CancelFunc) { _ = c.Close() }, client.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			c := st.Connect(t, address, "app")
			s, err := c.Subscribe(ctx, client.SubscribeOptions{})
			st.Check(t, err)
			running, cancel := context.WithCancel(ctx)
			defer cancel()
			st.Refused(t, s.Run(running, client.Handlers{Idle: func(client.Position) error { test.end(c, s, cancel); return nil }}), test.want)
			st.Eventually(t, "the server has dropped the subscriber", func() bool { return len(st.Status(t, address).Subscribers) == 0 })
		})
	}
}

func TestAHandlersErrorIsNeverTakenForAnOutage(t *testing.T) {
	ctx, _, c := newBus(t)
	st.Publish(t, c, st.JSON("T/a/b/c", "1"))
	_, outage := client.Connect(ctx, client.Options{Servers: []string{st.NewProxy(t, "").Addr()}})
	st.Refused(t, outage, client.ErrUnavailable)
	s, err := c.Subscribe(ctx, client.SubscribeOptions{From: 1})
	st.Check(t, err)
	calls := 0
	if err := s.Run(ctx, client.Handlers{Message: func(message.Message) error { calls++; return outage }}); err != outage || calls != 1 { //nolint:errorlint // the very same value
		t.Errorf("after %d calls Run returned %v", calls, err)
	}
}

func TestASubscriptionWithNoSnapshotHasItsPositionBeforeItRuns(t *testing.T) {
	t.Parallel()
	ctx, _, c := newBus(t)
	for _, options := range []client.SubscribeOptions{{LiveOnly: true}, {From: 1}} {
		unrun, err := c.Subscribe(ctx, options)
		st.Check(t, err)
		unrun.Close()
		st.Publish(t, c, st.JSON("T/s/g/a", "1"))
		last := st.Publish(t, c, st.JSON("T/s/g/a", "2"))
		resumed := st.Watch(t, c, client.SubscribeOptions{After: unrun.Position()})
		st.Equal(t, "the stream after it", lines(resumed.Through(t, last)), lines(st.Log(t, c, "T")))
	}
}
