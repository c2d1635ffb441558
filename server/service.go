package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/lineage"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/standin"
	"github.com/ordo-bus/ordo/internal/transport"
)

// plan is what a server's services are made from.
type plan struct {
	values  settings.Settings
	sync    string
	tracer  engine.Tracer
	node    *cluster.Node // nil on a single server
	started time.Time
	machine standin.Machine
	folder  disk.Folder
	logger  *slog.Logger
}

// service is all that runs above a sequencer: a single server has one, and a node one for each term.
type service struct{ *httpapi.API }

func (p *plan) busOptions() bus.Options {
	v := &p.values
	options := bus.Options{CacheTTL: v.CacheTTL, CacheMaxBytes: v.CacheMaxBytes, JournalMaxBytes: v.JournalMaxBytes, JournalMaxAge: v.JournalMaxAge, Logger: p.logger}
	if p.machine.Bus != nil {
		p.machine.Bus(&options)
	}
	return options
}

func (p *plan) indexOptions() lineage.Options {
	return lineage.Options{JournalMaxBytes: p.values.JournalMaxBytes, OnDemand: p.values.IndexOnDemand, Logger: p.logger}
}

func (p *plan) transportOptions() transport.Options {
	v := &p.values
	options := transport.Options{
		MaxMessageBytes: int(v.MaxMessageBytes), MaxConnections: v.MaxConnections, MaxSubscriptions: v.MaxSubscriptions,
		SharedMemory: v.SharedMemory, Idle: v.Idle, Logger: p.logger,
	}
	if p.node != nil {
		options.Current = p.node.Current
	}
	return options
}

// serve takes up the leaders, edits, groups, workflows and runs that are in the journal. The
// last two may take seconds, so open, unless it is nil, is first given a handler that carries messages.
func (p *plan) serve(b *bus.Bus, index *lineage.Index, open func(http.Handler)) (_ *service, err error) {
	v := &p.values
	api := &httpapi.API{Bus: b, Lineage: index, Node: p.node, Settings: *v, Sync: p.sync, Started: p.started, Logger: p.logger}
	if api.Transport, err = transport.New(b, p.transportOptions()); err != nil {
		return nil, err
	}
	if index.Serve(api.Transport); open != nil {
		open(api.Early())
	}
	api.Runner, err = runner.Start(b, runner.Options{
		Catalogue:       outside.Enable(runner.Catalogue(), v.Plugins.Enabled, outside.Policy{Limits: v.Plugins.Limits}),
		MaxPayloadBytes: int(v.MaxPayloadBytes), MaxMessageBytes: int(v.MaxMessageBytes), Logger: p.logger,
		StateBytes: runs.StateBytes, // which leaves room in Ordo's own state for the history of runs
		Groups:     engine.NewGroups(v.ConcurrencyGroups), Tracer: p.tracer, Current: p.transportOptions().Current,
	})
	if err == nil {
		b.Retain() // now that the workflows hold back what they have yet to read
		if api.Runs, err = runs.Start(b, api.Runner); err != nil {
			api.Runner.Close()
		}
	}
	if err != nil {
		if api.Transport.Close(); open != nil {
			api.Drain()
		}
		return nil, err
	}
	return &service{api}, nil
}

// stopWork answers publishers and HTTP requests, closes the port, and has workflows commit what they have done.
func (s *service) stopWork(deadline context.Context, port *port) {
	s.Drain()
	s.Transport.StopPublishers(deadline)
	port.close(deadline)
	s.Runs.Close()
	s.Runner.Close()
}

// stopReaders feeds subscribers until the deadline, and ends every connection.
func (s *service) stopReaders(deadline context.Context) {
	s.Transport.FeedSubscribers(deadline)
	s.Transport.Close()
}

// abandon stops a service whose sequencer can store nothing more. Clients go first, so that they find the next one soon.
func (s *service) abandon() {
	const toSayWhy = 100 * time.Millisecond
	deadline, cancel := context.WithTimeout(context.Background(), toSayWhy)
	defer cancel()
	s.Transport.StopPublishers(deadline)
	s.Transport.Close()
	s.Drain()
	s.Runs.Close()
	s.Runner.Close()
}
