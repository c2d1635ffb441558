package server_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// flood sends messages over 1,000 topics, and allocates nothing for each.
type flood struct {
	t        *testing.T
	client   *client.Client
	messages []message.Message
}

func newFlood(t *testing.T, address string, payloadBytes int) *flood {
	f, payload := &flood{t: t, client: st.Connect(t, address, "flood")}, message.Bytes(make([]byte, payloadBytes))
	for i := range 1000 {
		f.messages = append(f.messages, message.New(message.MustParseTopic(fmt.Sprint("Flood/a/b/", i)), payload))
	}
	return f
}

func (f *flood) send(count int) {
	ctx := st.Context(f.t)
	for i := range count {
		if _, err := f.client.Send(ctx, f.messages[i%len(f.messages)]); err != nil {
			f.t.Fatal(err)
		}
	}
	st.Check(f.t, f.client.Flush(ctx))
}

// counter is a subscriber that keeps nothing, and insists on the publisher's order.
type counter struct {
	*client.Subscription
	seen uint64
}

func newCounter(t *testing.T, address, name string) *counter {
	s, err := st.Connect(t, address, name).Subscribe(st.Context(t), client.SubscribeOptions{Filters: []string{"Flood/a"}})
	st.Check(t, err)
	return &counter{Subscription: s}
}

// start runs the counter until it has seen a total, and returns a wait for that.
func (c *counter) start(t *testing.T, total uint64) (wait func()) {
	errAll, ended, ctx := errors.New("all seen"), make(chan error, 1), st.Context(t)
	go func() {
		ended <- c.Run(ctx, client.Handlers{Message: func(m message.Message) error {
			if c.seen++; m.Header().ApplicationSequenceNumber != c.seen {
				return fmt.Errorf("message %d of the flood is %s", c.seen, m)
			} else if c.seen == total {
				return errAll
			}
			return nil
		}})
	}()
	return func() { st.Refused(t, <-ended, errAll) }
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only sets aside what lies spare in a sync.Pool
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAStalledSubscriberCostsLittleAndCatchesUp(t *testing.T) {
	st.OnlyOnFiles(t, "the NATS server's heap would count")
	const warmUp, count, payloadBytes = 25_000, 100_000, 2 << 10
	address := st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
	f, stalled, healthy := newFlood(t, address, payloadBytes), newCounter(t, address, "stalled"), newCounter(t, address, "healthy")
	wait := healthy.start(t, warmUp+count)
	f.send(warmUp) // The publisher's and the journal's buffers grow by chance, and have nothing to do with the stall.
	before := liveHeap()
	f.send(count)
	wait()
	if grown := liveHeap() - before; grown > count*payloadBytes/4 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	if !slices.ContainsFunc(st.Status(t, address).Subscribers, func(s httpapi.Subscriber) bool { return s.Replaying && s.Lag > count/2 }) {
		t.Errorf("the status shows nobody behind: %v", st.Status(t, address).Subscribers)
	}
	wait = stalled.start(t, warmUp+count+count/10)
	f.send(count / 10)
	wait()
}

func TestTheSteadyStateAllocatesNothingForAMessage(t *testing.T) {
	const count = 200_000
	address := st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
	f := newFlood(t, address, 128)
	wait := newCounter(t, address, "reader").start(t, count+count/4)
	f.send(count / 4)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.send(count)
	wait()
	runtime.ReadMemStats(&after)
	// The clients are counted too, and they allocate for each frame.
	if allocations := after.Mallocs - before.Mallocs; allocations > count/10 {
		t.Errorf("%d messages took %d allocations", count, allocations)
	}
}

func TestALoneMessageAllocatesNothingInTheServer(t *testing.T) {
	st.OnlyOnFiles(t, "the NATS server's allocations would count")
	s := st.Start(t, server.Options{Sync: server.SyncInterval})
	st.Publish(t, st.Connect(t, s.Addr(), "app"), st.JSON("T/a/b/c", "0"))
	publisher, subscriber := dialRaw(t, s.Addr()).open(1, false), dialRaw(t, s.Addr())
	subscriber.write((&wire.Subscribe{Filters: []message.Filter{{}}, From: wire.FromNow, Follow: true}).Append(nil))
	subscriber.await(wire.KindLive) // or the first message might come before its start
	frame, acked := publishFrame(1, record(draft("c"))), uint64(0)
	read := func(r *raw, wanted wire.Kind) {
		for {
			kind, body, err := r.frames.Next()
			if err != nil {
				t.Fatal(err)
			} else if kind == wanted && (kind == wire.KindAck || len(body) > wire.LiveHeaderSize) {
				return
			}
		}
	}
	allocations := testing.AllocsPerRun(5000, func() {
		wire.PutPublishHeader(frame[wire.FrameHeaderSize:], acked+1, acked)
		if _, err := publisher.socket.Write(frame); err != nil {
			t.Fatal(err)
		}
		read(publisher, wire.KindAck)
		read(subscriber, wire.KindLive)
		acked++
	})
	if allocations != 0 {
		t.Errorf("each message took %v allocations", allocations)
	}
}
