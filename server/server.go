// Package server runs a whole Ordo inside a Go program or test. It is the
// same server that `ordo serve` runs, and clients reach it the same way.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/lineage"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/standin"
)

// Sync says what has happened to a message when it is acknowledged and delivered.
type Sync string

// The sync modes.
const (
	// SyncAlways: it is on the disk, and survives a power cut.
	SyncAlways Sync = "always"
	// SyncInterval: it is written, and survives a killed process. A power cut
	// may take about the last second.
	SyncInterval Sync = "interval"
)

// Options configure a Server. The zero value suits a test.
type Options struct {
	_ [0]func()

	// DataDir is the folder for the journal; it is made if need be. The
	// default is a temporary one, which Close removes.
	DataDir string
	// Listen is a HOST:PORT, which must be loopback's until the bus has a key.
	// The default is a free port on 127.0.0.1.
	Listen string
	// TLS, unless nil, secures the port, in place of the settings tls.cert-file and tls.key-file.
	TLS *tls.Config
	// Sync is SyncAlways by default. It does not apply with a Journal.
	Sync Sync
	// Journal, unless empty, makes the server a node of a cluster. It has the NATS
	// servers that keep the journal, as nats://a:4222,b:4222,c:4222. DataDir then
	// holds only a copy, and their sync_interval says what an acknowledgement survives.
	Journal string
	// Settings has values by the keys that `ordo serve --set` takes, such as "cache.ttl": "12h".
	Settings map[string]string
	// Logger gets what an operator should know. The default discards it.
	Logger *slog.Logger
}

// Server is a running Ordo: a single server, a cluster's node, or a relay.
// Its methods may be called from any goroutine.
type Server struct {
	address string
	runner  atomic.Pointer[runner.Runner] // nil on a relay or a standby

	undo     []func(deadline context.Context) error // in the order of doing
	patience time.Duration                          // how long those may wait for clients

	stop    context.CancelCauseFunc
	stopped chan struct{}
	failure error
}

const anyLoopbackPort = "127.0.0.1:0"

var errAskedToStop = errors.New("asked to stop")

// Start recovers the data folder and returns once clients can connect, which
// for a node is when it has caught up. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.Listen = cmp.Or(options.Listen, anyLoopbackPort)
	options.Sync = cmp.Or(options.Sync, SyncAlways)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return launch(ctx, func(life context.Context, s *Server) error { return s.start(ctx, life, &options) })
}

// launch calls start, and undoes whatever that did once it fails or the server's life ends.
func launch(ctx context.Context, start func(life context.Context, s *Server) error) (*Server, error) {
	life, stop := context.WithCancelCause(context.Background())
	s := &Server{stop: stop, stopped: make(chan struct{})}
	if err := cmp.Or(start(life, s), ctx.Err()); err != nil {
		stop(err)
		_ = s.unwind() // the first error says more
		return nil, err
	}
	go func() {
		<-life.Done()
		if s.failure = s.unwind(); !errors.Is(context.Cause(life), errAskedToStop) {
			s.failure = context.Cause(life)
		}
		close(s.stopped)
	}()
	return s, nil
}

func (s *Server) start(ctx, life context.Context, o *Options) (err error) {
	p := &plan{sync: string(o.Sync), started: time.Now(), machine: standin.In(ctx), logger: o.Logger}
	if p.values, err = settings.Parse(o.Settings); err != nil {
		return err
	}
	if o.Sync != SyncAlways && o.Sync != SyncInterval {
		return problem.New(problem.Usage, "%.40q is not a sync mode", o.Sync).Fix("use %s or %s", SyncAlways, SyncInterval)
	}
	port, err := newPort(o.Listen, o.TLS, &p.values, o.Logger)
	if err != nil {
		return err
	}
	if p.folder, err = s.ownFolder(o.DataDir, p.machine); err != nil {
		return err
	}
	if p.tracer, err = s.startTracing(&p.values, o.Logger); err != nil {
		return err
	}
	if s.patience = p.values.ShutdownTimeout; o.Journal != "" {
		return s.startNode(ctx, life, p, o, port)
	}
	return s.startSingle(life, p, o, port)
}

func (s *Server) startSingle(life context.Context, p *plan, o *Options, port *port) error {
	options := p.busOptions()
	options.Journal.Lazy = o.Sync == SyncInterval
	b, err := bus.Open(p.folder, options)
	if err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() { s.stop(b.Wait(life)) })
	s.undo = append(s.undo, func(context.Context) error {
		watching.Wait()
		return b.Close()
	})
	if err := port.allows(b.Relay.Keys.Any()); err != nil {
		return err
	}
	index := lineage.Open(b.Store, p.folder, p.indexOptions())
	s.undo = append(s.undo, func(context.Context) error {
		index.Close()
		return nil
	})
	only, err := p.serve(b, index, nil)
	if err != nil {
		return err
	}
	s.runner.Store(only.Runner)
	handler := only.Handler()
	s.undo = append(s.undo, func(deadline context.Context) error {
		only.stopWork(deadline, port)
		only.stopReaders(deadline)
		return nil
	})
	if s.address, err = port.listen(); err == nil {
		port.serve(handler, s.stop)
	}
	return err
}

func (s *Server) ownFolder(path string, machine standin.Machine) (_ disk.Folder, err error) {
	if machine.Folder != nil {
		return machine.Folder, nil
	}
	if path == "" {
		if path, err = os.MkdirTemp("", "ordo-"); err != nil {
			return nil, problem.New(problem.Storage, "cannot make a temporary folder: %w", err).Fix("name a data folder")
		}
		s.undo = append(s.undo, func(context.Context) error { return os.RemoveAll(path) })
	}
	directory, err := disk.Own(path)
	if err != nil {
		return nil, err
	}
	s.undo = append(s.undo, func(context.Context) error { return directory.Close() })
	return directory, nil
}

func (s *Server) unwind() (err error) {
	deadline, cancel := context.WithTimeout(context.Background(), s.patience)
	defer cancel()
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo(deadline))
	}
	return err
}

// Addr returns the HOST:PORT that the server listens on.
func (s *Server) Addr() string { return s.address }

// Apply stores a workflow file's text, JSON or YAML, as `ordo apply` does. The
// name stands in its errors. A workflow with a BUS_TRIGGER runs from then on.
func (s *Server) Apply(ctx context.Context, name string, text []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	workflows := s.runner.Load()
	if workflows == nil {
		return problem.New(problem.Usage, "a relay or a standby runs no workflows").Fix("apply them to its server, or with `ordo apply`")
	}
	_, err := workflows.Apply(name, text, false)
	return err
}

// Done is closed once the server has stopped, by Close or because its journal
// cannot be used. Close then says why. A node that loses NATS does not stop.
func (s *Server) Done() <-chan struct{} { return s.stopped }

// Close stops the server, with everything that it took synced to the disk. It
// first answers publishers and feeds subscribers, for at most the setting
// shutdown.timeout. It may be called again.
func (s *Server) Close() error {
	s.stop(errAskedToStop)
	<-s.stopped
	return s.failure
}
