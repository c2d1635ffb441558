package load

import (
	"context"
	"fmt"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
)

// Beat is the step of an offered load. All of a beat's messages are due at its start.
const Beat = 100 * time.Microsecond

// Batcher is a [Publisher] whose Send holds messages back until a batch is full.
type Batcher interface {
	// Push sends what is held. It waits for acknowledgements only to bound the batches in flight.
	Push(ctx context.Context) error
}

type metronome interface {
	Wait() error
	Close() error
}

func hostMetronome(first time.Time, period time.Duration) (metronome, error) {
	return host.NewMetronome(first, period)
}

// Paced is what came of an offered load.
type Paced struct {
	Latencies
	// Carried is below the offer if the bus could not keep up.
	Carried Flow
}

// schedule says when each message is due, whatever became of those before it.
type schedule struct {
	start          time.Time
	first, perBeat uint64
}

func (s schedule) dueAt(number uint64) time.Duration {
	return time.Duration((number-s.first)/s.perBeat) * Beat
}

// dueBy is the first number that is not due by then.
func (s schedule) dueBy(elapsed time.Duration) uint64 {
	return s.first + uint64((elapsed+Beat)/Beat)*s.perBeat
}

// AtRate adds a subscriber and offers perBeat messages in every Beat, through a
// warm-up and then through span. Each is timed from when it was due until its
// delivery, so a wait to be sent counts too. It must be the only use of the rig.
func (r *Rig) AtRate(span Span, perBeat uint64) (Paced, error) {
	s := &subscriber{}
	if err := r.add(s); err != nil {
		return Paced{}, err
	}
	if err := r.touchTopics(); err != nil {
		return Paced{}, err
	}
	if _, err := r.offer(s, span.WarmUp(), perBeat); err != nil {
		return Paced{}, err
	}
	return r.offer(s, span, perBeat)
}

// offer sends all that falls due in the span, since leaving out what is overdue at its end would hide
// a stall. It gives up a tenth of the span later, when the bus has plainly not kept the rate.
func (r *Rig) offer(s *subscriber, span Span, perBeat uint64) (Paced, error) {
	latencies := newLatencies()
	plan := schedule{start: time.Now().Add(10 * Beat), first: r.sent, perBeat: perBeat}
	timeArrival := func(number uint64) {
		if err := latencies.record(time.Since(plan.start) - plan.dueAt(number)); err != nil {
			s.Fail(err)
		}
	}
	s.arriving.Store(&timeArrival)
	defer s.arriving.Store(nil)
	beats, err := r.metronome(plan.start, Beat)
	if err != nil {
		return Paced{}, err
	}
	defer beats.Close()

	end := plan.first + min(plan.dueBy(max(0, span.Duration-1))-plan.first, span.MaxCount)
	for elapsed := time.Duration(0); r.sent == plan.first || (r.sent < end && elapsed < span.Duration+span.Duration/10); {
		if r.ctx.Err() != nil {
			return Paced{}, context.Cause(r.ctx)
		}
		if elapsed = time.Since(plan.start); elapsed >= 0 && r.sent < plan.dueBy(elapsed) {
			err = r.sendNow(min(plan.dueBy(elapsed)-r.sent, end-r.sent, maxLead/5))
		} else {
			err = beats.Wait()
		}
		if err != nil {
			return Paced{}, err
		}
	}
	if err := r.drain(); err != nil {
		return Paced{}, err
	}
	return Paced{latencies, Flow{Messages: r.sent - plan.first, Elapsed: time.Since(plan.start)}}, nil
}

func (r *Rig) sendNow(count uint64) error {
	if err := r.send(int(count)); err != nil {
		return err
	}
	if batcher, holds := r.publisher.(Batcher); holds {
		if err := batcher.Push(r.ctx); err != nil {
			return fmt.Errorf("sending: %w", err)
		}
	}
	return r.limitLead()
}

// PacerAlone times how late the pacer wakes with no bus to drive. AtRate's figures include that.
func PacerAlone(ctx context.Context, span Span) (Latencies, error) {
	due := time.Now()
	beats, err := hostMetronome(due.Add(Beat), Beat)
	if err != nil {
		return Latencies{}, err
	}
	defer beats.Close()
	return Sample(ctx, span, func() (_ time.Duration, err error) {
		for due = due.Add(Beat); err == nil && time.Until(due) > 0; {
			err = beats.Wait()
		}
		return time.Since(due), err
	})
}
