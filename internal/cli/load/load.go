// Package load measures a bus from a publisher to a subscriber, and fails
// unless every message arrives once, whole and in order.
package load

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Type is the type of the messages.
const Type = "OrdoBench"

// LeastPayloadBytes is the room for a message's index and its mark.
const LeastPayloadBytes = 9

const (
	markAt       = 8 // the byte after the index is 1 if the publisher is waiting for this message
	deliveryTime = time.Minute
)

// Plan says how much to send. Each of the two parts ends at its count or after Duration.
type Plan struct {
	Messages, RoundTrips uint64
	Duration             time.Duration
	PayloadBytes, Topics int
	CacheMode            message.CacheMode

	sent atomic.Uint64
}

// Result is what was measured.
type Result struct {
	Messages          uint64  `json:"messages"`
	PayloadBytes      int     `json:"payloadBytes"`
	Topics            int     `json:"topics"`
	Seconds           float64 `json:"seconds"`
	MessagesPerSecond int64   `json:"messagesPerSecond"`

	RoundTrips int           `json:"roundTrips"`
	P50        time.Duration `json:"p50Nanos"`
	P99        time.Duration `json:"p99Nanos"`
	Max        time.Duration `json:"maxNanos"`
}

// Progress returns about how many messages have been sent, and the most that will be. Any goroutine may call it.
func (p *Plan) Progress() (done, total uint64) { return p.sent.Load(), p.Messages + p.RoundTrips }

type run struct {
	*Plan
	client   *client.Client
	topics   []message.Topic
	payload  []byte
	next     uint64
	arrivals chan time.Time // of marked messages
}

// Run floods the bus, then times messages one at a time.
func (p *Plan) Run(ctx context.Context, c *client.Client) (Result, error) {
	r := &run{Plan: p, client: c, payload: make([]byte, p.PayloadBytes), arrivals: make(chan time.Time, 1)}
	source := rand.Text()[:8] // keeps runs at the same time apart
	for i := range p.Topics {
		r.topics = append(r.topics, message.Topic{Type: Type, Source: source, Group: "g", ID: strconv.Itoa(i)})
	}
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{Type + "/" + source}, LiveOnly: true})
	if err != nil {
		return Result{}, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		check := checker{payloadBytes: p.PayloadBytes}
		fail(subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
			marked, err := check.next(m.Payload().Bytes())
			if marked {
				r.arrivals <- time.Now() // has room: one marked message is out at a time
			}
			return err
		}}))
	}()
	result := Result{PayloadBytes: p.PayloadBytes, Topics: p.Topics}
	if err = r.flood(ctx, &result); err == nil {
		err = r.pingPong(ctx, &result)
	}
	fail(nil)
	<-stopped
	return result, err
}

func (r *run) message(marked bool) message.Message {
	binary.BigEndian.PutUint64(r.payload, r.next)
	if r.payload[markAt] = 0; marked {
		r.payload[markAt] = 1
	}
	topic := r.topics[r.next%uint64(len(r.topics))]
	r.next++
	return message.New(topic, message.Bytes(r.payload)).WithCacheMode(r.CacheMode)
}

func (r *run) flood(ctx context.Context, result *Result) error {
	const clockEvery = 256
	start := time.Now()
	for last := false; !last; {
		if last = r.next+1 == r.Messages; r.next%clockEvery == 0 {
			r.sent.Store(r.next)
			last = last || time.Since(start) >= r.Duration
		}
		if _, err := r.client.Send(ctx, r.message(last)); err != nil {
			return err
		}
	}
	if err := r.client.Flush(ctx); err != nil {
		return err
	}
	_, err := r.arrival(ctx)
	result.Messages, result.Seconds = r.next, max(time.Since(start), time.Nanosecond).Seconds()
	result.MessagesPerSecond = int64(float64(result.Messages) / result.Seconds)
	return err
}

func (r *run) pingPong(ctx context.Context, result *Result) error {
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || uint64(len(times)) < r.RoundTrips && time.Since(start) < r.Duration; {
		sent := time.Now()
		if _, err := r.client.Publish(ctx, r.message(true)); err != nil {
			return err
		}
		arrived, err := r.arrival(ctx)
		if err != nil {
			return err
		}
		times = append(times, arrived.Sub(sent))
		r.sent.Store(r.Messages + uint64(len(times)))
	}
	slices.Sort(times)
	n := len(times)
	result.RoundTrips, result.P50, result.P99, result.Max = n, times[n/2], times[n*99/100], times[n-1]
	return nil
}

func (r *run) arrival(ctx context.Context) (time.Time, error) {
	select {
	case at := <-r.arrivals:
		return at, nil
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	case <-time.After(deliveryTime):
		return time.Time{}, faulty("message %d was acknowledged, and has not arrived after %s", r.next-1, deliveryTime)
	}
}

// checker expects the indexes 0, 1, 2 and so on.
type checker struct {
	payloadBytes int
	want         uint64
}

func (c *checker) next(payload []byte) (marked bool, _ error) {
	if len(payload) != c.payloadBytes {
		return false, faulty("message %d arrived with %d of its %d bytes", c.want, len(payload), c.payloadBytes)
	}
	if got := binary.BigEndian.Uint64(payload); got != c.want {
		return false, faulty("message %d arrived in place of message %d", got, c.want)
	}
	c.want++
	return payload[markAt] == 1, nil
}

func faulty(format string, args ...any) error {
	return problem.New(problem.Internal, format, args...).In("the subscriber").Fix("report it as a fault of Ordo's, with the server's log")
}
