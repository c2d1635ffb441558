package suite

import (
	"context"
	"crypto/rand"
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

// The arguments on which this program must call [ServeEcho] or [ServeDrain] and
// nothing else. The far end of a connection is a process of its own, as a server is.
const (
	EchoCommand  = "echo-server"
	DrainCommand = "drain-server"
)

const (
	roundTrip = "TCP round trip"
	// streamedBytes is the size of a write or a read when bandwidth is measured.
	streamedBytes = 256 << 10
)

// ServeEcho sends back what its one client sends, until that client leaves.
func ServeEcho(announce io.Writer) error {
	// Not io.Copy, which would splice through a pipe as no server does.
	payload := make([]byte, load.PayloadBytes)
	return serveOne(announce, func(conn net.Conn) (err error) {
		if _, err = io.ReadFull(conn, payload); err == nil {
			_, err = conn.Write(payload)
		}
		return err
	})
}

// ServeDrain reads what its one client sends, until that client leaves.
func ServeDrain(announce io.Writer) error {
	buffer := make([]byte, streamedBytes)
	return serveOne(announce, func(conn net.Conn) error {
		_, err := conn.Read(buffer)
		return err
	})
}

func serveOne(announce io.Writer, step func(net.Conn) error) error {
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
	for err == nil {
		err = step(conn)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// connectionTrial measures a connection to this program, started again with command.
func connectionTrial(subject, command string, measure func(context.Context, net.Conn) (report.Figures, error)) Trial {
	return Trial{Subject: subject, Run: func(ctx context.Context, _ string) (report.Figures, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		far, err := child.Start(ctx, child.Command{Path: self, Args: []string{command}, Ready: regexp.MustCompile(`listening on (\S+)`)})
		if err != nil {
			return nil, err
		}
		defer far.Stop()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", far.Announced)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		return measure(ctx, conn)
	}}
}

func roundTripTrial(span load.Span) Trial {
	return connectionTrial(roundTrip, EchoCommand, func(ctx context.Context, conn net.Conn) (report.Figures, error) {
		payload := make([]byte, load.PayloadBytes)
		return latencyFigures(load.Sample(ctx, span, func() (time.Duration, error) {
			start := time.Now()
			if _, err := conn.Write(payload); err != nil {
				return 0, err
			}
			_, err := io.ReadFull(conn, payload)
			return time.Since(start), err
		}))
	})
}

func bandwidthTrial(span load.Span) Trial {
	return connectionTrial("TCP stream, one way", DrainCommand, func(ctx context.Context, conn net.Conn) (report.Figures, error) {
		block, sent, start := make([]byte, streamedBytes), int64(0), time.Now()
		rand.Read(block)
		err := span.Repeat(ctx, func() error {
			n, err := conn.Write(block)
			sent += int64(n)
			return err
		})
		return report.Figures{byteRateFigure(sent, time.Since(start))}, err
	})
}
