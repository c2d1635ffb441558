package host

import (
	"errors"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Metronome wakes a goroutine at even intervals.
//
// It is a timerfd that Go's network poller watches. Go's own timers wake an idle
// process up to a millisecond late. Spinning would take a core from the system
// under test, and nanosleep would hold on to one of the scheduler's processors.
type Metronome struct {
	timer *os.File
	beats [8]byte
}

// NewMetronome beats at first, and every period after it.
func NewMetronome(first time.Time, period time.Duration) (*Metronome, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "metronome")
	schedule := unix.ItimerSpec{Value: unix.NsecToTimespec(kernelTime(first)), Interval: unix.NsecToTimespec(period.Nanoseconds())}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &schedule, nil); err != nil {
		return nil, errors.Join(os.NewSyscallError("timerfd_settime", err), timer.Close())
	}
	return &Metronome{timer: timer}, nil
}

// kernelTime is t on CLOCK_MONOTONIC. A delay between reading the two clocks
// can only make it later, so the earliest of a few tries is the truest.
func kernelTime(t time.Time) int64 {
	earliest := int64(math.MaxInt64)
	for range 16 {
		var now unix.Timespec
		ahead := time.Until(t)
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every Linux has this clock.
		earliest = min(earliest, now.Nano()+ahead.Nanoseconds())
	}
	return earliest
}

// Wait returns once there has been a beat since it last returned.
func (m *Metronome) Wait() error {
	_, err := m.timer.Read(m.beats[:])
	return err
}

// Close stops the beats.
func (m *Metronome) Close() error { return m.timer.Close() }
