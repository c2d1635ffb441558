// Package load drives messages through a bus and checks what comes out.
//
// It knows no particular system, so all of them get the same messages, the same
// clock and the same checks.
package load

import (
	"context"
	"io"
	"time"
)

// The shape of the traffic. Message n goes to topic n % Topics.
const (
	PayloadBytes = 128
	Topics       = 10_000
)

// Bus is a running server. Each publisher and subscriber has its own
// connection, and gives up when the context that it was opened with ends.
type Bus interface {
	Publisher(ctx context.Context) (Publisher, error)
	// Subscribe returns once every later message is sure to reach sink.
	Subscribe(ctx context.Context, sink Sink) (io.Closer, error)
}

// Publisher is used by one goroutine, which may change a payload as soon as the
// call that took it returns.
type Publisher interface {
	// Send pipelines a message in the system's fastest way that keeps order.
	Send(ctx context.Context, topic int, payload []byte) error
	// Flush waits until all that was sent is acknowledged.
	Flush(ctx context.Context) error
	// Publish sends one message at once and waits for its acknowledgement.
	Publish(ctx context.Context, topic int, payload []byte) error
	io.Closer
}

// Sink takes what one subscriber gets.
type Sink interface {
	// Deliver is called by one goroutine at a time and does not keep payload.
	Deliver(payload []byte)
	// Fail reports, from any goroutine, that the subscription broke.
	Fail(err error)
}

// Span bounds a loop: it ends after Duration or MaxCount rounds, whichever is first.
type Span struct {
	Duration time.Duration
	MaxCount uint64
}

// WarmUp is the span to run, unmeasured, before s.
func (s Span) WarmUp() Span {
	return Span{Duration: min(s.Duration/5, time.Second), MaxCount: s.MaxCount}
}

// Repeat calls round at least once, then until the span or ctx ends or round fails.
func (s Span) Repeat(ctx context.Context, round func() error) error {
	start := time.Now()
	for count := uint64(1); ; count++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := round(); err != nil {
			return err
		}
		if count >= s.MaxCount || time.Since(start) >= s.Duration {
			return nil
		}
	}
}
