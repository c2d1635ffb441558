package server

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/transport"
)

// upstream is where a relay or a standby sends what it cannot serve.
type upstream interface {
	Dial(context.Context, dial.Hello) (*dial.Conn, error)
	// Head fails unless messages can get here from the sequencer.
	Head() (transport.Head, error)
	Following() bool
	Address() string
	Lag() uint64
}

// relayHost serves a copy of the bus, one epoch at a time.
type relayHost struct {
	port     *port
	options  transport.Options
	upstream upstream
	api      *httpapi.Relay // set by routes

	served atomic.Pointer[httpapi.RelayCopy] // the latest, even while paused
	open   atomic.Pointer[opening]           // nil while paused
}

// opening is the time from serve to Pause.
type opening struct {
	protocol *transport.Server
	life     context.Context
	end      context.CancelFunc
}

func (h *relayHost) serve(c follower.Copy) error {
	if err := h.port.allows(c.Relay.Keys.Any()); err != nil {
		return err
	}
	options := h.options
	options.MaxMessageBytes = c.MaxMessageBytes
	open := &opening{protocol: transport.NewRelay(c.Relay, c.Names, h.upstream.Dial, h.head, options)}
	open.life, open.end = context.WithCancel(context.Background())
	h.served.Store(&httpapi.RelayCopy{Relay: c.Relay, Names: c.Names, Transport: open.protocol, Loaded: time.Now()})
	h.open.Store(open)
	return nil
}

// Pause also ends the requests that were passed upstream, where nothing may be left to answer them.
func (h *relayHost) Pause() {
	if open := h.open.Swap(nil); open != nil {
		open.end()
		open.protocol.Close()
	}
}

// close ends the clients' connections, and gives requests that were passed upstream a moment to be answered.
func (h *relayHost) close(deadline context.Context) {
	if open := h.open.Load(); open != nil {
		open.protocol.Close()
	}
	if h.api != nil {
		h.api.Drain()
	}
	h.port.close(deadline)
	h.Pause()
}

var errCatchingUp = problem.New(problem.Unavailable, "the relay is catching up with its upstream").Fix("try again")

func (h *relayHost) head() (transport.Head, error) {
	head, err := h.upstream.Head()
	if err == nil && h.open.Load() == nil {
		return head, errCatchingUp
	}
	return head, err
}

type openingKey struct{}

// routes may be served once serve has been called.
func (h *relayHost) routes(p *plan, upstreamTLS *tls.Config) http.Handler {
	h.api = &httpapi.Relay{
		Gate: httpapi.Gate{Keys: func() *access.Keys { return h.served.Load().Relay.Keys }, AllowedHosts: p.values.AllowedHosts, Logger: p.logger},
		Connect: func(w http.ResponseWriter, r *http.Request) error {
			if open, _ := r.Context().Value(openingKey{}).(*opening); open != nil {
				return open.protocol.Upgrade(w, r)
			}
			return errCatchingUp
		},
		Following: func() bool { return h.upstream.Following() && h.open.Load() != nil },
		Ready: func() error {
			_, err := h.head()
			return err
		},
		Describe: func() (httpapi.RelayCopy, uint64) { return *h.served.Load(), h.upstream.Lag() },
		Upstream: h.upstream.Address, UpstreamTLS: upstreamTLS, Node: p.node, Started: p.started,
	}
	next := h.api.Handler()
	// The opening is picked before the gate picks the keys, so that a reload in
	// between cannot pair the new copy with a grant that nothing would revoke.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if open := h.open.Load(); open != nil {
			until(open.life, next).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), openingKey{}, open)))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// until ends requests when a context does.
func until(open context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(open, func() { cancel(errEpochOver) })()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

var errEpochOver = problem.New(problem.Unavailable, "the server has stopped, or another has taken over").Fix("try again")
