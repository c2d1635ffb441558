package client_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestCutConnectionsLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const count = 4000
			ctx, address, direct := newBus(t)
			toWriter, toReader := st.NewProxy(t, address), st.NewProxy(t, address)
			writer, reader := st.Connect(t, toWriter.Addr(), "writer"), st.Connect(t, toReader.Addr(), "reader")
			up, down := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
			toWriter.Ration(func() (int64, int64) { return up.Int64N(60 << 10), 100 + up.Int64N(2000) })
			toReader.Ration(func() (int64, int64) { return st.Endless, down.Int64N(100 << 10) })
			watcher := st.Watch(t, reader, client.SubscribeOptions{})

			var sent []client.Pending
			for n := range count {
				m := st.JSON(fmt.Sprintf("T%d/a/b/%d", n/500, n%7), "%d", n)
				if n%101 == 0 {
					m = m.WithCause(1 << 40)
				}
				pending, err := writer.Send(ctx, m)
				st.Check(t, err)
				if sent = append(sent, pending); n%60 == 0 {
					_, _ = pending.Wait(ctx) // it is checked below
				}
			}
			var want []string
			var last uint64
			for n, pending := range sent {
				ack, err := pending.Wait(ctx)
				if n%101 == 0 {
					st.Refused(t, err, client.ErrInvalidMessage)
					continue
				}
				st.Check(t, err)
				want, last = append(want, fmt.Sprintf("%d T%d/a/b/%d %d", ack.First, n/500, n%7, n)), ack.First
			}
			st.Equal(t, "the journal", lines(st.Log(t, direct)), want)
			st.Equal(t, "the stream", lines(watcher.Through(t, last)), want)
			st.Equal(t, "the log", lines(st.Log(t, reader)), want)
			if toWriter.Accepted() < 10 || toReader.Accepted() < 10 {
				t.Errorf("only %d and %d connections were made", toWriter.Accepted(), toReader.Accepted())
			}
		})
	}
}

func TestASnapshotCutPartWayArrivesWhole(t *testing.T) {
	ctx, address, direct := newBus(t)
	for n := range 3000 {
		_, err := direct.Send(ctx, st.JSON(fmt.Sprint("T/a/b/", n), "%d", n))
		st.Check(t, err)
	}
	st.Check(t, direct.Flush(ctx))
	proxy, allowance := st.NewProxy(t, address), int64(0)
	reader := st.Connect(t, proxy.Addr(), "reader")
	proxy.Ration(func() (int64, int64) { allowance += 70 << 10; return st.Endless, allowance })
	journal := st.Log(t, direct)
	st.Equal(t, "the snapshot", lines(st.Watch(t, reader, client.SubscribeOptions{}).Through(t, number(journal[2999]))), lines(journal))
}

func TestALongOutageFailsClearlyAndPasses(t *testing.T) {
	ctx, address, direct := newBus(t)
	proxy := st.NewProxy(t, address)
	c := st.ConnectWith(t, client.Options{Servers: []string{proxy.Addr()}, Application: "app", Timeout: 200 * time.Millisecond})
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	watcher.Through(t, st.Publish(t, c, st.JSON("T/a/b/c", "1")))

	proxy.Point("")
	_, err := watcher.Ended(t)
	st.Refused(t, err, client.ErrUnavailable)
	if _, err = c.Publish(ctx, st.JSON("T/a/b/c", "2")); errors.Is(err, client.ErrOutcomeUnknown) {
		_, err = c.Publish(ctx, st.JSON("T/a/b/c", "2")) // the first went into the connection that was cut
	}
	if st.Refused(t, err, client.ErrUnavailable); !strings.Contains(err.Error(), "200ms") {
		t.Errorf("%q does not say how long the client tried", err)
	}
	_, err = c.Snapshot(ctx, client.SnapshotOptions{})
	st.Refused(t, err, client.ErrUnavailable)

	proxy.Point(address)
	st.Publish(t, c, st.JSON("T/a/b/c", "3"))
	st.Equal(t, "the journal", st.Payloads(st.Log(t, c)), []string{"1", "3"})

	// Connections open, and none lives long enough to carry the message.
	proxy.Ration(func() (int64, int64) { return 4 << 10, st.Endless })
	_, err = c.Publish(ctx, st.JSON("T/a/b/c", "%q", strings.Repeat("x", 8<<10)))
	st.Refused(t, err, client.ErrOutcomeUnknown)
	proxy.Ration(nil)
	st.Publish(t, c, st.JSON("T/a/b/c", "4"))
	st.Equal(t, "the journal", st.Payloads(st.Log(t, direct)), []string{"1", "3", "4"})
}

func TestTheNextServerIsTried(t *testing.T) {
	_, address, _ := newBus(t)
	first, second := st.NewProxy(t, address), st.NewProxy(t, address)
	c := st.ConnectWith(t, client.Options{Servers: []string{first.Addr(), second.Addr()}})
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	st.Publish(t, c, st.JSON("T/a/b/c", "1"))
	first.Point("")
	st.Equal(t, "the stream", st.Payloads(watcher.Through(t, st.Publish(t, c, st.JSON("T/a/b/c", "2")))), []string{"1", "2"})
}

func TestAPositionIsOfOneBus(t *testing.T) {
	_, address, direct := newBus(t)
	_, elsewhere, stranger := newBus(t)
	for range 5 {
		st.Publish(t, stranger, st.JSON("Other/a/b/c", "0"))
	}
	proxy := st.NewProxy(t, address)
	watcher := st.Watch(t, st.Connect(t, proxy.Addr(), "reader"), client.SubscribeOptions{})
	watcher.Through(t, st.Publish(t, direct, st.JSON("T/a/b/c", "1")))
	proxy.Point(elsewhere)
	got, err := watcher.Ended(t)
	st.Refused(t, err, client.ErrPositionLost)
	st.Equal(t, "the stream", st.Payloads(got), []string{"1"})
}

// copyUntil copies In to Out, and stops dead after some messages or at the last.
func copyUntil(ctx context.Context, c *client.Client, messages int, last uint64) (done bool, _ error) {
	saved, err := c.LoadPosition(ctx, "copier")
	if err != nil || saved.Position.SequenceNumber >= last {
		return err == nil, err
	}
	options := client.SubscribeOptions{Filters: []string{"In"}, After: saved.Position}
	if saved.Version == 0 {
		options.From = 1
	}
	s, err := c.Subscribe(ctx, options)
	if err != nil {
		return false, err
	}
	var batch client.Batch
	copied, _ := strconv.Atoi(string(saved.Note))
	err = s.Run(ctx, client.Handlers{Message: func(m message.Message) error {
		if messages--; messages < 0 {
			return errEnough
		}
		batch.Add(st.JSON("Out/a/b/c", "[%s,%d]", m.Payload(), copied).WithCause(number(m)))
		if copied++; batch.Len() < 5 && number(m) < last {
			return nil
		}
		saved.Position, saved.Note = s.Position(), []byte(strconv.Itoa(copied))
		batch.SavePosition(saved)
		ack, err := c.PublishBatch(ctx, &batch)
		if batch.Reset(); err == nil && number(m) == last {
			return errEnough
		}
		saved.Version = ack.Last
		return err
	}})
	if errors.Is(err, errEnough) || errors.Is(err, client.ErrConflict) {
		return false, nil
	}
	return false, err
}

func TestInterruptedRivalCopiersCopyExactlyOnce(t *testing.T) {
	ctx, address, c := newBus(t)
	var want []string
	var last uint64
	for n := range 303 {
		want, last = append(want, fmt.Sprintf("[%d,%d]", n, n)), st.Publish(t, c, st.JSON("In/a/b/c", "%d", n))
	}
	var group errgroup.Group
	for seed := range uint64(2) {
		group.Go(func() error {
			for random := rand.New(rand.NewPCG(seed, 3)); ; {
				own, err := client.Connect(ctx, client.Options{Servers: []string{address}, Application: "app"})
				if err != nil {
					return err
				}
				done, err := copyUntil(ctx, own, random.IntN(40), last)
				if err = errors.Join(err, own.Close()); done || err != nil {
					return err
				}
			}
		})
	}
	st.Check(t, group.Wait())
	st.Equal(t, "the copies", st.Payloads(st.Log(t, c, "Out")), want)

	foreign, err := st.Connect(t, address, "other").LoadPosition(ctx, "copier")
	st.Check(t, err)
	saved, err := c.LoadPosition(ctx, "copier")
	st.Check(t, err)
	var batch client.Batch
	batch.ForgetPosition(saved)
	_, err = c.PublishBatch(ctx, &batch)
	st.Check(t, err)
	forgotten, err := c.LoadPosition(ctx, "copier")
	if err != nil || saved.Version == 0 || foreign.Version != 0 || forgotten.Version != 0 {
		t.Errorf("versions: saved %d, another application's %d, forgotten %d; %v", saved.Version, foreign.Version, forgotten.Version, err)
	}
}

func TestCloseStoresWhatWasSentAndLeavesNoGoroutine(t *testing.T) {
	st.OnlyOnFiles(t, "the NATS server's goroutines would count")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, s := st.Context(t), st.Start(t, server.Options{})
	c, reader := st.Connect(t, s.Addr(), "app"), st.Connect(t, s.Addr(), "reader")
	watcher := st.Watch(t, c, client.SubscribeOptions{})
	_, err := c.Subscribe(ctx, client.SubscribeOptions{}) // never run
	st.Check(t, err)
	for range 1000 {
		_, err := c.Send(ctx, st.JSON("T/a/b/c", "1"))
		st.Check(t, err)
	}
	st.Check(t, c.Close())
	st.Check(t, c.Close())
	_, err = watcher.Ended(t)
	st.Refused(t, err, client.ErrClosed)
	_, err = c.Publish(ctx, st.JSON("T/a/b/c", "2"))
	st.Refused(t, err, client.ErrClosed)
	_, err = c.Snapshot(ctx, client.SnapshotOptions{})
	st.Refused(t, err, client.ErrClosed)
	st.Equal(t, "the journal", st.Payloads(st.Log(t, reader)), slices.Repeat([]string{"1"}, 1000))
	st.Check(t, reader.Close())
	st.Eventually(t, "the server has no connection", func() bool { return st.Status(t, s.Addr()).Connections == 0 })
	st.Check(t, s.Close())
}
