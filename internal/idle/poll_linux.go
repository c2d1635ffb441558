package idle

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var started = time.Now()

func clock() time.Duration { return time.Since(started) }

// pollers counts the goroutines in poll.
var pollers atomic.Int32

// Pollers take turns on a processor, and beyond this many a round is slower than waking up.
const mostPerProcessor = 4

func poll(ready func() bool, patience time.Duration) bool {
	began := clock()
	if cores.contended(began) {
		return false
	}
	defer pollers.Add(-1)
	if pollers.Add(1) > mostPerProcessor*processors(began) {
		return false
	}
	for now := began; ; {
		procs := processors(now)
		if pollers.Load() >= procs {
			network.check(now, procs)
		}
		if queue.waiting() {
			runtime.Gosched()
		} else {
			// Gosched would wake a thread for nothing, which takes longer than most waits.
			_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
		last := now
		now = clock()
		cores.away(now, now-last)
		if ready() {
			return true
		}
		// Among too many, those whose peers are quiet make room.
		if waited := now - began; waited > patience || waited > shortWait && pollers.Load() > procs+1 || cores.contended(now) {
			return false
		}
	}
}

var known struct {
	processors atomic.Int32
	until      atomic.Int64
}

// processors is a recent GOMAXPROCS, which takes the scheduler's lock to ask.
func processors(now time.Duration) int32 {
	if int64(now) >= known.until.Load() {
		known.processors.Store(int32(runtime.GOMAXPROCS(0)))
		known.until.Store(int64(now + 10*time.Millisecond))
	}
	return known.processors.Load()
}
