package load

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

const (
	// defaultPatience is how long a subscriber may get nothing while messages are owed.
	defaultPatience = 15 * time.Second
	pollInterval    = 200 * time.Microsecond
)

// Rig is one publisher and its checked subscribers, for the length of one run.
// The first fault anywhere ends whatever the rig is doing. Its methods are for
// one goroutine.
type Rig struct {
	ctx       context.Context
	fail      context.CancelCauseFunc
	bus       Bus
	patience  time.Duration
	metronome func(first time.Time, period time.Duration) (metronome, error)

	publisher   Publisher
	payload     []byte
	stamp       func(payload []byte, number uint64)
	sent        uint64
	subscribers []*subscriber
}

type subscriber struct {
	checker
	rig        *Rig
	connection io.Closer
	// stalled subscribers are not waited for.
	stalled bool
	// arriving, if set, is called with each number before it counts as delivered.
	arriving atomic.Pointer[func(number uint64)]
	// after, if set, is called after each good delivery.
	after func()
	_     [64]byte // Keeps two subscribers' counts out of one cache line.
}

func (s *subscriber) Deliver(payload []byte) {
	if arriving := s.arriving.Load(); arriving != nil {
		(*arriving)(s.due)
	}
	if err := s.observe(payload); err != nil {
		s.Fail(err)
	} else if s.after != nil {
		s.after()
	}
}

func (s *subscriber) Fail(err error) { s.rig.fail(fmt.Errorf("subscriber: %w", err)) }

// Drive connects a publisher and calls use. It fails unless each subscriber that
// use added ends with every message, once and in order.
func Drive(ctx context.Context, bus Bus, use func(*Rig) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	publisher, err := bus.Publisher(ctx)
	if err != nil {
		return fmt.Errorf("connecting the publisher: %w", err)
	}
	rig := &Rig{ctx: ctx, fail: fail, bus: bus, patience: defaultPatience, metronome: hostMetronome, publisher: publisher, payload: newPayload(), stamp: stamp}
	defer rig.close()

	if err = use(rig); err == nil {
		err = rig.verify()
	}
	// A fault makes the calls in progress fail too; it is the better explanation.
	if fault := context.Cause(ctx); fault != nil {
		return fault
	}
	return err
}

// verify sends one more message, since a repeat of the last measured one would
// otherwise come after anyone looked.
func (r *Rig) verify() error {
	if err := r.publisher.Publish(r.ctx, r.next(), r.payload); err != nil {
		return fmt.Errorf("publishing: %w", err)
	}
	if err := r.awaitDelivery(r.sent); err != nil {
		return err
	}
	for _, s := range r.subscribers {
		if err := s.expect(r.sent); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rig) close() {
	r.fail(nil) // Frees a subscriber that is still stalled.
	for _, s := range r.subscribers {
		_ = s.connection.Close() // The verdict is in already.
	}
	_ = r.publisher.Close()
}

// Subscribe adds a subscriber to all topics. Call it before anything is sent.
func (r *Rig) Subscribe() error { return r.add(&subscriber{}) }

// SubscribeStalled adds a subscriber that stops reading at its first message.
// Calling resume lets it go on, and waits until it has caught up.
func (r *Rig) SubscribeStalled() (resume func() error, err error) {
	gate, open := context.WithCancel(r.ctx)
	s := &subscriber{stalled: true}
	s.after = func() {
		if s.due == 1 {
			<-gate.Done()
		}
	}
	resume = func() error {
		open()
		s.stalled = false
		return r.awaitDelivery(r.sent)
	}
	return resume, r.add(s)
}

func (r *Rig) add(s *subscriber) (err error) {
	s.rig = r
	if s.connection, err = r.bus.Subscribe(r.ctx, s); err != nil {
		return fmt.Errorf("subscribing: %w", err)
	}
	r.subscribers = append(r.subscribers, s)
	return nil
}

// SendQuotes fills payloads with JSON text from now on, and not with random bytes.
func (r *Rig) SendQuotes() { r.stamp = quotes().stamp }

// next stamps the payload for one more message and returns its topic.
func (r *Rig) next() (topic int) {
	r.stamp(r.payload, r.sent)
	topic = int(r.sent % Topics)
	r.sent++
	return topic
}

// awaitDelivery polls, because a signal would cost the subscriber on every message.
func (r *Rig) awaitDelivery(count uint64) error {
	for _, s := range r.subscribers {
		if s.stalled || s.count() >= count {
			continue
		}
		for seen, since := s.count(), time.Now(); seen < count; time.Sleep(pollInterval) {
			if r.ctx.Err() != nil {
				return context.Cause(r.ctx)
			}
			if now := s.count(); now > seen {
				seen, since = now, time.Now()
			} else if time.Since(since) > r.patience {
				return r.starved(s)
			}
		}
	}
	return nil
}

func (r *Rig) starved(s *subscriber) error {
	return fmt.Errorf("%w: sent %d, received %d or a few more, then nothing for %v", ErrCount, r.sent, s.count(), r.patience)
}
