package suite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
)

// EchoCommand is the argument on which this program must call [ServeEcho] and
// nothing else. The far end of a round trip is a process of its own, as a server is.
const EchoCommand = "echo-server"

// ServeEcho sends back what its one client sends, until that client leaves.
func ServeEcho(announce io.Writer) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	if _, err := fmt.Fprintln(announce, "listening on", listener.Addr()); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	// Not io.Copy, which would splice through a pipe as no server does.
	payload := make([]byte, load.PayloadBytes)
	for err == nil {
		if _, err = io.ReadFull(conn, payload); err == nil {
			_, err = conn.Write(payload)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func roundTripTrial(span load.Span) Trial {
	return Trial{Subject: "TCP round trip", Run: func(ctx context.Context, _ string) (report.Figures, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		echo, err := child.Start(ctx, child.Command{Path: self, Args: []string{EchoCommand}, Ready: regexp.MustCompile(`listening on (\S+)`)})
		if err != nil {
			return nil, err
		}
		defer echo.Stop()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", echo.Announced)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

		payload := make([]byte, load.PayloadBytes)
		return latencyFigures(load.Sample(ctx, span, func() (time.Duration, error) {
			start := time.Now()
			if _, err := conn.Write(payload); err != nil {
				return 0, err
			}
			_, err := io.ReadFull(conn, payload)
			return time.Since(start), err
		}))
	}}
}
