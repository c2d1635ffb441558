// Package idle is how a goroutine waits for a peer: asleep, or polling.
//
// A goroutine that polls keeps a processor from Go's scheduler and a core from
// the kernel's. So, between two looks:
//   - Any goroutine that is waiting for a processor runs.
//   - Any thread that is waiting for the core runs.
//   - Sockets that others sleep on are checked, if no processor is free to.
//
// Where polling cannot pay, because too many poll or the cores have other work, it gives way to sleep.
// It is done on Linux only.
package idle

import "time"

// Strategy trades processor time for latency.
type Strategy uint8

const (
	// Park sleeps until there is work.
	Park Strategy = iota
	// Yield polls for about as long as an answer takes, and then sleeps.
	Yield
	// Spin polls until the peer has been quiet for seconds.
	Spin
)

const shortWait, longWait = 250 * time.Microsecond, 2 * time.Second

// Waiter is one goroutine's waiting, time after time.
type Waiter struct {
	Strategy Strategy
	awake    bool // its last wait ended without sleep
	turnEnds time.Duration
}

// Await polls until ready, which must not block, for as long as the strategy
// likes. If it returns false, the caller must sleep in its own way.
func (w *Waiter) Await(ready func() bool) bool {
	if ready() {
		return true
	}
	switch w.Strategy {
	case Yield:
		w.awake = w.poll(ready, shortWait)
	case Spin:
		w.awake = w.poll(ready, longWait)
	default:
		w.awake = false
	}
	return w.awake
}
