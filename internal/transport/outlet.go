package transport

import (
	"syscall"

	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/shm"
)

// outlet lets the relay write to a subscriber's socket while the connection's goroutine sleeps.
type outlet struct {
	*connection
	// offer takes from unsent what can be written without waiting. A fault is left for drain to meet.
	offer func()
	// unsent is what the socket had no room for. It must go out before anything else.
	unsent []byte
}

// openOutlet gives a stream an outlet, if its frames reach the socket as the relay makes them.
func (c *connection) openOutlet(stream Stream) *outlet {
	o := &outlet{connection: c}
	subscription, plain := stream.(counted).Stream.(*relay.Subscription)
	switch socket := c.socket.(type) {
	case *shm.Conn:
		o.offer = func() { o.unsent = o.unsent[socket.WriteAtOnce(o.unsent):] }
	case syscall.Conn:
		write := func(fd uintptr) bool {
			o.unsent = o.unsent[writeAtOnce(fd, o.unsent):]
			return true
		}
		if raw, err := socket.SyscallConn(); err == nil && canWriteAtOnce {
			o.offer = func() { _ = raw.Write(write) }
		}
	}
	if plain && o.offer != nil {
		subscription.UseOutlet(o)
	}
	return o
}

// Ready implements relay.Outlet.
func (o *outlet) Ready() bool {
	return len(o.unsent) == 0 && o.caller.Grant.Context().Err() == nil && len(o.names.Since(o.namesSent)) == 0
}

// Put implements relay.Outlet.
func (o *outlet) Put(frames []byte) bool {
	o.unsent = frames
	o.offer()
	o.unsent = append([]byte(nil), o.unsent...)
	return len(o.unsent) == 0
}

func (o *outlet) drain() (err error) {
	if len(o.unsent) > 0 {
		_, err = o.socket.Write(o.unsent)
		o.unsent = nil
	}
	return err
}
