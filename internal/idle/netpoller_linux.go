package idle

import (
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// netpoller has Go look at the sockets that goroutines sleep on. It does so only
// on a processor with nothing to run, or else every 10 ms. So a poller leaves
// one with nothing, by sleeping on an event that has already happened.
type netpoller struct {
	due      atomic.Int64
	checking atomic.Bool

	mu    sync.Mutex
	event *os.File
	raw   syscall.RawConn
	ring  func(fd uintptr) (done bool)
	rung  bool
}

var network netpoller

const (
	checkEvery = 100 * time.Microsecond
	// Other goroutines may never leave a processor free. Then the poller is not what keeps it.
	checkLimit, retryAfter = 20 * time.Microsecond, 2 * time.Millisecond
)

func (n *netpoller) check(now time.Duration, processors int32) {
	if int64(now) < n.due.Load() || !n.mu.TryLock() {
		return
	}
	defer n.mu.Unlock()
	next := checkEvery
	if running.reaches(processors) && !n.sleep() {
		next = retryAfter
	}
	n.due.Store(int64(clock() + next))
}

// makeWay is for a poller that has just been given a processor, perhaps the one that a check wants free.
func (n *netpoller) makeWay() {
	if n.checking.Load() {
		n.mu.Lock()
		n.mu.Unlock() //nolint:staticcheck // it only waits
	}
}

func (n *netpoller) sleep() (checked bool) {
	if n.event == nil && !n.open() {
		return false
	}
	n.checking.Store(true)
	defer n.checking.Store(false)
	if n.event.SetReadDeadline(time.Now().Add(checkLimit)) != nil {
		return false
	}
	n.rung = false
	err := n.raw.Read(n.ring)
	return n.event.SetReadDeadline(time.Time{}) == nil && err == nil
}

func (n *netpoller) open() bool {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return false
	}
	n.event = os.NewFile(uintptr(fd), "idle")
	n.raw, _ = n.event.SyscallConn() // it fails only for a nil file
	one := binary.NativeEndian.AppendUint64(nil, 1)
	// Each write is an edge, so the count is never read. It has room for millions of years.
	n.ring = func(uintptr) bool {
		if n.rung = !n.rung; n.rung {
			_, _ = unix.Write(fd, one) // or else the deadline ends the sleep
		}
		return !n.rung
	}
	return true
}
