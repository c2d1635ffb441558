package load

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// What a run can find wrong with a delivery.
var (
	ErrSkipped  = errors.New("a message was lost or overtaken")
	ErrRepeated = errors.New("a message came twice")
	ErrDamaged  = errors.New("a payload was damaged")
	ErrCount    = errors.New("the counts differ")
)

// checker accepts the messages numbered 0, 1, 2 and so on, and nothing else.
// One goroutine observes; any may ask for the count.
type checker struct {
	// due is the next number. It is the observer's alone.
	due uint64
	// accepted is due as others see it.
	accepted atomic.Uint64
	// inBursts lets accepted move only at multiples of burst, since each store is a fence.
	inBursts atomic.Bool
}

func (c *checker) observe(payload []byte) error {
	due := c.due
	switch number, intact := numberOf(payload); {
	case !intact:
		return fmt.Errorf("%w: got %d bytes that were never sent when number %d was due", ErrDamaged, len(payload), due)
	case number > due:
		return fmt.Errorf("%w: got number %d when %d was due", ErrSkipped, number, due)
	case number < due:
		return fmt.Errorf("%w: got number %d when %d was due", ErrRepeated, number, due)
	}
	if c.due++; c.due%burst == 0 || !c.inBursts.Load() {
		c.accepted.Store(c.due)
	}
	return nil
}

func (c *checker) count() uint64 { return c.accepted.Load() }

func (c *checker) expect(sent uint64) error {
	if received := c.count(); received != sent {
		return fmt.Errorf("%w: sent %d, received %d", ErrCount, sent, received)
	}
	return nil
}
