package idle

import (
	"net"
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
	c := &polled{TCPConn: tcp, raw: raw, strategy: s}
	c.receive = c.receiveFrom
	return c
}

// polled is a socket that one goroutine reads at a time.
type polled struct {
	*net.TCPConn
	raw      syscall.RawConn
	strategy Strategy
	muted    bool

	receive func(fd uintptr) bool // made once, so that Read allocates nothing
	into    []byte
	n       int
	err     error
}

// SetIdle may not be called during a Read.
func (c *polled) SetIdle(s Strategy) { c.strategy = s }

func (c *polled) Read(p []byte) (int, error) {
	if c.strategy != Park && len(p) > 0 {
		c.into, c.n = p, 0
		c.strategy.Await(c.arrived)
		if c.into = nil; c.n > 0 {
			return c.n, nil
		}
		if errno, failed := c.err.(syscall.Errno); failed && errno != syscall.EAGAIN && errno != syscall.EINTR {
			return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: errno}
		}
	}
	c.mute(false)
	return c.TCPConn.Read(p)
}

// arrived is also true at the end of the stream, after a deadline and once the socket is closed.
func (c *polled) arrived() bool {
	if c.raw.Read(c.receive) != nil || c.err != syscall.EAGAIN {
		return true
	}
	c.mute(true)
	return false
}

func (c *polled) receiveFrom(fd uintptr) bool {
	c.n, c.err = syscall.Read(int(fd), c.into)
	return true
}

// mute keeps small arrivals from waking the thread that waits in epoll, which would find nothing to do.
func (c *polled) mute(muted bool) {
	if c.muted == muted {
		return
	}
	c.muted = muted
	lowWater := 1
	if muted {
		lowWater = 16 << 10
	}
	_ = c.raw.Control(func(fd uintptr) { // it fails only on a closed socket
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, lowWater)
	})
}
