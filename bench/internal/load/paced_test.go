package load

import (
	"errors"
	"testing"
	"time"
)

// exactMetronome runs on synctest's clock.
type exactMetronome struct{}

func (exactMetronome) Wait() error {
	time.Sleep(time.Until(time.Now().Truncate(Beat).Add(Beat)))
	return nil
}

func (exactMetronome) Close() error { return nil }

func atRate(t *testing.T, bus Bus, span time.Duration) (paced Paced, err error) {
	err = drive(t, bus, func(rig *Rig) (err error) {
		rig.metronome = func(time.Time, time.Duration) (metronome, error) { return exactMetronome{}, nil }
		paced, err = rig.AtRate(Span{Duration: span, MaxCount: 1 << 40}, 1)
		return err
	})
	return paced, err
}

// A closed loop would see one slow message in 1,000.
func TestAPauseCountsAgainstEveryMessageThatWasDueInIt(t *testing.T) {
	const pause = 10 * time.Millisecond
	bus := &fakeBus{}
	bus.tamper = func(number uint64) []uint64 {
		if number == Topics+500 {
			time.Sleep(pause)
		}
		return []uint64{number}
	}
	paced, err := atRate(t, bus, 100*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	for percent, want := range map[float64]time.Duration{50: 0, 95: pause / 2, 100: pause} {
		if got := paced.Percentile(percent); (got - want).Abs() > 2*Beat {
			t.Errorf("p%v is %v, want %v", percent, got, want)
		}
	}
	if rate := paced.Carried.PerSecond(); rate < 9900 || rate > 10_100 {
		t.Errorf("carried %v a second, want 10000", rate)
	}
}

func TestABusThatCannotKeepTheRateCarriesLessAndEnds(t *testing.T) {
	paced, err := atRate(t, &fakeBus{sendCost: 2 * Beat}, 100*time.Millisecond)
	if carried := paced.Carried; err != nil || carried.PerSecond() > 5000 || carried.Elapsed > time.Second {
		t.Errorf("carried %+v (error %v), want at most 5000 a second", carried, err)
	}
}

func TestALossUnderAnOfferedLoadFailsTheRun(t *testing.T) {
	bus := &fakeBus{tamper: replacing(map[uint64][]uint64{Topics + 50: {}})}
	if _, err := atRate(t, bus, 10*time.Millisecond); !errors.Is(err, ErrSkipped) {
		t.Errorf("got %v, want %v", err, ErrSkipped)
	}
}
