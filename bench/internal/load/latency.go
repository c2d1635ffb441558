package load

import (
	"context"
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latencies is a distribution of times, kept to three significant digits.
type Latencies struct {
	histogram *hdrhistogram.Histogram
}

func newLatencies() Latencies { return Latencies{hdrhistogram.New(1, int64(time.Minute), 3)} }

func (l Latencies) record(took time.Duration) error { return l.histogram.RecordValue(int64(took)) }

// Percentile returns the time that percent of the samples did not exceed.
func (l Latencies) Percentile(percent float64) time.Duration {
	return time.Duration(l.histogram.ValueAtPercentile(percent))
}

// Sample calls timed through a warm-up and then through span, and keeps the
// times from the latter.
func Sample(ctx context.Context, span Span, timed func() (time.Duration, error)) (Latencies, error) {
	latencies := newLatencies()
	record := func() error {
		took, err := timed()
		if err != nil {
			return err
		}
		return latencies.record(took)
	}
	if err := span.WarmUp().Repeat(ctx, record); err != nil {
		return Latencies{}, err
	}
	latencies.histogram.Reset()
	return latencies, span.Repeat(ctx, record)
}

// OneAtATime adds a subscriber and times each message from just before it is
// published to its delivery. The next starts once the last is both delivered
// and acknowledged. It must be the only use of the rig.
func (r *Rig) OneAtATime(span Span) (Latencies, error) {
	arrivals := make(chan time.Time, 1)
	s := &subscriber{}
	s.after = func() {
		if s.due > Topics {
			arrivals <- time.Now()
		}
	}
	if err := r.add(s); err != nil {
		return Latencies{}, err
	}
	if err := r.touchTopics(); err != nil {
		return Latencies{}, err
	}

	// One ticker for the whole run, as a timer for each message would show in the figures.
	watchdog := time.NewTicker(r.patience)
	defer watchdog.Stop()
	return Sample(r.ctx, span, func() (time.Duration, error) {
		topic, start := r.next(), time.Now()
		if err := r.publisher.Publish(r.ctx, topic, r.payload); err != nil {
			return 0, fmt.Errorf("publishing: %w", err)
		}
		for time.Since(start) < r.patience {
			select {
			case arrival := <-arrivals:
				return arrival.Sub(start), nil
			case <-r.ctx.Done():
				return 0, context.Cause(r.ctx)
			case <-watchdog.C:
			}
		}
		return 0, r.starved(s)
	})
}
