// Package shm carries a connection's bytes through shared memory, between two
// processes on one Linux machine. Its Conn stands in for the socket on which it
// was agreed, so nothing above it changes.
//
// Invariants:
//   - An end keeps its own cursor, checks the peer's, and copies bytes out before
//     anyone reads them. Whatever a peer writes, it harms only this connection.
//   - The memory cannot be resized, and is not unmapped while a call uses it.
//   - Ringing a bell never waits, and is done only for an end that sleeps.
//   - Where memory cannot be shared, both ends go on with the socket.
package shm

import (
	"cmp"
	"net"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/idle"
)

// Conn is a net.Conn over two rings. Its addresses are those of the socket that it replaces.
type Conn struct {
	in, out end
	memory  *memory
	// socket carries nothing more. It ends when the peer closes or dies, which one who never sleeps would not hear.
	socket   net.Conn
	watching sync.WaitGroup
	closing  sync.Once
}

// share is one process's hold on the memory, and on the socket for each ring's bells.
type share struct {
	memory             *memory
	toServer, toClient *net.UnixConn
}

func (s *share) release() {
	for _, bell := range []*net.UnixConn{s.toServer, s.toClient} {
		if bell != nil {
			_ = bell.Close() // nothing waits in it
		}
	}
	if s.memory != nil {
		s.memory.unmap()
	}
}

func (s *share) open(socket net.Conn, asServer bool) *Conn {
	c := &Conn{memory: s.memory, socket: socket}
	up, down := &c.out, &c.in
	if asServer {
		up, down = down, up
	}
	up.init(&s.memory.toServer, !asServer, s.toServer)
	down.init(&s.memory.toClient, asServer, s.toClient)
	c.watching.Go(func() {
		_, _ = socket.Read(make([]byte, 1)) // a byte is as wrong as an error
		for _, e := range []*end{&c.in, &c.out} {
			e.over.Store(true)
			_ = e.bell.CloseRead() // which wakes a sleeper; it fails only on a closed socket
		}
	})
	return c
}

// SetIdle says how reads wait from now on. A writer that finds no room always sleeps.
func (c *Conn) SetIdle(strategy idle.Strategy) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	c.in.idle = idle.Waiter{Strategy: strategy}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) { return c.in.move(p, true) }

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) { return c.out.move(p, true) }

// WriteAtOnce writes as much as there is room for. The next Write meets any fault.
func (c *Conn) WriteAtOnce(p []byte) int {
	n, _ := c.out.move(p, false)
	return n
}

// CloseWrite has the peer read EOF after what has been written.
func (c *Conn) CloseWrite() error {
	c.out.over.Store(true)
	return c.out.bell.CloseWrite()
}

// Close implements net.Conn. The peer can still read what has been written.
func (c *Conn) Close() error {
	err := net.ErrClosed
	c.closing.Do(func() {
		c.in.closing.Store(true)
		err = cmp.Or(c.in.bell.Close(), c.out.bell.Close())
		// Calls that are under way now end, and later ones fail before they reach the memory.
		c.in.mu.Lock()
		c.out.mu.Lock()
		c.memory.unmap()
		// Go's heap may later grow over the addresses, and its collector would then follow these.
		c.memory, c.in.view, c.out.view = nil, view{}, view{}
		c.out.mu.Unlock()
		c.in.mu.Unlock()
		_ = c.socket.Close() // with TLS it fails if the peer has gone
		c.watching.Wait()
	})
	return err
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return cmp.Or(c.in.setDeadline(t), c.out.setDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.in.setDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.out.setDeadline(t) }
