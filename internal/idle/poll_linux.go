package idle

import (
	"runtime"
	"sync/atomic"
	"time"
)

var started = time.Now()

func clock() time.Duration { return time.Since(started) }

// pollers counts the goroutines in poll.
var pollers atomic.Int32

const (
	// Pollers take turns on a processor, and beyond this many a round is slower than waking up.
	mostPerProcessor = 4
	// askEvery is how often a poller looks whether a goroutine is waiting for its processor.
	askEvery = 2 * time.Microsecond
	// After 10 ms the runtime would take the processor in a system call, and then look again every 20 µs.
	turn = 8 * time.Millisecond
)

func (w *Waiter) poll(ready func() bool, patience time.Duration) bool {
	began := clock()
	defer pollers.Add(-1)
	if pollers.Add(1) > mostPerProcessor*processors(began) || cores.contended(began) {
		return false
	}
	// A thread that was woken may be the one that watched the sockets, so another must wake to do that.
	if !w.awake || began > w.turnEnds {
		w.turnEnds = began + turn
		runtime.Gosched()
	}
	for now, askAt := began, began; !cores.contended(now); now = clock() {
		procs, all := processors(now), pollers.Load()
		if now-began > shortWait && all > procs+1 {
			// It has only held up the others. If that happens often, all are better asleep.
			cores.away(now, shortestSlice)
			break
		} else if now-began > patience {
			break
		}
		cores.share(now)
		network.check(now, procs)
		if all > procs || now >= askAt {
			// If nobody waits, Gosched wakes a thread for nothing, which takes longer than most waits.
			if all > procs || runnable.reaches(1) {
				runtime.Gosched()
				network.makeWay()
			} else {
				askAt = now + askEvery
			}
		}
		if ready() {
			return true
		}
	}
	return false
}
