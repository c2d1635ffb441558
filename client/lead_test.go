package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestADeposedLeaderIsFencedOut(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{Sync: server.SyncInterval}), st.Context(t)
	cable := st.NewProxy(t, s.Addr())
	first, second := st.Connect(t, cable.Addr(), "pricer"), st.Connect(t, s.Addr(), "pricer")
	quote := st.JSON("Quote/p/fx/EUR", "1")
	refused := func(c *client.Client) {
		t.Helper()
		_, err := c.Publish(ctx, quote)
		st.Refused(t, err, client.ErrNotLeader)
	}
	err := first.Lead(ctx, client.LeadOptions{Lease: 2 * time.Second}, func(leading context.Context, old client.Term) error {
		last := st.Publish(t, old.Client, quote)
		refused(second)
		refused(first)
		applications, err := second.Applications(ctx)
		if err != nil || !slices.ContainsFunc(applications, func(a client.Application) bool {
			return a.Name == "pricer" && a.Fence == old.Fence && a.Publishers == 3
		}) {
			t.Errorf("connected: %+v, %v", applications, err)
		}

		cable.Point("")
		st.Check(t, second.Lead(ctx, client.LeadOptions{Lease: time.Minute}, func(_ context.Context, term client.Term) error {
			if term.Fence <= last {
				t.Errorf("the new leader would read to %d, and the old one published %d", term.Fence, last)
			}
			cable.Point(s.Addr())
			refused(old.Client)
			st.Publish(t, term.Client, quote)
			return nil
		}))
		refused(old.Client) // also while nobody leads
		st.Publish(t, second, quote)
		<-leading.Done()
		return leading.Err()
	})
	st.Refused(t, err, client.ErrNotLeader)
	if n := len(st.Log(t, second, "Quote")); n != 3 {
		t.Errorf("%d quotes", n)
	}
}

func TestATermOutlastsARestartAndEndsWhenItsLeaderReturns(t *testing.T) {
	t.Parallel()
	s, ctx := st.StartLasting(t, server.Options{}), st.Context(t)
	first, second := st.Connect(t, s.Addr(), "pricer"), st.Connect(t, s.Addr(), "pricer")
	options, errDone := client.LeadOptions{Lease: 5 * time.Minute}, errors.New("done")
	fences := make(chan uint64, 1)
	var last uint64
	err := first.Lead(ctx, options, func(_ context.Context, term client.Term) error {
		go second.Lead(ctx, options, func(_ context.Context, term client.Term) error { fences <- term.Fence; return nil }) //nolint:errcheck // fences shows it
		s.Restart(t)
		last = st.Publish(t, term.Client, st.JSON("Quote/p/fx/EUR", "1"))
		return errDone
	})
	if fence := <-fences; !errors.Is(err, errDone) || fence <= last {
		t.Errorf("got %v, then a term at %d after message %d", err, fence, last)
	}
}

func TestNoTermGoesToACandidateThatHasLeft(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	first, options := st.Connect(t, s.Addr(), "pricer"), client.LeadOptions{Lease: 5 * time.Minute}
	st.Check(t, first.Lead(ctx, options, func(context.Context, client.Term) error {
		waiting, giveUp := context.WithTimeout(ctx, 100*time.Millisecond)
		defer giveUp()
		st.Refused(t, st.Connect(t, s.Addr(), "pricer").Lead(waiting, options, nil), context.DeadlineExceeded)
		return nil
	}))
	st.Publish(t, first, st.JSON("Quote/p/fx/EUR", "1"))
	if terms := st.Log(t, first, "ordo.leader"); len(terms) != 2 {
		t.Errorf("%d messages for one term's start and end", len(terms))
	}
}
