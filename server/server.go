// Package server runs a whole Ordo inside a Go program or test. It is the
// same server that `ordo serve` runs, and clients reach it the same way.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/transport"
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
	// Listen is a loopback HOST:PORT. The default is a free port on 127.0.0.1.
	Listen string
	// Sync is SyncAlways by default.
	Sync Sync
	// Settings has values by the keys that `ordo serve --set` takes, such as "cache.ttl": "12h".
	Settings map[string]string
	// Logger gets what an operator should know. The default discards it.
	Logger *slog.Logger

	folder disk.Folder // stands in for DataDir in tests of faults
}

// Server is a running Ordo. Its methods may be called from any goroutine.
type Server struct {
	address string
	runner  *runner.Runner
	undo    []func() error // in the order of doing

	stop    context.CancelCauseFunc
	stopped chan struct{}
	failure error
}

var errAskedToStop = errors.New("asked to stop")

// Start recovers the data folder and returns once clients can connect. The
// context bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	options.Sync = cmp.Or(options.Sync, SyncAlways)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	life, stop := context.WithCancelCause(context.Background())
	s := &Server{stop: stop, stopped: make(chan struct{})}
	if err := cmp.Or(s.start(life, &options), ctx.Err()); err != nil {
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

func (s *Server) start(life context.Context, o *Options) error {
	values, err := settings.Parse(o.Settings)
	if err != nil {
		return err
	}
	if o.Sync != SyncAlways && o.Sync != SyncInterval {
		return problem.New(problem.Usage, "%.40q is not a sync mode", o.Sync).Fix("use %s or %s", SyncAlways, SyncInterval)
	}
	if err := checkListen(o.Listen); err != nil {
		return err
	}
	if err := s.ownFolder(o); err != nil {
		return err
	}
	b, err := bus.Open(o.folder, bus.Options{
		Journal:  journal.Options{Lazy: o.Sync == SyncInterval},
		CacheTTL: values.CacheTTL, CacheMaxBytes: values.CacheMaxBytes,
		JournalMaxBytes: values.JournalMaxBytes, JournalMaxAge: values.JournalMaxAge, Logger: o.Logger,
	})
	if err != nil {
		return err
	}
	s.undo = append(s.undo, b.Close)
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return problem.New(problem.Unavailable, "cannot listen: %w", err).Fix("stop what has the port, or choose another")
	}
	s.address = listener.Addr().String()
	s.runner, err = runner.Start(b, runner.Options{
		Catalogue:       outside.Enable(runner.Catalogue(), values.Plugins.Enabled, outside.Policy{Limits: values.Plugins.Limits}),
		MaxPayloadBytes: int(values.MaxPayloadBytes), MaxMessageBytes: int(values.MaxMessageBytes), Logger: o.Logger,
	})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	b.Retain()
	protocol, err := transport.New(b, transport.Options{
		MaxMessageBytes: int(values.MaxMessageBytes), MaxConnections: values.MaxConnections, MaxSubscriptions: values.MaxSubscriptions, Logger: o.Logger,
	})
	if err != nil {
		return err
	}
	api := &httpapi.API{Bus: b, Runner: s.runner, Transport: protocol, Settings: values, Sync: string(o.Sync), Started: time.Now()}
	web := &http.Server{
		BaseContext: func(net.Listener) context.Context { return access.With(context.Background(), access.Owner()) },
		Handler:     api.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() { s.stop(web.Serve(listener)) })
	serving.Go(func() { s.stop(b.Wait(life)) })
	s.undo = append(s.undo, func() error {
		err := web.Close()
		protocol.Close()
		s.runner.Close()
		serving.Wait()
		return err
	})
	return nil
}

func checkListen(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return problem.New(problem.Usage, "%.100q is not an address to listen on", address).Fix("write HOST:PORT, such as 127.0.0.1:9858")
	}
	if !httpapi.IsLoopback(host) {
		return problem.New(problem.Usage, "a server that asks for no key listens only on loopback").In("%s", address).
			Fix("use 127.0.0.1, [::1] or localhost")
	}
	return nil
}

func (s *Server) ownFolder(o *Options) error {
	if o.folder != nil {
		return nil
	}
	if o.DataDir == "" {
		temporary, err := os.MkdirTemp("", "ordo-")
		if err != nil {
			return problem.New(problem.Storage, "cannot make a temporary folder: %w", err).Fix("name a data folder")
		}
		o.DataDir = temporary
		s.undo = append(s.undo, func() error { return os.RemoveAll(temporary) })
	}
	directory, err := disk.Own(o.DataDir)
	if err != nil {
		return err
	}
	o.folder, s.undo = directory, append(s.undo, directory.Close)
	return nil
}

func (s *Server) unwind() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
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
	_, err := s.runner.Apply(name, text, false)
	return err
}

// Done is closed once the server has stopped, by Close or because its journal
// cannot be written. Close then says why.
func (s *Server) Done() <-chan struct{} { return s.stopped }

// Close stops the server, with everything that it took synced to the disk. It may be called again.
func (s *Server) Close() error {
	s.stop(errAskedToStop)
	<-s.stopped
	return s.failure
}
