package main

import (
	"context"
	"fmt"
	"testing"

	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestEachTradeCountsOnceThroughRestartsOfEitherSide(t *testing.T) {
	s := st.StartLasting(t, server.Options{Sync: server.SyncInterval})
	feed := st.Connect(t, s.Addr(), "feed")
	var want []string
	trade := func() {
		for range 700 {
			_, err := feed.Send(st.Context(t), st.JSON("Trade/desk/eu/VOD", `{"qty":2}`))
			st.Check(t, err)
			want = append(want, fmt.Sprintf(`{"qty":%d}`, 2*len(want)+2))
		}
		st.Publish(t, feed, st.JSON("Trade/desk/eu/VOD", `{"qty":"many"}`))
	}
	caughtUp := func() {
		st.Eventually(t, "every trade is counted", func() bool { return len(st.Log(t, feed, "Position")) >= len(want) })
	}
	for range 2 {
		trade()
		trade()
		ctx, stop := context.WithCancel(st.Context(t))
		ended := make(chan error, 1)
		go func() { ended <- run(ctx, s.Addr()) }()
		caughtUp()
		trade()
		s.Restart(t)
		caughtUp()
		stop()
		st.Refused(t, <-ended, context.Canceled)
	}
	st.Equal(t, "the positions", st.Payloads(st.Log(t, feed, "Position")), want)
}
