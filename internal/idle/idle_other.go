//go:build !linux

package idle

import (
	"net"
	"time"
)

func (*Waiter) poll(func() bool, time.Duration) bool { return false }

// Conn returns the socket as it is.
func (Strategy) Conn(socket net.Conn) net.Conn { return socket }
