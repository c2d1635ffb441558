package idle

import (
	"encoding/binary"
	"os"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// runQueue looks at Go's scheduler.
type runQueue struct {
	mu     sync.Mutex
	sample [1]metrics.Sample
}

var queue = runQueue{sample: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}

// waiting reports whether some goroutine wants a processor.
func (q *runQueue) waiting() bool {
	if !q.mu.TryLock() {
		return false
	}
	defer q.mu.Unlock()
	metrics.Read(q.sample[:])
	return q.sample[0].Value.Uint64() > 0
}

// netpoller has Go look at the sockets that goroutines sleep on. It does so only
// on a processor with nothing to run, or else every 10 ms. So a poller leaves
// one with nothing, by sleeping on an event that has already happened.
type netpoller struct {
	due atomic.Int64
	// away counts the pollers that are asleep for the check under way.
	away atomic.Int32

	mu    sync.Mutex
	sleep func()
}

var network netpoller

const checkEvery = 50 * time.Microsecond

func (n *netpoller) check(now time.Duration, processors int32) {
	if away := n.away.Load(); away > 0 {
		if pollers.Load()-away >= processors {
			n.away.Add(1)
			n.mu.Lock()
			n.away.Add(-1)
			n.mu.Unlock()
		}
	} else if int64(now) >= n.due.Load() && n.mu.TryLock() {
		n.away.Add(1)
		if n.sleep == nil {
			n.sleep = newSleep()
		}
		if n.sleep != nil {
			n.sleep()
		}
		n.due.Store(int64(clock() + checkEvery))
		n.away.Add(-1)
		n.mu.Unlock()
	}
}

// newSleep returns nil if the process is out of descriptors.
func newSleep() func() {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil
	}
	event, _ := os.NewFile(uintptr(fd), "idle").SyscallConn() // it fails only for a nil file
	one, rung := make([]byte, 8), false
	binary.NativeEndian.PutUint64(one, 1)
	// Each write is an edge, so the count is never read. It has room for millions of years.
	ring := func(uintptr) (done bool) {
		if rung = !rung; rung {
			_, err := unix.Write(fd, one)
			rung = err == nil
		}
		return !rung
	}
	return func() { _ = event.Read(ring) } // after a failure the runtime's own checks are left
}
