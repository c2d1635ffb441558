// Package client connects a Go program to Ordo.
//
// A [Client] publishes each message exactly once and in the order given, and
// its subscriptions see each message once and in the bus order. Both hold
// across lost connections, restarts and takeovers: the client reconnects, resends
// and resumes by itself, at any of [Options.Servers], for up to [Options.Timeout].
//
// One Client serves a whole process; its methods may be called from any number
// of goroutines, handlers included. It reads its own writes.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// DefaultServer is where `ordo serve` listens unless told otherwise.
const DefaultServer = "127.0.0.1:9858"

// Options configure a Client. The zero value connects to [DefaultServer].
type Options struct {
	_ [0]func()

	// Servers are HOST:PORT addresses of one bus: its server, nodes or relays. The client
	// uses the first that answers, and moves on when that is dead, silent or cut off.
	Servers []string
	// Application is the name on what this client publishes. The default is
	// the key's, or without a key the program's file name. Several processes may share one.
	Application string
	// Key is the API key, for a server that asks for one.
	Key string
	// TLS, unless nil, is how to secure connections. The zero Config trusts the system's authorities.
	TLS *tls.Config
	// ServerEdits lets the server apply edits to the editable values that this
	// client publishes. Otherwise they go to [Client.HandleEdits].
	ServerEdits bool
	// Timeout is how long an outage is ridden out before what waits on it
	// fails. The default is 30 seconds; a negative value is for ever.
	Timeout time.Duration
	// SharedMemory has messages go through shared memory where the server is on the
	// same Linux machine, with the same guarantees. Elsewhere the client uses TCP. See [Client.SharesMemory].
	SharedMemory bool
	// Idle is how the client waits for answers and messages. The default is [Park].
	Idle IdleStrategy
}

// Client is a connection to one bus.
type Client struct {
	options   Options
	fence     uint64 // as a leader
	servers   *dial.Servers
	publisher publisher
	catalog   catalog
	life      context.Context // ends at Close
	end       context.CancelCauseFunc

	sharesMemory atomic.Bool

	mu        sync.Mutex
	idle      []*link
	lastWrite ownWrite
}

// Connect returns a client once a server has answered. It does not wait for one to start,
// but it rides out an outage that one reports, such as a takeover.
func Connect(ctx context.Context, options Options) (*Client, error) {
	if options.Idle > Spin {
		return nil, public(problem.New(problem.Usage, "%d is not an idle strategy", options.Idle).In("Options.Idle").Fix("use client.Park, client.Yield or client.Spin"))
	}
	options.Servers = slices.Clone(options.Servers)
	if len(options.Servers) == 0 {
		options.Servers = []string{DefaultServer}
	}
	if options.Application == "" && options.Key == "" {
		options.Application = programName(os.Args[0])
	}
	options.Timeout = cmp.Or(options.Timeout, 30*time.Second)
	c := newClient(context.Background(), options, 0)
	c.servers = dial.NewServers(c.life, options.Servers, options.hello(0))
	down := c.outage()
	first, err := c.dial(ctx, down)
	for reported := false; err != nil; {
		if reported = reported || dial.Said(err); reported {
			err = down.Pause(ctx, nil, err)
		}
		if err != nil {
			c.end(errClosed)
			return nil, public(err)
		}
		first, err = c.dial(ctx, down)
	}
	c.idle, c.options.Application = []*link{first}, first.conn.Application
	return c, nil
}

func newClient(parent context.Context, options Options, fence uint64) *Client {
	c := &Client{options: options, fence: fence}
	c.life, c.end = context.WithCancelCause(parent)
	c.publisher.init(c)
	return c
}

// SharesMemory reports whether the client's latest connection got the shared memory that [Options.SharedMemory] asks for.
func (c *Client) SharesMemory() bool { return c.sharesMemory.Load() }

// programName avoids the names that are Ordo's own, such as ordo and ordo.exe.
func programName(path string) string {
	name := filepath.Base(path)
	if stem, _, _ := strings.Cut(name, "."); stem == wire.SystemApplicationName {
		return "cli"
	}
	return name
}

// Close waits, as [Client.Flush] does and for at most [Options.Timeout], for
// what was sent. Then it ends the client's subscriptions and connections.
func (c *Client) Close() error {
	ctx := context.Background()
	if c.options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.options.Timeout, errUnanswered)
		defer cancel()
	}
	err := c.publisher.flush(ctx)
	c.publisher.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.idle {
		l.close()
	}
	c.idle = nil
	return public(err)
}

// LastApplicationSequenceNumber returns the applicationSequenceNumber of the
// last message that the bus stored for this application, or 0. After a crash
// it tells a program where to go on from.
func (c *Client) LastApplicationSequenceNumber(ctx context.Context) (last uint64, _ error) {
	err := c.persist(ctx, func(l *link, _ func()) (err error) {
		last, err = l.askLast()
		return err
	})
	return last, public(err)
}

// MaxMessageBytes returns the size of the largest message or batch that the
// server takes, headers and envelopes included.
func (c *Client) MaxMessageBytes(ctx context.Context) (limit int, _ error) {
	err := c.persist(ctx, func(l *link, _ func()) error {
		limit = l.maxMessageBytes
		return nil
	})
	return limit, public(err)
}
