package dial

import (
	"net"

	"github.com/ordo-bus/ordo/internal/idle"
)

// Pollable returns a TCP socket that [SetIdle] can later give a strategy. Until then its reads sleep.
func Pollable(socket net.Conn, strategy idle.Strategy) net.Conn {
	socket = strategy.Conn(socket)
	SetIdle(socket, idle.Park)
	return socket
}

// SetIdle says how a connection's reads wait from now on. None may be under way.
func SetIdle(conn net.Conn, strategy idle.Strategy) {
	if polling, ok := beneathTLS(conn).(interface{ SetIdle(idle.Strategy) }); ok {
		polling.SetIdle(strategy)
	}
}

func beneathTLS(conn net.Conn) net.Conn {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return secured.NetConn()
	}
	return conn
}
