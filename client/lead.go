package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// LeadOptions configure an election.
type LeadOptions struct {
	_ [0]func()

	// Lease is how long a leader may be silent before another takes over:
	// 100 ms to five minutes. The default is three seconds.
	Lease time.Duration
}

// Term is one instance's time as its application's leader.
type Term struct {
	_ [0]func()

	// Client publishes as the leader. While an application has a leader the bus
	// refuses its other clients' messages, and this one's once the term is over,
	// with [ErrNotLeader]. It is closed when the term ends.
	Client *Client
	// Fence is the fencing number, higher for each term. It is a sequence
	// number: read up to it to learn all that earlier leaders published.
	Fence uint64
}

// Lead waits until this instance is its application's leader, and then calls
// lead. That function's context ends, with [ErrNotLeader] as its cause, when
// the term is lost. Once it returns, the term is given up and Lead returns
// its error, or ErrNotLeader in place of the [context.Canceled] of a lost term.
func (c *Client) Lead(ctx context.Context, options LeadOptions, lead func(context.Context, Term) error) error {
	lease := cmp.Or(options.Lease, 3*time.Second)
	campaign := wire.Campaign{Candidate: rand.Text(), LeaseMs: lease.Milliseconds()}
	var term wire.Term
	for term.Fence == 0 {
		if err := c.call(ctx, wire.CallLead, campaign, &term); err != nil {
			return public(err)
		}
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
		defer cancel()
		_ = c.call(ctx, wire.CallResign, term, nil) // or else the lease runs out
	}()
	leader := newClient(c.life, c.options, term.Fence)
	leader.sharesMemory.Store(c.SharesMemory())
	c.mu.Lock()
	leader.servers, leader.lastWrite = c.servers, c.lastWrite
	c.mu.Unlock()

	renewing, stopRenewing := context.WithCancel(c.life)
	leading, end := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { end(public(c.renew(renewing, term, lease))) })
	defer renewer.Wait()
	defer stopRenewing()
	defer leader.Close() // should lead panic
	err := lead(leading, Term{Client: leader, Fence: term.Fence})
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = cmp.Or(context.Cause(leading), err)
	}
	return cmp.Or(err, leader.Close())
}

// renew keeps a term alive, and returns why it could not.
func (c *Client) renew(ctx context.Context, term wire.Term, lease time.Duration) error {
	ticker := time.NewTicker(lease / 4)
	defer ticker.Stop()
	for renewed := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		asked := time.Now()
		attempt, cancel := context.WithDeadline(ctx, renewed.Add(lease))
		err := c.call(attempt, wire.CallRenew, term, nil)
		if cancel(); problem.Has(err, problem.NotLeader) {
			return err
		} else if err != nil {
			return problem.New(problem.NotLeader, "the lease could not be renewed within %s: %v", lease, err).Fix("seek to lead again")
		}
		renewed = asked
	}
}
