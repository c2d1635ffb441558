package idle

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// contention notices that the cores have other work. A poller that gives way
// to such work waits out its time slice, where a sleeper would be woken at once.
type contention struct {
	// clearAt is when the time that was lost will have been made up for.
	clearAt              atomic.Int64
	probeAt, sharedUntil atomic.Int64
}

var cores contention

const (
	// An absence is counted as no longer than longestSlice, since the whole process may have been stopped.
	shortestSlice, longestSlice = time.Millisecond, 5 * time.Millisecond
	// Pollers may lose one part in lossRatio of the time, and toleratedLoss at a stretch.
	lossRatio, toleratedLoss = 20, 20 * time.Millisecond
)

// share lets other threads have the core. A yield takes a microsecond even if
// none wants it, so it is only tried now and then, until one has.
func (c *contention) share(now time.Duration) {
	const probeEvery, remembered = 40 * time.Microsecond, 500 * time.Microsecond
	if int64(now) >= c.probeAt.Load() {
		c.probeAt.Store(int64(now + probeEvery))
		before := switches()
		if c.yield(now); switches() != before {
			c.sharedUntil.Store(int64(clock() + remembered))
		}
	} else if int64(now) < c.sharedUntil.Load() {
		c.yield(now)
	}
}

func (c *contention) yield(began time.Duration) {
	_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
	now := clock()
	c.away(now, now-began)
}

// switches counts the times that this thread has given up its core while it could still run.
func switches() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage) // it fails only on wrong arguments
	return int64(usage.Nivcsw)                     //nolint:unconvert // it has 32 bits on some machines
}

// away notes how long a poller was kept from its core.
func (c *contention) away(now, absence time.Duration) {
	if absence >= shortestSlice {
		from := min(max(time.Duration(c.clearAt.Load()), now), now+lossRatio*toleratedLoss)
		c.clearAt.Store(int64(from + lossRatio*min(absence, longestSlice)))
	}
}

func (c *contention) contended(now time.Duration) bool {
	return time.Duration(c.clearAt.Load())-now > lossRatio*toleratedLoss
}
