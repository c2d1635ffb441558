package server

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/follower"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/lineage"
	"github.com/ordo-bus/ordo/internal/problem"
)

// handoverFeeding is how long a node that hands over feeds its subscribers, which can as well resume elsewhere.
const handoverFeeding = 100 * time.Millisecond

// nodeHost serves a cluster's node: as a server does while it is active, and otherwise as a relay of the active one.
type nodeHost struct {
	*plan
	server *Server
	life   context.Context
	port   *port

	standby       *relayHost
	standbyRoutes http.Handler
	routes        atomic.Pointer[http.Handler]

	// These belong to the node's goroutine.
	store *bus.Store
	index *lineage.Index
}

// startNode returns once the node is active or standing by.
func (s *Server) startNode(ctx, life context.Context, p *plan, o *Options, port *port) error {
	peers, err := peerTLS(port, p.values.Cluster.CAFile)
	if err != nil {
		return err
	}
	if s.address, err = port.listen(); err != nil {
		return err
	}
	s.undo = append(s.undo, func(deadline context.Context) error {
		port.close(deadline)
		return nil
	})
	options := p.values.Cluster
	options.URL, options.Logger, options.Advertise = o.Journal, o.Logger, cmp.Or(options.Advertise, reachable(o.Listen, s.address))
	p.sync = "nats"
	if p.node, err = cluster.Join(ctx, p.folder, options, p.busOptions()); err != nil {
		return err
	}
	h := &nodeHost{plan: p, server: s, life: life, port: port}
	h.standby = &relayHost{port: port, options: p.transportOptions(), upstream: &activeNode{node: p.node, tls: peers, host: h, warning: rate.Sometimes{Interval: 10 * time.Second}}}
	h.standbyRoutes = h.standby.routes(p, peers)
	h.route(httpapi.Joining(p.node))
	port.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*h.routes.Load()).ServeHTTP(w, r) }), s.stop)
	var running sync.WaitGroup
	var failure error
	running.Go(func() {
		failure = p.node.Run(life, h)
		s.stop(failure)
	})
	s.undo = append(s.undo, func(context.Context) error {
		running.Wait()
		return failure
	})
	select {
	case <-p.node.Served():
		return nil
	case <-life.Done():
		return context.Cause(life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reachable returns the address by which others may know a port.
func reachable(asked, bound string) string {
	host, _, _ := net.SplitHostPort(asked) // both have been parsed before
	_, port, _ := net.SplitHostPort(bound)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return net.JoinHostPort(host, port)
}

func (h *nodeHost) route(to http.Handler) { h.routes.Store(&to) }

func (h *nodeHost) Adopt(store *bus.Store) (release func()) {
	h.store, h.index = store, lineage.Open(store, h.folder, h.indexOptions())
	return h.index.Close
}

func (h *nodeHost) StandBy() error {
	if err := h.showCopy(); err != nil {
		return err
	}
	h.route(h.standbyRoutes)
	return nil
}

func (h *nodeHost) showCopy() error {
	err := h.standby.serve(follower.Copy{Relay: h.store.Relay, Names: h.store.Names, MaxMessageBytes: int(h.values.MaxMessageBytes)})
	if err != nil {
		return problem.From(err, problem.Usage).Fix("start this node once on 127.0.0.1, and make one there with `ordo keys create`")
	}
	return nil
}

func (h *nodeHost) Pause() {
	if h.life.Err() != nil {
		h.standby.close(context.Background())
	} else {
		h.standby.Pause()
	}
}

func (h *nodeHost) Lead(b *bus.Bus, open func()) (stop func(orderly bool), _ error) {
	// The standby's routes need a copy to describe, should this term be lost.
	if err := h.showCopy(); err != nil {
		return nil, err
	}
	h.standby.Pause()
	term, end := context.WithCancel(context.Background())
	active, err := h.serve(b, h.index, func(early http.Handler) {
		h.route(until(term, early))
		open()
	})
	if err != nil {
		h.route(h.standbyRoutes)
		end()
		return nil, err
	}
	h.server.runner.Store(active.Runner)
	h.route(until(term, active.Handler()))
	return func(orderly bool) {
		defer end()
		h.server.runner.Store(nil)
		if !orderly {
			h.route(h.standbyRoutes)
			active.abandon()
			return
		}
		deadline, cancel := context.WithTimeout(context.Background(), h.values.ShutdownTimeout)
		defer cancel()
		active.stopWork(deadline, h.port)
		deadline, cancel = context.WithTimeout(deadline, handoverFeeding)
		defer cancel()
		active.stopReaders(deadline)
	}, nil
}
