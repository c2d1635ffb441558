package idle

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Conn makes a TCP socket's reads poll. Any other is returned as it is.
func (s Strategy) Conn(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok || s == Park {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	c := &polled{TCPConn: tcp, raw: raw, waiter: Waiter{Strategy: s}, lowWater: sleepersLowWater}
	c.receive = func(fd uintptr) bool {
		c.n, c.err = syscall.Read(int(fd), c.into)
		return true
	}
	c.setLowWater = func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, c.lowWater) // any open socket takes it
	}
	return c
}

// A socket wakes the thread in epoll once it holds its low water mark, though a read that
// does not wait takes less. While a poller reads, that thread would find nothing to do.
const sleepersLowWater, pollersLowWater = 1, 16 << 10

// polled is a socket that one goroutine reads at a time.
type polled struct {
	*net.TCPConn
	raw      syscall.RawConn
	waiter   Waiter
	lowWater int

	// These are made once, and work on the fields, so that Read allocates nothing.
	receive     func(fd uintptr) bool
	setLowWater func(fd uintptr)
	into        []byte
	looks, n    int
	err         error
}

// SetIdle may not be called during a Read.
func (c *polled) SetIdle(s Strategy) { c.waiter = Waiter{Strategy: s} }

func (c *polled) Read(p []byte) (int, error) {
	if c.waiter.Strategy != Park && len(p) > 0 {
		c.into, c.looks, c.n, c.err = p, 0, 0, nil
		c.waiter.Await(c.arrived)
		if c.into = nil; c.n > 0 {
			return c.n, nil
		}
		// The kernel tells of a reset only once. All else the read below finds again.
		if c.err != nil && !errors.Is(c.err, syscall.EAGAIN) {
			return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError("read", c.err)}
		}
	}
	c.wakeAt(sleepersLowWater)
	return c.TCPConn.Read(p)
}

// arrived is also true at the end of the stream, after a deadline and once the socket is closed.
func (c *polled) arrived() bool {
	if c.raw.Read(c.receive) != nil || !errors.Is(c.err, syscall.EAGAIN) {
		return true
	}
	if c.looks++; c.looks == 2 { // the first is taken even where there is no polling
		c.wakeAt(pollersLowWater)
	}
	return false
}

func (c *polled) wakeAt(lowWater int) {
	if c.lowWater != lowWater {
		c.lowWater = lowWater
		_ = c.raw.Control(c.setLowWater) // it fails only on a closed socket
	}
}
