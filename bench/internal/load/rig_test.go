package load

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// fakeBus runs on synctest's clock, so its costs are exact.
type fakeBus struct {
	sendCost, ackDelay, deliveryDelay time.Duration
	// tamper gives the numbers to deliver in place of one that was sent.
	tamper func(number uint64) []uint64

	queues []chan uint64
	sinks  []Sink
	topics map[int]int
}

func (b *fakeBus) Publisher(context.Context) (Publisher, error) {
	b.topics = map[int]int{}
	return b, nil
}

func (b *fakeBus) Subscribe(ctx context.Context, sink Sink) (io.Closer, error) {
	queue := make(chan uint64, 4*maxLead)
	b.queues, b.sinks = append(b.queues, queue), append(b.sinks, sink)
	go func() {
		payload := newPayload()
		for {
			select {
			case number := <-queue:
				time.Sleep(b.deliveryDelay)
				stamp(payload, number)
				sink.Deliver(payload)
			case <-ctx.Done():
				return
			}
		}
	}()
	return b, nil
}

func (b *fakeBus) Send(_ context.Context, topic int, payload []byte) error {
	time.Sleep(b.sendCost)
	b.topics[topic]++
	number, _ := numberOf(payload)
	numbers := []uint64{number}
	if b.tamper != nil {
		numbers = b.tamper(number)
	}
	for _, queue := range b.queues {
		for _, number := range numbers {
			queue <- number
		}
	}
	return nil
}

func (b *fakeBus) Flush(context.Context) error {
	time.Sleep(b.ackDelay)
	return nil
}

func (b *fakeBus) Publish(ctx context.Context, topic int, payload []byte) error {
	return errors.Join(b.Send(ctx, topic, payload), b.Flush(ctx))
}

func (b *fakeBus) Close() error { return nil }

func replacing(changes map[uint64][]uint64) func(uint64) []uint64 {
	return func(number uint64) []uint64 {
		if changed, ok := changes[number]; ok {
			return changed
		}
		return []uint64{number}
	}
}

func drive(t *testing.T, bus Bus, use func(*Rig) error) (err error) {
	synctest.Test(t, func(t *testing.T) {
		err = Drive(t.Context(), bus, use)
		time.Sleep(time.Hour) // Lets the fake's sleeping goroutines end.
	})
	return err
}

func flood(t *testing.T, bus Bus, span Span) (flow Flow, err error) {
	err = drive(t, bus, func(rig *Rig) (err error) {
		if err = rig.Subscribe(); err == nil {
			flow, err = rig.Flood(span)
		}
		return err
	})
	return flow, err
}

func TestAFaultyBusFailsTheRun(t *testing.T) {
	const count = 2 * Topics
	span := Span{Duration: time.Hour, MaxCount: count}
	for name, test := range map[string]struct {
		changes map[uint64][]uint64
		want    error
	}{
		"sound":         {nil, nil},
		"gap":           {map[uint64][]uint64{500: {}}, ErrSkipped},
		"swap":          {map[uint64][]uint64{500: {501}, 501: {500}}, ErrSkipped},
		"repeat":        {map[uint64][]uint64{500: {500, 500}}, ErrRepeated},
		"last lost":     {map[uint64][]uint64{count - 1: {}}, ErrCount},
		"last repeated": {map[uint64][]uint64{count - 1: {count - 1, count - 1}}, ErrRepeated},
	} {
		t.Run(name, func(t *testing.T) {
			bus := func() Bus { return &fakeBus{tamper: replacing(test.changes), deliveryDelay: time.Microsecond} }
			if _, err := flood(t, bus(), span); !errors.Is(err, test.want) {
				t.Errorf("flood: got %v, want %v", err, test.want)
			}
			err := drive(t, bus(), func(rig *Rig) error {
				_, err := rig.OneAtATime(Span{Duration: time.Hour, MaxCount: (count - Topics) / 2})
				return err
			})
			if !errors.Is(err, test.want) {
				t.Errorf("one at a time: got %v, want %v", err, test.want)
			}
		})
	}
}

func TestFloodRunsAtThePaceOfTheSlowestPart(t *testing.T) {
	for name, bus := range map[string]*fakeBus{
		"publisher":       {sendCost: time.Millisecond},
		"subscriber":      {deliveryDelay: time.Millisecond},
		"acknowledgement": {ackDelay: time.Second},
	} {
		flow, err := flood(t, bus, Span{Duration: time.Hour, MaxCount: 1000})
		if rate := flow.PerSecond(); err != nil || rate < 999 || rate > 1000 {
			t.Errorf("slow %s: %v messages a second (error %v), want 1000", name, rate, err)
		}
	}
}

func TestFloodEndsOnTimeAndUsesEveryTopic(t *testing.T) {
	bus := &fakeBus{sendCost: 50 * time.Microsecond}
	flow, err := flood(t, bus, Span{Duration: time.Second, MaxCount: 1 << 40})
	if err != nil || flow.Messages != 20_000 || len(bus.topics) != Topics {
		t.Errorf("%d messages on %d topics (error %v), want 20000 on %d", flow.Messages, len(bus.topics), err, Topics)
	}
}

func TestPublisherIsHeldToItsLead(t *testing.T) {
	bus := &fakeBus{deliveryDelay: 10 * time.Microsecond}
	lead := 0
	bus.tamper = func(number uint64) []uint64 {
		lead = max(lead, len(bus.queues[0]))
		return []uint64{number}
	}
	_, err := flood(t, bus, Span{Duration: time.Hour, MaxCount: maxLead + 10*burst})
	if err != nil || lead > maxLead+burst {
		t.Errorf("the publisher led by %d (error %v), want at most %d", lead, err, maxLead+burst)
	}
}

func TestLatencyEndsAtDeliveryNotAtTheAcknowledgement(t *testing.T) {
	for _, ackDelay := range []time.Duration{0, time.Millisecond} {
		var latencies Latencies
		bus := &fakeBus{sendCost: 30 * time.Microsecond, deliveryDelay: 70 * time.Microsecond, ackDelay: ackDelay}
		err := drive(t, bus, func(rig *Rig) (err error) {
			latencies, err = rig.OneAtATime(Span{Duration: time.Second, MaxCount: 100})
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, percent := range []float64{1, 100} {
			if got := latencies.Percentile(percent).Round(time.Microsecond); got != 100*time.Microsecond {
				t.Errorf("acknowledged after %v: p%v is %v, want 100µs", ackDelay, percent, got)
			}
		}
	}
}

func TestSampleLeavesOutTheWarmUp(t *testing.T) {
	times := slices.Repeat([]time.Duration{time.Second}, 100)
	for i := range 100 {
		times = append(times, time.Duration(i+1))
	}
	latencies, err := Sample(t.Context(), Span{Duration: time.Hour, MaxCount: 100}, func() (took time.Duration, _ error) {
		took, times = times[0], times[1:]
		return took, nil
	})
	if p50, p99 := latencies.Percentile(50), latencies.Percentile(99); err != nil || p50 != 50 || p99 != 99 {
		t.Errorf("p50 %v, p99 %v (error %v), want 50ns and 99ns", p50, p99, err)
	}
}

func TestStalledSubscriberReadsNothingAndIsCheckedAfterwards(t *testing.T) {
	for want, changes := range map[error]map[uint64][]uint64{nil: nil, ErrSkipped: {500: {}}} {
		bus := &fakeBus{tamper: replacing(changes)}
		err := drive(t, bus, func(rig *Rig) error {
			resume, err := rig.SubscribeStalled()
			if err != nil {
				return err
			}
			if _, err := rig.Flood(Span{Duration: time.Hour, MaxCount: 1000}); err != nil {
				return err
			}
			synctest.Wait()
			if read := rig.subscribers[0].due; read != 1 {
				t.Errorf("read %d messages while stalled, want 1", read)
			}
			return resume()
		})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestABrokenSubscriptionExplainsTheRunsFailure(t *testing.T) {
	broken := errors.New("slow consumer")
	bus := &fakeBus{}
	bus.tamper = func(uint64) []uint64 {
		bus.sinks[0].Fail(broken)
		return nil
	}
	if _, err := flood(t, bus, Span{Duration: time.Hour, MaxCount: 1000}); !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}
