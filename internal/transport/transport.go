// Package transport is the server's end of the binary protocol.
//
// A connection is a publisher's, or else carries one request at a time. Each
// has its own goroutine and bounded buffers, and whatever it sends wrong ends
// only that connection.
package transport

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// MaxConnections is how many connections may speak the protocol at once.
	MaxConnections = 10000
	// maxRequestBytes bounds every frame but a publisher's. The longest list of filters fits.
	maxRequestBytes = 2 << 20
	// largeFrameBytes is how much all the large frames being read may take, unless one alone is more.
	largeFrameBytes = 256 << 20
	// A client that holds a scarce thing (a large frame's room, a snapshot)
	// loses its connection after this long.
	stallLimit = 30 * time.Second
)

// Server serves one bus.
type Server struct {
	bus             *bus.Bus
	maxMessageBytes int
	logger          *slog.Logger
	largeFrames     *semaphore.Weighted

	ctx    context.Context
	cancel context.CancelFunc

	mu          sync.Mutex
	connections int
	serving     sync.WaitGroup
}

// New returns a server for messages of up to maxMessageBytes.
func New(b *bus.Bus, maxMessageBytes int, logger *slog.Logger) *Server {
	s := &Server{
		bus: b, maxMessageBytes: maxMessageBytes, logger: logger,
		largeFrames: semaphore.NewWeighted(int64(max(largeFrameBytes, maxMessageBytes+wire.FrameSlack))),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Upgrade takes over a request's connection and serves it to its end. If it
// returns an error, nothing has been written and the caller must answer.
func (s *Server) Upgrade(w http.ResponseWriter, r *http.Request) error {
	if offered := r.Header.Get("Upgrade"); !offers(offered, wire.Protocol) {
		w.Header().Set("Upgrade", wire.Protocol)
		return problem.New(problem.Protocol, "the request offers the protocol %.40q, and this server speaks %s", offered, wire.Protocol).
			Fix("use an Ordo client no newer than the server")
	}
	application, err := url.PathUnescape(r.Header.Get(wire.HeaderApplication))
	if err != nil {
		return problem.New(problem.Usage, "%s is not percent-encoded: %v", wire.HeaderApplication, err)
	}
	if err := registry.CheckApplication(application); err != nil {
		return err
	}
	if err := s.admit(); err != nil {
		return err
	}
	defer s.leave()
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return problem.New(problem.Protocol, "the connection cannot be upgraded: %v", err).Fix("connect with HTTP/1.1")
	}
	defer socket.Close()
	var source io.Reader = socket
	if early := buffered.Reader.Buffered(); early > 0 {
		source = io.MultiReader(io.LimitReader(buffered, int64(early)), socket)
	}
	if s.greet(socket) == nil {
		s.newConnection(socket, source, application).serve()
	}
	return nil
}

func offers(list, protocol string) bool {
	for offer := range strings.SplitSeq(list, ",") {
		if strings.EqualFold(strings.TrimSpace(offer), protocol) {
			return true
		}
	}
	return false
}

func (s *Server) greet(socket net.Conn) error {
	head, _ := s.bus.Relay.Head()
	if err := socket.SetDeadline(time.Time{}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n%s: %d\r\n%s: %d\r\n%s: %d\r\n\r\n",
		wire.Protocol, wire.HeaderBus, head.Bus, wire.HeaderEpoch, head.Epoch, wire.HeaderMaxMessage, s.maxMessageBytes)
	return err
}

func (s *Server) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")
	}
	if s.connections == MaxConnections {
		return problem.New(problem.LimitReached, "the server has %d connections", MaxConnections).
			Fix("give one subscription several filters, and close those not in use")
	}
	s.connections++
	s.serving.Add(1)
	return nil
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections--
	s.serving.Done()
}

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// Close ends every connection. Clients resend whatever was not answered.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.serving.Wait()
}
