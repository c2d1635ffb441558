//go:build !linux

package idle

import (
	"net"
	"time"
)

func poll(func() bool, time.Duration, bool) bool { return false }

// Conn returns the socket as it is.
func (Strategy) Conn(socket net.Conn) net.Conn { return socket }
