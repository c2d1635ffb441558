package dial

import (
	"context"
	"net"
)

// Network is where the bus's connections come from.
type Network interface {
	Listen(ctx context.Context, network, address string) (net.Listener, error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Sockets is the machine's own network. Only the simulation replaces it.
var Sockets Network = &struct {
	net.ListenConfig
	net.Dialer
}{}
