package load

import (
	"context"
	"fmt"
	"time"
)

const (
	// The steady load is steadyBurst messages every steadyPause, each burst acknowledged before the next.
	steadyBurst, steadyPause = 100, 10 * time.Millisecond
	// leadIn is how long it runs before a fault.
	leadIn = 200 * time.Millisecond
)

// Fault is something that happens to one process of a cluster.
type Fault struct {
	Strike func() error
	// Settle waits until the others have taken over the process's work.
	Settle func(context.Context) error
	// Mend brings the process back, and waits until the cluster is whole.
	Mend func(context.Context) error
}

// Outage strikes under a steady load, with messages in flight. It returns the
// time from just before that to the acknowledgement of a message published after
// it. A process may still answer for a moment, so if a later burst waits longer
// before the fault has settled, that wait counts instead.
func (r *Rig) Outage(fault Fault) (time.Duration, error) {
	lead := func(context.Context) error {
		time.Sleep(leadIn)
		return nil
	}
	if _, err := r.steadilyDuring(lead); err != nil {
		return 0, err
	}
	resumed, err := r.strike(fault)
	if err != nil {
		return 0, err
	}
	longest, err := r.steadilyDuring(fault.Settle)
	if err != nil {
		return 0, err
	}
	if _, err := r.steadilyDuring(fault.Mend); err != nil {
		return 0, err
	}
	return max(resumed, longest), r.awaitDelivery(r.sent)
}

func (r *Rig) strike(fault Fault) (time.Duration, error) {
	if err := r.send(steadyBurst); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := fault.Strike(); err != nil {
		return 0, err
	}
	err := r.sendAndFlush(1)
	return time.Since(start), err
}

// steadilyDuring publishes until one burst after work has ended, and returns the longest that a burst took.
func (r *Rig) steadilyDuring(work func(context.Context) error) (longest time.Duration, _ error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := work(r.ctx); err != nil {
			r.fail(err)
		}
	}()
	pace := time.NewTicker(steadyPause)
	defer pace.Stop()
	for last := false; !last; {
		select {
		case <-done:
			last = true
		case <-pace.C:
		}
		start := time.Now()
		if err := r.sendAndFlush(steadyBurst); err != nil {
			r.fail(err)
			<-done // It may be starting a process.
			break
		}
		longest = max(longest, time.Since(start))
	}
	return longest, context.Cause(r.ctx)
}

func (r *Rig) sendAndFlush(count int) error {
	if err := r.send(count); err != nil {
		return err
	}
	if err := r.publisher.Flush(r.ctx); err != nil {
		return fmt.Errorf("flushing: %w", err)
	}
	return nil
}
