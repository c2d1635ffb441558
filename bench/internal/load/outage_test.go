package load

import (
	"context"
	"errors"
	"testing"
	"time"
)

// pausingBus acknowledges nothing between two moments.
type pausingBus struct {
	fakeBus
	from, until time.Time
}

func (b *pausingBus) Publisher(ctx context.Context) (Publisher, error) {
	_, err := b.fakeBus.Publisher(ctx)
	return b, err
}

func (b *pausingBus) Flush(context.Context) error {
	if !time.Now().Before(b.from) {
		time.Sleep(time.Until(b.until))
	}
	return nil
}

// pause is a fault that stops the bus after a delay, and is slow to mend.
func (b *pausingBus) pause(delay, length time.Duration) Fault {
	return Fault{
		Strike: func() error {
			b.from, b.until = time.Now().Add(delay), time.Now().Add(delay+length)
			return nil
		},
		Settle: func(context.Context) error {
			time.Sleep(time.Until(b.until))
			return nil
		},
		Mend: func(context.Context) error {
			time.Sleep(3 * time.Second)
			return nil
		},
	}
}

func outage(t *testing.T, bus Bus, fault Fault) (took time.Duration, err error) {
	err = drive(t, bus, func(rig *Rig) (err error) {
		if err = rig.Subscribe(); err == nil {
			took, err = rig.Outage(fault)
		}
		return err
	})
	return took, err
}

func TestOutageIsThePauseEvenIfThatComesLate(t *testing.T) {
	for _, delay := range []time.Duration{0, 5 * steadyPause} {
		bus := &pausingBus{}
		if took, err := outage(t, bus, bus.pause(delay, time.Second)); err != nil || took != time.Second {
			t.Errorf("a pause of 1s, %v after the fault, is measured as %v (error %v)", delay, took, err)
		}
	}
}

func TestAFaultThatCostsAMessageFailsTheRun(t *testing.T) {
	for want, copies := range map[error]func(uint64) []uint64{
		ErrSkipped:  func(uint64) []uint64 { return nil },
		ErrRepeated: func(number uint64) []uint64 { return []uint64{number, number} },
	} {
		bus := &pausingBus{}
		fault := bus.pause(0, time.Second)
		fault.Strike = func() error {
			bus.tamper = func(number uint64) []uint64 {
				bus.tamper = nil
				return copies(number)
			}
			return nil
		}
		if _, err := outage(t, bus, fault); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAFaultThatIsNotMendedFailsTheRun(t *testing.T) {
	bus, gone := &pausingBus{}, errors.New("it did not come back")
	fault := bus.pause(0, time.Second)
	fault.Mend = func(context.Context) error { return gone }
	if _, err := outage(t, bus, fault); !errors.Is(err, gone) {
		t.Errorf("got %v, want %v", err, gone)
	}
}
