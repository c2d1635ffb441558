//go:build !linux

package host

import "time"

// Metronome wakes a goroutine at even intervals, as nearly as Go's sleeps allow.
type Metronome struct {
	first  time.Time
	period time.Duration
}

// NewMetronome beats at first, and every period after it.
func NewMetronome(first time.Time, period time.Duration) (*Metronome, error) {
	return &Metronome{first, period}, nil
}

// Wait returns at the next beat.
func (m *Metronome) Wait() error {
	time.Sleep(time.Until(m.first))
	time.Sleep(m.period - time.Since(m.first)%m.period)
	return nil
}

// Close does nothing.
func (m *Metronome) Close() error { return nil }
