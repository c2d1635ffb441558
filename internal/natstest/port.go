package natstest

import (
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
)

const host = "127.0.0.1"

// These lie below the ports that systems hand out by themselves, to listeners on port 0 and to outgoing connections.
const firstPort, portCount = 20000, 12000

var portsTried atomic.Int64

// Port reserves a TCP port on loopback until the test ends, so that a server can stop and start on it again.
// The reservation is the UDP port of the same number, which other test processes see and which dies with this one.
func Port(t testing.TB) int {
	t.Helper()
	var err error
	for range 1000 {
		port := firstPort + (os.Getpid()%100*120+int(portsTried.Add(1)))%portCount
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", loopback(port)); err != nil {
			reservation.Close()
			continue
		}
		trial.Close()
		t.Cleanup(func() { reservation.Close() })
		return port
	}
	t.Fatalf("no free port: %v", err)
	return 0
}

func loopback(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
