package load

import (
	"fmt"
	"math"
	"time"
)

const (
	// burst is how many messages go out between two looks at the clock. It divides Topics.
	burst = 250
	// maxLead is how far the publisher may run ahead of a subscriber. A system
	// with no flow control of its own would otherwise drop messages. It must be
	// above any publisher's batch size.
	maxLead = 100_000
)

// Flow is a number of messages that went all the way, and the time they took.
type Flow struct {
	Messages uint64
	Elapsed  time.Duration
}

// PerSecond is the rate of messages.
func (f Flow) PerSecond() float64 { return float64(f.Messages) / f.Elapsed.Seconds() }

// WarmUp uses every topic once, then floods for the warm-up of span.
func (r *Rig) WarmUp(span Span) error {
	if err := r.touchTopics(); err != nil {
		return err
	}
	_, err := r.Flood(span.WarmUp())
	return err
}

// touchTopics sends one message to each topic, as the first may cost more than
// later ones. The run's own deadline bounds its time.
func (r *Rig) touchTopics() error {
	_, err := r.Flood(Span{Duration: math.MaxInt64, MaxCount: Topics})
	return err
}

// Flood publishes as fast as the bus allows. The clock stops when the last
// message has been both acknowledged and received.
func (r *Rig) Flood(span Span) (Flow, error) {
	r.countInBursts(true)
	defer r.countInBursts(false)
	first, start := r.sent, time.Now()
	bursts := Span{Duration: span.Duration, MaxCount: span.MaxCount / burst}
	if err := bursts.Repeat(r.ctx, r.sendBurst); err != nil {
		return Flow{}, err
	}
	if err := r.drain(); err != nil {
		return Flow{}, err
	}
	return Flow{Messages: r.sent - first, Elapsed: time.Since(start)}, nil
}

// drain waits until all that was sent is both acknowledged and received.
func (r *Rig) drain() error {
	if err := r.publisher.Flush(r.ctx); err != nil {
		return fmt.Errorf("flushing: %w", err)
	}
	return r.awaitDelivery(r.sent)
}

func (r *Rig) countInBursts(on bool) {
	for _, s := range r.subscribers {
		s.inBursts.Store(on)
	}
}

// sendBurst ends on a multiple of burst, where subscribers tell their count.
func (r *Rig) sendBurst() error {
	if err := r.send(burst - int(r.sent%burst)); err != nil {
		return err
	}
	return r.limitLead()
}

func (r *Rig) limitLead() error { return r.awaitDelivery(r.sent - min(r.sent, maxLead)) }

func (r *Rig) send(count int) error {
	for range count {
		if err := r.publisher.Send(r.ctx, r.next(), r.payload); err != nil {
			return fmt.Errorf("sending: %w", err)
		}
	}
	return nil
}
