package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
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
		p := &plan{started: time.Now(), logger: options.Logger}
		var err error
		if p.values, err = settings.Parse(options.Settings); err != nil {
			return err
		}
		if len(options.Upstream) == 0 {
			return problem.New(problem.Usage, "the relay has no upstream").Fix("give the HOST:PORT of a server, or of another relay")
		}
		above := &follower.Follower{Addresses: slices.Clone(options.Upstream), Logger: options.Logger, Hello: dial.Hello{Key: options.UpstreamKey, TLS: options.UpstreamTLS}}
		if options.UpstreamKey == "" {
			above.Hello.Application = "relay"
		}
		loaded := make(chan struct{})
		h := followingHost{&relayHost{options: p.transportOptions(), upstream: above}, s, sync.OnceFunc(func() { close(loaded) })}
		if h.port, err = newPort(cmp.Or(options.Listen, anyLoopbackPort), options.TLS, &p.values, options.Logger); err != nil {
			return err
		}
		var following sync.WaitGroup
		following.Go(func() { s.stop(above.Run(life, h)) })
		s.patience, s.undo = p.values.ShutdownTimeout, append(s.undo, func(deadline context.Context) error {
			following.Wait()
			if open := h.open.Load(); open != nil {
				open.protocol.FeedSubscribers(deadline)
			}
			h.close(deadline)
			return nil
		})
		select {
		case <-loaded:
		case <-life.Done():
			return context.Cause(life)
		case <-ctx.Done():
			return ctx.Err()
		}
		if s.address, err = h.port.listen(); err == nil {
			h.port.serve(h.routes(p, options.UpstreamTLS), s.stop)
		}
		return err
	})
}

// followingHost is a relayHost as a follower calls it.
type followingHost struct {
	*relayHost
	server *Server
	loaded func()
}

func (h followingHost) Serve(c follower.Copy) {
	if err := h.serve(c); err != nil {
		h.server.stop(err)
	} else {
		h.loaded()
	}
}
