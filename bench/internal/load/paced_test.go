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

func atRate(t *testing.T, bus Bus, span time.Duration, perBeat uint64) (paced Paced, err error) {
	err = drive(t, bus, func(rig *Rig) (err error) {
		rig.metronome = func(time.Time, time.Duration) (metronome, error) { return exactMetronome{}, nil }
		paced, err = rig.AtRate(Span{Duration: span, MaxCount: 1 << 40}, perBeat)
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
	paced, err := atRate(t, bus, 100*time.Millisecond, 1)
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
	paced, err := atRate(t, &fakeBus{sendCost: 2 * Beat}, 100*time.Millisecond, 1)
	if carried := paced.Carried; err != nil || carried.PerSecond() > 5000 || carried.Elapsed > time.Second {
		t.Errorf("carried %+v (error %v), want at most 5000 a second", carried, err)
	}
}

func TestALossUnderAnOfferedLoadFailsTheRun(t *testing.T) {
	bus := &fakeBus{tamper: replacing(map[uint64][]uint64{Topics + 50: {}})}
	if _, err := atRate(t, bus, 10*time.Millisecond, 1); !errors.Is(err, ErrSkipped) {
		t.Errorf("got %v, want %v", err, ErrSkipped)
	}
}

func TestWhatIsOverdueAtTheEndIsSentAndTimed(t *testing.T) {
	const span, pause, perBeat = 100 * time.Millisecond, 8 * time.Millisecond, 600
	const offered = uint64(span/Beat) * perBeat
	paused := Topics + uint64((span+span/5-pause/2)/Beat)*perBeat
	bus, unchanged := &fakeBus{}, make([]uint64, 1)
	bus.tamper = func(number uint64) []uint64 {
		if unchanged[0] = number; number == paused {
			time.Sleep(pause)
		}
		return unchanged
	}
	paced, err := atRate(t, bus, span, perBeat)
	if timed := uint64(paced.histogram.TotalCount()); err != nil || timed != offered {
		t.Errorf("%d of %d were timed (error %v)", timed, offered, err)
	}
}
