package load

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// Shares is how many subscribers divide the topics. Topic n is in share n % Shares. It divides Topics.
const Shares = 1000

// Divided is a bus on which one filter selects one share of the topics.
type Divided interface {
	Bus
	// SubscribeShare is Subscribe for one share.
	SubscribeShare(ctx context.Context, share int, sink Sink) (io.Closer, error)
}

// shareSink checks that it gets every Shares'th message.
type shareSink struct {
	next atomic.Uint64
	rig  *Rig
}

func (s *shareSink) Fail(err error) { s.rig.fail(fmt.Errorf("subscriber: %w", err)) }

func (s *shareSink) Deliver(payload []byte) {
	if number, intact := numberOf(payload); !intact || number != s.next.Load() {
		s.Fail(fmt.Errorf("got message %d in place of %d", number, s.next.Load()))
	}
	s.next.Add(Shares)
}

// FloodShares is a warm-up and a Flood in which every message goes to one of
// Shares subscribers. The clock stops when they all have their last.
func FloodShares(ctx context.Context, bus Divided, span Span) (flow Flow, _ error) {
	var connections []io.Closer
	defer func() {
		for _, connection := range connections {
			_ = connection.Close() // The verdict is in already.
		}
	}()
	err := Drive(ctx, bus, func(rig *Rig) error {
		sinks := make([]shareSink, Shares)
		for share := range sinks {
			sinks[share].rig = rig
			sinks[share].next.Store(uint64(share))
			connection, err := bus.SubscribeShare(rig.ctx, share, &sinks[share])
			if err != nil {
				return fmt.Errorf("subscribing: %w", err)
			}
			connections = append(connections, connection)
		}
		if err := rig.WarmUp(span); err != nil {
			return err
		}
		if err := rig.awaitShares(sinks); err != nil {
			return err
		}
		start := time.Now()
		published, err := rig.Flood(span)
		if err != nil {
			return err
		}
		err = rig.awaitShares(sinks)
		flow = Flow{Messages: published.Messages, Elapsed: time.Since(start)}
		return err
	})
	return flow, err
}

// awaitShares is bounded by the run's own deadline.
func (r *Rig) awaitShares(sinks []shareSink) error {
	for share := range sinks {
		for ; sinks[share].next.Load() < r.sent; time.Sleep(pollInterval) {
			if r.ctx.Err() != nil {
				return context.Cause(r.ctx)
			}
		}
	}
	return nil
}
