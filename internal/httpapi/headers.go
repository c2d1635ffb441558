package httpapi

import (
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/idle"
)

const (
	// A header needs no key, and parsed it may take ten times its size. So only maxLongHeaders may be unfinished past shortHeaderBytes.
	shortHeaderBytes = 4 << 10
	maxLongHeaders   = 256

	headerDone, headerLong = -1, -2
)

// Metered bounds the unfinished headers of a listener that [NewServer]'s server is to serve. It goes beneath TLS.
func Metered(listener net.Listener) net.Listener {
	return meteredListener{listener, newWaitingRoom(maxLongHeaders)}
}

type meteredListener struct {
	net.Listener
	long *waitingRoom
}

func (l meteredListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &meteredConn{Conn: socket, long: l.long}
	c.header.Store(headerDone)
	return c, nil
}

// meteredConn counts what arrives while no request is under way, since net/http tells of a header only once it is whole.
type meteredConn struct {
	net.Conn
	long   *waitingRoom
	header atomic.Int64 // bytes so far, headerDone or headerLong
}

func (c *meteredConn) Read(p []byte) (int, error) {
	sofar := c.header.Load()
	if sofar >= shortHeaderBytes {
		c.header.Store(headerLong) // it enters once, or it would put another out after being closed itself
		c.long.enter(c)
	}
	if sofar < 0 || sofar >= shortHeaderBytes {
		return c.Conn.Read(p)
	}
	n, err := c.Conn.Read(p)
	c.header.Add(int64(n))
	return n, err
}

// meterHeader starts or ends the count of a connection's header.
func meterHeader(conn net.Conn, awaited bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if c, ok := conn.(*meteredConn); ok && awaited {
		c.header.Store(0)
	} else if ok && c.header.Swap(headerDone) == headerLong {
		c.long.leave(c)
	}
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *meteredConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SetIdle is for a connection that is upgraded over TLS, beneath which the meter stays.
func (c *meteredConn) SetIdle(strategy idle.Strategy) { dial.SetIdle(c.Conn, strategy) }

// unmetered returns a connection's own socket, which the binary protocol needs for its fastest paths.
func unmetered(conn net.Conn) net.Conn {
	if c, ok := conn.(*meteredConn); ok {
		return c.Conn
	}
	return conn
}
