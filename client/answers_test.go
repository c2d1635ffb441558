package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func quickBus(t *testing.T) (address string) {
	st.OnlyOnFiles(t, "publishes must follow each other quickly")
	return st.Start(t, server.Options{Sync: server.SyncInterval}).Addr()
}

// warm publishes until the client reads its own answers.
func warm(t *testing.T, c *client.Client) {
	t.Helper()
	for ctx := st.Context(t); !c.ReadsOwnAnswers(); {
		_, err := c.Publish(ctx, st.JSON("Warm/a/b/c", "0"))
		st.Check(t, err)
	}
}

func TestAPublishThatReadsItsOwnAnswerRidesOutWhatAnyOtherDoes(t *testing.T) {
	for _, strategy := range []client.IdleStrategy{client.Park, client.Spin} {
		t.Run(fmt.Sprint("strategy ", strategy), func(t *testing.T) {
			ctx, address := st.Context(t), quickBus(t)
			proxy := st.NewProxy(t, address)
			c := st.ConnectWith(t, client.Options{Servers: []string{proxy.Addr()}, Application: "app", Idle: strategy})
			st.Publish(t, c, st.JSON("T/a/b/c", "0"))

			warm(t, c)
			proxy.Mute()
			brief, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
			defer cancel()
			if _, err := c.Publish(brief, st.JSON("T/a/b/c", "1")); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("a publish to a mute server ended with %v", err)
			}
			proxy.Unmute()
			st.Check(t, c.Flush(ctx))
			if st.Publish(t, c, st.JSON("T/a/b/c", "2")); proxy.Accepted() != 1 {
				t.Errorf("the end of a context cost %d connections", proxy.Accepted()-1)
			}

			warm(t, c)
			proxy.Point(address)
			st.Publish(t, c, st.JSON("T/a/b/c", "3"))

			warm(t, c)
			connections := proxy.Accepted()
			proxy.Point(address)
			st.Eventually(t, "it notices the cut with nothing to publish", func() bool { return proxy.Accepted() > connections })

			// The context may have ended before the message was taken.
			if got := fmt.Sprint(st.Payloads(st.Log(t, c, "T"))); got != "[0 1 2 3]" && got != "[0 2 3]" {
				t.Errorf("the journal has %s", got)
			}
		})
	}
}

func TestAnswersReachTheirCallersWhoeverReadsThem(t *testing.T) {
	ctx, c := st.Context(t), st.Connect(t, quickBus(t), "app")
	want := map[uint64]string{}
	for round := range 40 {
		warm(t, c)
		var acks [3]client.Ack
		var all errgroup.Group
		for i := range acks {
			all.Go(func() (err error) {
				m := st.JSON(fmt.Sprintf("T%d/a/b/c", round/8), "%d", round*len(acks)+i)
				if (round+i)%3 != 0 {
					acks[i], err = c.Publish(ctx, m)
					return err
				}
				pending, err := c.Send(ctx, m)
				if err == nil {
					acks[i], err = pending.Wait(ctx)
				}
				return err
			})
		}
		st.Check(t, all.Wait())
		for i, ack := range acks {
			want[ack.First] = fmt.Sprint(round*len(acks) + i)
		}
	}
	stored := st.Log(t, c, "T0", "T1", "T2", "T3", "T4")
	st.Equal(t, "the payloads", st.Payloads(stored), st.Map(stored, func(m message.Message) string { return want[number(m)] }))
	if len(stored) != 120 {
		t.Errorf("%d messages were stored", len(stored))
	}
}

// The server is in this process, so its allocations count too.
func TestALonePublishAllocatesOnlyItsFrame(t *testing.T) {
	c, m := st.Connect(t, quickBus(t), "app"), message.New(message.MustParseTopic("T/a/b/c"), message.Bytes(make([]byte, 128)))
	for name, test := range map[string]struct {
		publish func() error
		most    float64
	}{
		"Publish": {func() error { _, err := c.Publish(context.Background(), m); return err }, 1},
		"Send, and a channel to wait on": {func() error {
			_, err := c.Send(context.Background(), m)
			return errors.Join(err, c.Flush(context.Background()))
		}, 2},
	} {
		if allocations := testing.AllocsPerRun(1000, func() { st.Check(t, test.publish()) }); allocations > test.most {
			t.Errorf("%s: %v allocations, want at most %v", name, allocations, test.most)
		}
	}
}
