package idle

import (
	"sync/atomic"
	"time"
)

// contention notices that the cores have other work. A poller that gives way
// to such work waits out its time slice, where a sleeper would be woken at once.
type contention struct {
	// clearAt is when the time that was lost will have been made up for.
	clearAt atomic.Int64
}

var cores contention

const (
	// An absence is counted as no longer than longestSlice, since the whole process may have been stopped.
	shortestSlice, longestSlice = time.Millisecond, 5 * time.Millisecond
	// Pollers may lose one part in lossRatio of the time, and toleratedLoss at a stretch.
	lossRatio, toleratedLoss = 20, 20 * time.Millisecond
)

// away notes how long a poller went without a look.
func (c *contention) away(now, absence time.Duration) {
	if absence >= shortestSlice {
		from := min(max(time.Duration(c.clearAt.Load()), now), now+lossRatio*toleratedLoss)
		c.clearAt.Store(int64(from + lossRatio*min(absence, longestSlice)))
	}
}

func (c *contention) contended(now time.Duration) bool {
	return time.Duration(c.clearAt.Load())-now > lossRatio*toleratedLoss
}
