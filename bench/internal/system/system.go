// Package system starts and talks to each message system under test.
//
// A system is one file that declares a [System] and is listed in [All]. Its
// settings stand in that file, each with its reason.
package system

import (
	"context"
	"fmt"
	"io"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
)

// All lists the systems in the order of the report.
var All = []*System{Ordo, CoreNATS, JetStream, Valkey}

// Mode is what an acknowledgement promises. Like is compared with like.
type Mode string

// The modes, named after Ordo's --sync where it has one.
const (
	// Always acknowledges after a sync to disk.
	Always Mode = "always"
	// Interval stores, but syncs later.
	Interval Mode = "interval"
	// None stores nothing.
	None Mode = "none"
)

// Modes lists the modes in the order of the report.
var Modes = []Mode{Always, Interval, None}

// System is one product, set up to do its best.
type System struct {
	Name    string
	Modes   []Mode
	Program *Program

	// command may write files into dir, which belongs to the run.
	command func(dir string, mode Mode) (child.Command, error)
	// attach prepares a server that has just announced itself.
	attach func(ctx context.Context, announced string, mode Mode) (load.Bus, error)
	// openCache, if the system keeps last values, stands in for attach. Only a fresh server needs preparing.
	openCache func(ctx context.Context, announced string, fresh bool) (load.Cache, error)
	// replicate, if the system can keep its messages on NATS, completes a cluster whose NATS servers are running.
	replicate func(ctx context.Context, cluster *Cluster) error
	// natsEnv is added to the environment of a cluster's NATS servers.
	natsEnv []string
}

// variant is the system with its server started differently. Its name has the
// difference after a comma, by which the report knows that the two are not peers.
func (s *System) variant(difference string, change func(*child.Command)) *System {
	changed := *s
	changed.Name += ", " + difference
	changed.command = func(dir string, mode Mode) (child.Command, error) {
		command, err := s.command(dir, mode)
		change(&command)
		return command, err
	}
	return &changed
}

// Server is a running system.
type Server struct {
	*child.Process
	Bus load.Bus
}

// AllocationCounter is a [load.Bus] whose server tells how many heap objects it
// has allocated since it started.
type AllocationCounter interface {
	Allocations(ctx context.Context) (uint64, error)
}

// Divider is a [load.Bus] that can name its topics so that one filter selects a share of them.
type Divider interface {
	Divided() load.Divided
}

// Serve starts a server with its data in dir, calls use, and stops the server.
// The system's Program must have been prepared.
func (s *System) Serve(ctx context.Context, dir string, mode Mode, use func(context.Context, Server) error) error {
	attach := func(ctx context.Context, announced string) (load.Bus, error) { return s.attach(ctx, announced, mode) }
	return s.serve(ctx, dir, mode, attach, use)
}

// Caches reports whether the system can keep each topic's last value.
func (s *System) Caches() bool { return s.openCache != nil }

// UseCache is given a running server, and the same as a cache.
type UseCache func(context.Context, Server, load.Cache) error

// ServeCache is Serve, in Interval, for a system that Caches.
func (s *System) ServeCache(ctx context.Context, dir string, use UseCache) error {
	return s.serveCache(ctx, dir, true, use)
}

// ResumeCache starts a server again on what ServeCache left in dir.
func (s *System) ResumeCache(ctx context.Context, dir string, use UseCache) error {
	return s.serveCache(ctx, dir, false, use)
}

func (s *System) serveCache(ctx context.Context, dir string, fresh bool, use UseCache) error {
	attach := func(ctx context.Context, announced string) (load.Bus, error) {
		return s.openCache(ctx, announced, fresh)
	}
	return s.serve(ctx, dir, Interval, attach, func(ctx context.Context, server Server) error { return use(ctx, server, server.Bus.(load.Cache)) })
}

func (s *System) serve(ctx context.Context, dir string, mode Mode,
	attach func(context.Context, string) (load.Bus, error), use func(context.Context, Server) error,
) error {
	command, err := s.command(dir, mode)
	if err != nil {
		return err
	}
	command.Path = s.Program.Path
	process, err := child.Start(ctx, command)
	if err != nil {
		return err
	}
	defer process.Stop()
	ctx, unwatch := process.Watch(ctx)
	defer unwatch()

	bus, err := attach(ctx, process.Announced)
	if err != nil {
		return fmt.Errorf("setting up %s: %w", s.Name, err)
	}
	return use(ctx, Server{process, bus})
}

// topicNames is made ahead of a run, so that no system pays for formatting.
func topicNames[Name any](name func(id string) Name) []Name {
	names := make([]Name, load.Topics)
	for i := range names {
		names[i] = name(fmt.Sprint(i))
	}
	return names
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// receive runs a subscriber's loop until it fails or is closed. Calling
// interrupt must make loop return.
func receive(sink load.Sink, loop, interrupt func() error) io.Closer {
	done := make(chan struct{})
	go func() {
		defer close(done)
		sink.Fail(fmt.Errorf("the subscription ended: %w", loop()))
	}()
	return closerFunc(func() error {
		err := interrupt()
		<-done
		return err
	})
}
