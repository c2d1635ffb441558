package follower_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/follower"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

func TestABatchPastARelaysBoundIsPassedByLoadingTheCacheAgain(t *testing.T) {
	t.Parallel()
	const most, each = 3 << 20, 16 << 10
	address := st.Start(t, quick).Addr()
	f := &follower.Follower{Addresses: []string{address}, Hello: dial.Hello{Application: "relay"}, Logger: slog.New(slog.DiscardHandler)}
	f.HoldAtMost(most)
	ctx, stop := context.WithCancel(st.Context(t))
	host, ended := make(copies, 2), make(chan error, 1)
	go func() { ended <- f.Run(ctx, host) }()
	defer func() { stop(); st.Check(t, <-ended) }()
	st.Eventually(t, "the relay has loaded", func() bool { return len(host) > 0 })

	c := st.Connect(t, address, "app")
	publish := func(size int) uint64 {
		var batch client.Batch
		for n := range size / each {
			batch.Add(st.JSON("Q/s/g/i", `[%d,"%s"]`, n, strings.Repeat("x", each)))
		}
		ack, err := c.PublishBatch(ctx, &batch)
		st.Check(t, err)
		return ack.Last
	}
	reached := func(served follower.Copy) uint64 {
		head, _ := served.Relay.Head()
		return head.Sequence
	}
	first, within := <-host, publish(most/2)
	st.Eventually(t, "the batch within the bound is taken in", func() bool { return reached(first) >= within })

	past := publish(most + most/2)
	st.Eventually(t, "the relay has passed the larger batch", func() bool { return len(host) > 0 || reached(first) >= past })
	if reached(first) > within {
		t.Fatalf("the first copy went on from %d to %d", within, reached(first))
	}
	if second := <-host; reached(second) < past {
		t.Errorf("the second copy stands at %d, and the batch ends at %d", reached(second), past)
	}
}
