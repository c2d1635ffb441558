package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/transport"
)

// RelayOptions configure a relay.
type RelayOptions struct {
	_ [0]func()

	// Upstream has the HOST:PORT addresses of a server or of other relays, tried in turn.
	Upstream []string
	// UpstreamKey is an ADMIN key, if the bus has keys. It is used only to read
	// the stream: all else goes upstream under each client's own key.
	UpstreamKey string
	// UpstreamTLS, unless nil, is how to secure connections to the upstream.
	UpstreamTLS *tls.Config

	// These are as in [Options]. Of the settings, those for the port and its connections apply.
	Listen   string
	TLS      *tls.Config
	Settings map[string]string
	Logger   *slog.Logger
}

// StartRelay returns a relay once it has loaded its upstream's cache. A relay
// stores nothing. It serves snapshots and the live stream from its own copy of
// the cache, under the bus's own keys, and passes everything else upstream.
func StartRelay(ctx context.Context, options RelayOptions) (*Server, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return launch(ctx, func(life context.Context, s *Server) error {
		values, err := settings.Parse(options.Settings)
		if err != nil {
			return err
		}
		if len(options.Upstream) == 0 {
			return problem.New(problem.Usage, "the relay has no upstream").Fix("give the HOST:PORT of a server, or of another relay")
		}
		h := &relayHost{server: s, options: transportOptions(&values, options.Logger), loaded: make(chan struct{})}
		if h.port, err = newPort(cmp.Or(options.Listen, anyLoopbackPort), options.TLS, &values, options.Logger); err != nil {
			return err
		}
		h.follower = &follower.Follower{Addresses: slices.Clone(options.Upstream), Logger: options.Logger, Hello: dial.Hello{Key: options.UpstreamKey, TLS: options.UpstreamTLS}}
		if options.UpstreamKey == "" {
			h.follower.Hello.Application = "relay"
		}
		open, closed := context.WithCancel(context.WithoutCancel(life))
		var following sync.WaitGroup
		following.Go(func() { s.stop(h.follower.Run(life, h)) })
		s.undo = append(s.undo, func(deadline context.Context) error {
			defer closed()
			following.Wait()
			if protocol := h.protocol.Load(); protocol != nil {
				protocol.FeedSubscribers(deadline)
			}
			h.Pause()
			h.port.close(deadline)
			return nil
		})
		s.patience = values.ShutdownTimeout
		select {
		case <-h.loaded:
		case <-life.Done():
			return context.Cause(life)
		case <-ctx.Done():
			return ctx.Err()
		}
		api := &httpapi.Relay{
			Gate:    httpapi.Gate{Keys: h.keys, AllowedHosts: values.AllowedHosts, Logger: options.Logger},
			Connect: connectToRelay, Following: h.following, Ready: h.ready, Describe: h.describe,
			Upstream: h.follower.Address, UpstreamTLS: options.UpstreamTLS, Started: time.Now(),
		}
		s.address, err = h.port.open(h.admitting(open, api.Handler()), s.stop)
		return err
	})
}

// relayHost serves whichever copy of the bus its follower has.
type relayHost struct {
	server   *Server
	port     *port
	options  transport.Options
	follower *follower.Follower

	served   atomic.Pointer[httpapi.RelayCopy] // the latest, even while paused
	protocol atomic.Pointer[transport.Server]  // nil while paused
	loaded   chan struct{}
}

func (h *relayHost) Serve(c follower.Copy) {
	if err := h.port.allows(c.Relay.Keys.Any()); err != nil {
		h.server.stop(err)
		return
	}
	options := h.options
	options.MaxMessageBytes = c.MaxMessageBytes
	served := &httpapi.RelayCopy{
		Relay: c.Relay, Names: c.Names, Transport: transport.NewRelay(c.Relay, c.Names, h.follower.Dial, h.head, options), Loaded: time.Now(),
	}
	before := h.served.Swap(served)
	if h.protocol.Store(served.Transport); before == nil {
		close(h.loaded)
	}
}

func (h *relayHost) Pause() {
	if protocol := h.protocol.Swap(nil); protocol != nil {
		protocol.Close()
	}
}

func (h *relayHost) keys() *access.Keys { return h.served.Load().Relay.Keys }

func (h *relayHost) following() bool { return h.follower.Following() && h.protocol.Load() != nil }

var errCatchingUp = problem.New(problem.Unavailable, "the relay is catching up with its upstream").Fix("try again")

// head fails unless messages can get here from the server, through every relay above.
func (h *relayHost) head() (transport.Head, error) {
	head, err := h.follower.Head()
	if err == nil && h.protocol.Load() == nil {
		return head, errCatchingUp
	}
	return head, err
}

func (h *relayHost) ready() error {
	_, err := h.head()
	return err
}

func (h *relayHost) describe() (httpapi.RelayCopy, uint64) { return *h.served.Load(), h.follower.Lag() }

type protocolKey struct{}

// admitting ends requests when open does, since closing the port leaves a WebSocket alone.
// It also picks their protocol server before the gate picks the keys, so that
// a reload in between cannot pair the new copy with a grant that nothing would revoke.
func (h *relayHost) admitting(open context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), protocolKey{}, h.protocol.Load()))
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func connectToRelay(w http.ResponseWriter, r *http.Request) error {
	protocol, _ := r.Context().Value(protocolKey{}).(*transport.Server)
	if protocol == nil {
		return errCatchingUp
	}
	return protocol.Upgrade(w, r)
}
