// Package client connects a Go program to Ordo.
//
// A [Client] publishes each message exactly once and in the order given, and
// its subscriptions see each message once and in the bus order. Both hold
// across lost connections and server restarts: the client reconnects, resends
// and resumes by itself, for up to [Options.Timeout].
//
// One Client serves a whole process; its methods may be called from any number
// of goroutines, handlers included. It reads its own writes.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// DefaultServer is where `ordo serve` listens unless told otherwise.
const DefaultServer = "127.0.0.1:9858"

// Options configure a Client. The zero value connects to [DefaultServer].
type Options struct {
	_ [0]func()

	// Servers are HOST:PORT addresses of one bus, tried in turn.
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
}

// Client is a connection to one bus.
type Client struct {
	options   Options
	fence     uint64 // as a leader
	publisher publisher
	catalog   catalog
	life      context.Context // ends at Close
	end       context.CancelCauseFunc

	mu        sync.Mutex
	idle      []*link
	preferred int           // the server that last answered
	epochs    []uint64      // as they were first met; a relay that is cut off may still be in an earlier one
	lastWrite wire.Position // of the latest acknowledged message
}

// Connect returns a client once a server has answered. It does not wait for one to start.
func Connect(ctx context.Context, options Options) (*Client, error) {
	options.Servers = slices.Clone(options.Servers)
	if len(options.Servers) == 0 {
		options.Servers = []string{DefaultServer}
	}
	if options.Application == "" && options.Key == "" {
		options.Application = programName(os.Args[0])
	}
	options.Timeout = cmp.Or(options.Timeout, 30*time.Second)
	c := newClient(context.Background(), options, 0)
	first, err := c.dial(ctx)
	if err != nil {
		return nil, public(err)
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
	err := c.persist(ctx, func(l *link, _ func()) error {
		if err := l.write(wire.AppendFrame(nil, wire.KindAskLast)); err != nil {
			return err
		}
		body, err := l.await(wire.KindLast)
		f := wire.ReadFields(body)
		last = f.Uint()
		return cmp.Or(err, f.Err())
	})
	return last, public(err)
}

// persist runs a request on a connection, and again on another each time the
// connection fails, until the outage has lasted too long. The request calls
// healthy when the server has answered, which ends the outage.
func (c *Client) persist(ctx context.Context, request func(l *link, healthy func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errClosed) })()
	var down outage
	for {
		l, err := c.take(ctx)
		if err == nil {
			stop := context.AfterFunc(ctx, l.close)
			err = request(l, func() { down = outage{} })
			if interrupted := !stop(); err == nil && !interrupted {
				c.giveBack(l)
			} else if !errors.Is(err, errKeepLink) {
				l.close()
			}
		}
		if err == nil || errors.Is(err, errKeepLink) {
			return nil
		}
		if err = down.pause(ctx, err, c.options.Timeout); err != nil {
			return err
		}
	}
}

// errKeepLink is how a request says that it succeeded and still needs its connection.
var errKeepLink = errors.New("keep the link")

// take returns an idle connection, or a new one.
func (c *Client) take(ctx context.Context) (*link, error) {
	if err := cmp.Or(context.Cause(c.life), context.Cause(ctx)); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if n := len(c.idle); n > 0 {
		l := c.idle[n-1]
		c.idle = c.idle[:n-1]
		c.mu.Unlock()
		return l, nil
	}
	c.mu.Unlock()
	return c.dial(ctx)
}

func (c *Client) giveBack(l *link) {
	const mostIdle = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == mostIdle || c.life.Err() != nil {
		l.close()
		return
	}
	c.idle = append(c.idle, l)
}

// ownWrites returns what a server must have reached before it answers this client.
func (c *Client) ownWrites(l *link) wire.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastWrite.Bus != l.bus || slices.Index(c.epochs, l.epoch) > slices.Index(c.epochs, c.lastWrite.Epoch) {
		return wire.Position{} // a server in a later epoch has all that is left of earlier ones
	}
	return c.lastWrite
}

// outage paces the attempts to get a server back.
type outage struct {
	since time.Time
	wait  time.Duration
}

// pause waits before the next attempt, or returns why there should be none.
func (o *outage) pause(ctx context.Context, cause error, timeout time.Duration) error {
	if !passing(cause) {
		return cause
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if o.since.IsZero() {
		o.since, o.wait = time.Now(), 10*time.Millisecond
		return nil
	}
	if timeout > 0 && time.Since(o.since) >= timeout {
		p := *problem.From(cause, problem.Unavailable)
		p.Cause += ", for " + timeout.String()
		return &p
	}
	timer := time.NewTimer(jitter(o.wait))
	defer timer.Stop()
	o.wait = min(2*o.wait, 400*time.Millisecond)
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
