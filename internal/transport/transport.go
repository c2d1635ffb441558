// Package transport is the one way in to a bus: the server's end of the binary
// protocol, and the same operations for HTTP. It checks access for both.
//
// A connection is a publisher's, or else carries one request at a time. Each
// has its own goroutine and bounded buffers, and whatever it sends wrong ends
// only that connection.
package transport

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/edits"
	"github.com/ordo-bus/ordo/internal/groups"
	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/leaders"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	// largeFrameBytes is how much all the large frames being read may take, unless one alone is more.
	largeFrameBytes = 256 << 20
	// A client that holds a scarce thing (a large frame's room, a snapshot)
	// loses its connection after this long.
	stallLimit = 30 * time.Second
)

// Options configure a Server.
type Options struct {
	MaxMessageBytes int
	// MaxConnections bounds connections of the protocol, and MaxSubscriptions streams of any kind.
	MaxConnections, MaxSubscriptions int
	// SharedMemory is given to those who ask for it, up to mostSharing connections.
	SharedMemory bool
	// Idle is how a publisher's next frame is waited for.
	Idle idle.Strategy
	// Current is set on a cluster's node. While it fails, only publishers that are already open are served.
	Current func() error
	Logger  *slog.Logger
}

// Upstream connects to where a relay process sends what it cannot serve.
type Upstream func(ctx context.Context, hello dial.Hello) (*dial.Conn, error)

// Server serves one bus, for one epoch.
type Server struct {
	Options
	// CacheAsOf is how a sequencer's server reads the past. It may give more than the filters select.
	CacheAsOf func(ctx context.Context, filters []message.Filter, sequence uint64) (*cache.Snapshot, error)

	relay *relay.Relay
	names *registry.Registry

	// A sequencer's server has these. A relay process has only upstream.
	bus      *bus.Bus
	edits    *edits.Desk
	leaders  *leaders.Leaders
	groups   *groups.Groups
	methods  map[string]method
	upstream Upstream

	largeFrames *semaphore.Weighted
	ctx         context.Context
	cancel      context.CancelFunc

	mu            sync.Mutex
	draining      bool
	connections   map[*connection]struct{}
	sharing       map[*connection]bool // those that have a place; false until the client has taken the memory
	subscriptions int
	filters       int // of those
	serving       sync.WaitGroup
}

func newServer(r *relay.Relay, names *registry.Registry, options Options) *Server {
	s := &Server{
		Options: options, relay: r, names: names, methods: map[string]method{}, connections: map[*connection]struct{}{},
		sharing:     map[*connection]bool{},
		largeFrames: semaphore.NewWeighted(int64(max(largeFrameBytes, options.MaxMessageBytes+wire.FrameSlack))),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// New returns the server of a bus whose sequencer is in this process.
func New(b *bus.Bus, options Options) (_ *Server, err error) {
	s := newServer(b.Relay, b.Names, options)
	s.bus = b
	if s.leaders, err = leaders.Start(b, options.Logger); err == nil {
		if s.edits, err = edits.Start(b); err == nil {
			s.groups, err = groups.Start(b)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.handleHead(s.ownHead)
	s.handleBus()
	s.handleSchemas()
	return s, nil
}

// NewRelay returns a server that streams from a copy of a bus, and passes all else upstream.
func NewRelay(r *relay.Relay, names *registry.Registry, upstream Upstream, head func() (Head, error), options Options) *Server {
	s := newServer(r, names, options)
	s.upstream = upstream
	s.handleHead(head)
	return s
}

var errShuttingDown = problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")

func (s *Server) admit(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return errShuttingDown
	}
	if len(s.connections) >= s.MaxConnections {
		return problem.New(problem.LimitReached, "the server has %d connections", s.MaxConnections).
			Fix("give one subscription several filters, close those not in use, or raise bus.max-connections")
	}
	s.connections[c] = struct{}{}
	s.serving.Add(1)
	return nil
}

func (s *Server) leave(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
	delete(s.sharing, c)
	s.serving.Done()
}

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections)
}

// Application is one that is connected.
type Application = wire.Application

// Applications returns those that have a connection, by name.
func (s *Server) Applications() []Application {
	byName := map[string]Application{}
	s.mu.Lock()
	for c := range s.connections {
		a := byName[c.caller.Application]
		if a.Connections++; c.isPublisher.Load() {
			a.Publishers++
		}
		byName[c.caller.Application] = a
	}
	s.mu.Unlock()
	all := make([]Application, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		a := byName[name]
		if a.Name = name; s.leaders != nil {
			a.Leader, a.Fence = s.leaders.Of(name)
		}
		all = append(all, a)
	}
	return all
}

// StopPublishers takes no more connections or publishes, and returns once
// those that were taken have been answered, or ctx ends.
func (s *Server) StopPublishers(ctx context.Context) {
	s.mu.Lock()
	s.draining = true
	connections := slices.Collect(maps.Keys(s.connections))
	s.mu.Unlock()
	var stopping []*connection
	for _, c := range connections {
		if c.isPublisher.Load() {
			c.stopReading()
			stopping = append(stopping, c)
		}
	}
	for _, c := range stopping {
		select {
		case <-c.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// FeedSubscribers returns once subscribers have been sent all that is stored,
// or have stopped gaining on it, or ctx ends.
func (s *Server) FeedSubscribers(ctx context.Context) {
	const patience, glance = 250 * time.Millisecond, 2 * time.Millisecond
	least, gained := uint64(1<<64-1), time.Now()
	for ctx.Err() == nil && time.Since(gained) < patience {
		var lag uint64
		for _, subscriber := range s.relay.Subscribers() {
			lag += subscriber.Lag
		}
		if lag == 0 {
			return
		} else if lag < least {
			least, gained = lag, time.Now()
		}
		time.Sleep(glance)
	}
}

// Close ends every connection. Clients resend whatever was not answered.
func (s *Server) Close() {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.cancel()
	s.serving.Wait()
	if s.groups != nil {
		s.groups.Close()
	}
	if s.edits != nil {
		s.edits.Close()
	}
	if s.leaders != nil {
		s.leaders.Close()
	}
}
