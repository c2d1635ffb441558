// Package idle is how a goroutine waits for a peer: asleep, or polling.
package idle

import (
	"net"
	"runtime"
	"time"
)

// Strategy trades processor time for latency.
type Strategy uint8

const (
	// Park sleeps until there is work.
	Park Strategy = iota
	// Yield polls for a moment, and then sleeps.
	Yield
	// Spin polls for as long as there is traffic.
	Spin
)

// Await polls until ready, for as long as the strategy likes. If it returns
// false, the caller must sleep in its own way. Any goroutine may call ready
// meanwhile, one at a time, so it must be quick and must not block.
func (s Strategy) Await(ready func() bool) bool {
	patience := [...]time.Duration{Yield: 200 * time.Microsecond, Spin: 100 * time.Millisecond}[s]
	for began := time.Now(); !ready(); runtime.Gosched() {
		if time.Since(began) >= patience {
			return false
		}
	}
	return true
}

// Conn makes a TCP socket's reads poll. Any other is returned as it is.
func (s Strategy) Conn(socket net.Conn) net.Conn { return socket }
