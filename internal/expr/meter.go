package expr

import "time"

// Work is counted in units of about one byte walked.
const (
	stepCost          = 64       // one item of a selection, projection or comparison
	workBetweenChecks = 64 << 10 // most evaluations end before the first look at the clock
)

// meter holds one evaluation to maxDuration. Whatever may take long reports its
// work here. Once time is up the meter stays expired: callers may stop with any
// answer, since Eval turns it into a timeout.
type meter struct {
	work     int
	built    int
	started  bool
	expired  bool
	deadline time.Time
	now      func() time.Time // nil means time.Now
}

func (m *meter) reset() { m.work, m.built, m.started, m.expired = 0, 0, false, false }

// valueBytes is the memory of one item in a list.
const valueBytes = 24

// build refuses memory that would take the evaluation past maxBuiltBytes. The limit
// on one value is not enough, since an expression can hold hundreds at once.
func (m *meter) build(bytes int) error {
	if m.built += bytes; m.built <= maxBuiltBytes {
		return nil
	}
	return errBuiltTooMuch()
}

// spend reports whether there is time for work of this size. A nil meter always has.
func (m *meter) spend(work int) bool {
	if m == nil {
		return true
	}
	m.work += work
	return m.work < workBetweenChecks || m.check()
}

func (m *meter) check() bool {
	if !m.expired && m.remaining() > 0 {
		m.work = 0
		return true
	}
	m.expire()
	return false
}

func (m *meter) expire() { m.expired, m.work = true, workBetweenChecks }

// remaining reads the clock, and starts it on the first call.
func (m *meter) remaining() time.Duration {
	clock := m.now
	if clock == nil {
		clock = time.Now
	}
	now := clock()
	if !m.started {
		m.started, m.deadline = true, now.Add(maxDuration)
	}
	return m.deadline.Sub(now)
}
