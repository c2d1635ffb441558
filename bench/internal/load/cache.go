package load

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// CachedTopics is the size of the large cache.
	CachedTopics = 1_000_000
	// While a joiner is timed, updateBurst cached values are replaced every updatePause.
	updateBurst, updatePause = 100, 10 * time.Millisecond
)

// Cache is a bus that keeps each topic's last value, and gives a new
// subscriber those first. It takes any number of topics.
type Cache interface {
	Bus
	// Get returns a topic's value over a new connection.
	Get(ctx context.Context, topic int) ([]byte, error)
}

// Fill publishes one message on each of this many topics.
func Fill(ctx context.Context, cache Cache, topics int) error {
	publisher, err := cache.Publisher(ctx)
	if err != nil {
		return fmt.Errorf("connecting the publisher: %w", err)
	}
	defer publisher.Close()
	payload := newPayload()
	for topic := range topics {
		stamp(payload, uint64(topic))
		if err := publisher.Send(ctx, topic, payload); err != nil {
			return fmt.Errorf("filling the cache: %w", err)
		}
	}
	return publisher.Flush(ctx)
}

// CheckValue fails unless a topic has the value that Fill gave it.
func CheckValue(ctx context.Context, cache Cache, topic int) error {
	payload, err := cache.Get(ctx, topic)
	if number, intact := numberOf(payload); err == nil && (!intact || number != uint64(topic)) {
		return fmt.Errorf("topic %d has a wrong value of %d bytes", topic, len(payload))
	}
	return err
}

// joiner is a Sink that waits for a value of every topic.
type joiner struct {
	newest  []uint64 // for each topic, one more than the number of its last message
	missing int
	done    chan struct{}
	fail    context.CancelCauseFunc
}

func (j *joiner) Fail(err error) { j.fail(fmt.Errorf("joiner: %w", err)) }

func (j *joiner) Deliver(payload []byte) {
	number, intact := numberOf(payload)
	newest := &j.newest[number%uint64(len(j.newest))]
	if !intact || number < *newest {
		j.Fail(fmt.Errorf("message %d is damaged, repeated or older than its topic's last", number))
		return
	}
	if *newest == 0 {
		if j.missing--; j.missing == 0 {
			close(j.done)
		}
	}
	*newest = number + 1
}

// Join returns how long a new subscriber takes, from before it connects, to get a value of every topic.
func Join(ctx context.Context, cache Cache, topics int) (time.Duration, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	j := &joiner{newest: make([]uint64, topics), missing: topics, done: make(chan struct{}), fail: fail}
	start := time.Now()
	connection, err := cache.Subscribe(ctx, j)
	if err != nil {
		return 0, fmt.Errorf("subscribing: %w", err)
	}
	defer connection.Close()
	select {
	case <-j.done:
		return time.Since(start), context.Cause(ctx)
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

// WhileUpdating calls use while the values of a filled cache are replaced at a steady pace.
func WhileUpdating(ctx context.Context, cache Cache, topics int, use func() error) error {
	publisher, err := cache.Publisher(ctx)
	if err != nil {
		return fmt.Errorf("connecting the publisher: %w", err)
	}
	defer publisher.Close()
	payload, number := newPayload(), topics
	update := func() error {
		for end := number + updateBurst; number < end; number++ {
			stamp(payload, uint64(number))
			if err := publisher.Send(ctx, number%topics, payload); err != nil {
				return err
			}
		}
		return publisher.Flush(ctx)
	}
	if err := update(); err != nil {
		return fmt.Errorf("updating: %w", err)
	}
	used, pace := make(chan error, 1), time.NewTicker(updatePause)
	defer pace.Stop()
	go func() { used <- use() }()
	for {
		select {
		case err := <-used:
			return err
		case <-pace.C:
			if err := update(); err != nil {
				return errors.Join(fmt.Errorf("updating: %w", err), <-used)
			}
		}
	}
}
