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
	accepted atomic.Uint64
}

func (c *checker) observe(payload []byte) error {
	due := c.accepted.Load()
	switch number, intact := numberOf(payload); {
	case !intact:
		return fmt.Errorf("%w: got %d bytes that were never sent when number %d was due", ErrDamaged, len(payload), due)
	case number > due:
		return fmt.Errorf("%w: got number %d when %d was due", ErrSkipped, number, due)
	case number < due:
		return fmt.Errorf("%w: got number %d when %d was due", ErrRepeated, number, due)
	}
	c.accepted.Store(due + 1)
	return nil
}

func (c *checker) count() uint64 { return c.accepted.Load() }

func (c *checker) expect(sent uint64) error {
	if received := c.count(); received != sent {
		return fmt.Errorf("%w: sent %d, received %d", ErrCount, sent, received)
	}
	return nil
}
