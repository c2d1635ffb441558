package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// attempt calls the node with a message: for a new attempt, or to go on with
// one that was parked.
func (s *stage) attempt(t *task) {
	r, policy := s.run, &s.node.Policy
	s.noteActivity()
	t.phase = Working
	r.changes.task(t)
	if t.resumption == nil {
		if !t.ordinary && s.hasExpired(&t.item.Message) {
			t.expired, t.err = true, nil
			s.finish(t)
			return
		}
		if t.attempt++; r.options.Tracer != nil {
			s.beginAttemptSpan(t)
		}
		if err := s.admit(t); err != nil {
			s.attemptEnded(t, err)
			return
		}
		if policy.ElementTimeout > 0 {
			s.limitAttempt(t, r.options.Clock().Add(policy.ElementTimeout))
		}
	} else if r.options.Tracer != nil && t.trace == nil {
		s.beginAttemptSpan(t) // it was parked before a restart
	}
	if s.node.Plan.Blocks {
		s.startWork(t)
		return
	}
	c := &s.call
	c.begin(t, &t.item)
	c.direct = !s.keepsOutputBack && (s.node.Plan.Unordered || s.inHand.first == t)
	err := c.guard(s.node.Plan.Handle)
	if flush := s.node.Plan.Flush; flush != nil && s.countsAttempts && err == nil && c.wait == nil {
		err = c.guard(flush)
	}
	// A call on this goroutine cannot be cut short, only judged afterwards.
	if err == nil && t.attemptTimer.pending() && !r.options.Clock().Before(t.attemptTimer.at) {
		err = s.attemptTimeout()
	}
	s.callReturned(t, c, err)
	s.releaseTaken()
}

// admit makes the checks that come before each attempt.
func (s *stage) admit(t *task) error {
	if !t.ordinary {
		if err := s.run.checkSize(t.item.Message.Payload().Size()); err != nil {
			return err
		}
	}
	return s.resolveIdleTimeout(t)
}

func (s *stage) hasExpired(m *message.Message) bool {
	expiration := m.Envelope().Expiration
	return expiration > 0 && s.run.now().UnixMilli() >= expiration
}

func (r *Run) fits(size int) bool {
	return size <= r.options.MaxPayloadBytes || r.options.MaxPayloadBytes <= 0
}

func (r *Run) checkSize(size int) error {
	if !r.fits(size) {
		return node.PayloadTooLarge.Errorf("the payload has %d bytes, over the limit of %d (messaging.max-payload-bytes)", size, r.options.MaxPayloadBytes)
	}
	return nil
}

func (s *stage) limitAttempt(t *task, until time.Time) {
	t.attemptTimer = s.run.timers.set(until, func() {
		if t.phase == Ready {
			s.ready = slices.DeleteFunc(s.ready, func(other *task) bool { return other == t })
		}
		s.attemptEnded(t, s.attemptTimeout())
		s.pump()
	})
}

func (s *stage) attemptTimeout() error {
	return node.Timeout.Errorf("the attempt took longer than elementTimeoutMs (%s)", s.node.Policy.ElementTimeout)
}

// callReturned takes in what one call of the node left behind.
func (s *stage) callReturned(t *task, c *call, err error) {
	if s.status.Ended() {
		return // one of its outputs ended the run
	}
	t.emitted, t.used, t.split, t.resumption = c.emitted, c.used, c.split, nil
	s.run.changes.task(t)
	if c.outputs != nil {
		t.outputs = append(t.outputs, c.outputs...)
	}
	if err == nil && c.wait != nil {
		s.park(t, *c.wait)
		return
	}
	s.attemptEnded(t, err)
}

// attemptEnded decides between another attempt and the end of the message.
func (s *stage) attemptEnded(t *task, err error) {
	s.run.changes.task(t)
	s.endAttemptSpan(t, err)
	if s.countsAttempts || t.resumption != nil {
		s.stopWaiting(t)
	}
	if t.err = err; err == nil {
		s.finish(t)
		return
	}
	if s.keepsOutputBack {
		t.emitted, t.outputs, t.used, t.split = 0, nil, nil, nil
	}
	policy := &s.node.Policy
	if t.attempt >= policy.MaxAttempts || !policy.retries(err) {
		s.finish(t)
		return
	}
	t.phase = BackingOff
	s.resumeAt(t, s.run.now().Add(policy.backoff(t.attempt, t.item.Seed)))
}

func (p *Policy) retries(err error) bool {
	switch {
	case aborts(err) || node.Matches(err, p.NoRetryOn):
		return false
	case len(p.RetryOn) > 0:
		return node.Matches(err, p.RetryOn)
	}
	return !node.ClassOf(err).IsA(node.IllegalArgument.Name)
}

// backoff is the pause after a failed attempt. Its jitter comes from the
// message's seed, so that a replay waits as long.
func (p *Policy) backoff(attempt int, seed node.Seed) time.Duration {
	pause := p.Backoff
	for i := 1; i < attempt && pause < p.MaxBackoff; i++ {
		pause *= 2
	}
	pause = min(pause, p.MaxBackoff)
	jitter := time.Duration(seed.Derive(saltJitter).Derive(uint64(attempt)).Low % uint64(pause+1))
	return min(pause/2+jitter, p.MaxBackoff)
}

func (s *stage) park(t *task, wait node.Wait) {
	t.resumption = &node.Resumption{Wait: wait}
	if t.trace != nil {
		t.trace.downstream = 0 // more of its own work is to come
	}
	s.beginWait(t)
	if tell := s.run.options.OnPark; tell != nil && wait.Signal != "" {
		tell(t.record())
	}
	if s.node.Plan.Unordered && !s.keepsOutputBack {
		s.sendKeptOutputs(t)
	}
}

func (s *stage) beginWait(t *task) {
	r, wait := s.run, &t.resumption.Wait
	t.phase = Parked
	switch {
	case wait.Room:
		// A ready task is not called while a child is full.
		t.phase, s.ready = Ready, append(s.ready, t)
	case !wait.Until.IsZero():
		s.resumeAt(t, wait.Until)
	case wait.Signal == "":
		s.resumeAt(t, r.now())
	}
	if wait.Signal != "" && !wait.Room {
		if r.signalWaits == nil {
			r.signalWaits = map[uint64]*task{}
		}
		r.signalWaits[t.ticket] = t
		r.suspendDeadline()
	}
}

func (s *stage) resumeAt(t *task, at time.Time) {
	t.due = s.run.timers.set(at, func() { s.resume(t) })
}

// resume ends a back-off or a parking.
func (s *stage) resume(t *task) {
	s.run.changes.task(t)
	s.endWait(t)
	t.phase, s.ready = Ready, append(s.ready, t)
	s.pump()
}

func (s *stage) endWait(t *task) {
	t.due.stop()
	if r := s.run; r.signalWaits[t.ticket] == t {
		delete(r.signalWaits, t.ticket)
		r.startDeadline()
	}
}

// stopWaiting gives up all that the task's attempt was waiting for.
func (s *stage) stopWaiting(t *task) {
	s.endWait(t)
	t.attemptTimer.stop()
	t.resumption = nil
	s.stopWork(t)
}

// finish marks a message as done. It leaves now, unless an earlier one must leave first.
func (s *stage) finish(t *task) {
	t.phase = Done
	if s.node.Plan.Unordered || s.inHand.first == t {
		s.conclude(t)
	}
}

// conclude sends a finished message's outputs on, or deals with its failure.
func (s *stage) conclude(t *task) {
	s.sendKeptOutputs(t)
	switch {
	case s.status.Ended():
	case t.expired:
		s.counts.Dropped++
	case t.err != nil:
		s.messageFailed(t)
	case s.run.options.OnResult != nil && s.node.is(node.Terminal):
		s.run.options.OnResult(s.node, t.item)
	}
	if !s.status.Ended() {
		s.inHand.remove(t)
		s.retire(t)
	}
}

func (s *stage) messageFailed(t *task) {
	policy := &s.node.Policy
	s.counts.Failed++
	s.mishap = Mishap{t.err, s.run.now(), t.item.Cause}
	switch {
	case (policy.OnError == Fail || policy.FailureWindow > 0 || aborts(t.err)) && s.excused(t):
		s.routeDeadLetter(t)
	case policy.OnError == Fail || aborts(t.err):
		s.fail(Failed, t, t.err)
	case !s.withinBudget():
		s.fail(Failed, t, node.IllegalState.Errorf("the failure budget of %d in %s is spent, last by: %w", policy.MaxFailures, policy.FailureWindow, t.err))
	case policy.OnError == Route:
		s.routeDeadLetter(t)
	case s.run.logs(slog.LevelWarn):
		s.log(slog.LevelWarn, t.item.Cause, fmt.Sprintf("dropped message %s: %s", t.item.Message.Envelope().ID, node.Detail(t.err)))
	}
}

// withinBudget counts one more failure, and reports whether the window allows it.
func (s *stage) withinBudget() bool {
	policy := &s.node.Policy
	if policy.FailureWindow == 0 {
		return true
	}
	now := s.run.now()
	for len(s.failures) > 0 && now.Sub(s.failures[0]) >= policy.FailureWindow {
		s.failures = s.failures[1:]
	}
	s.failures = append(s.failures, now)
	return len(s.failures) <= policy.MaxFailures
}

// withNumber sets a label to an integer.
func withNumber(labels message.Metadata, key string, n int) message.Metadata {
	labels, _ = labels.WithJSON(key, strconv.AppendInt(nil, int64(n), 10)) // a number is valid JSON
	return labels
}
