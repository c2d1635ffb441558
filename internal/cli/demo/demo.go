// Package demo runs a temporary server with a made-up feed and a workflow, and shows them working.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// A test keeps this the same workflow as examples/late-flights.yaml.
//
//go:embed late-flights.yaml
var workflow []byte

// Options say how a demo runs.
type Options struct {
	// Server says how its server is started, which is always on a temporary folder.
	Server server.Options
	// AnyPort lets it listen elsewhere if Server.Listen is taken.
	AnyPort bool
	// Duration ends it; 0 leaves that to the context.
	Duration time.Duration
	// Browser has it open the console.
	Browser bool
	// Program is how this program was started.
	Program string
	// UsualServer is the address that a command with no --server would use.
	UsualServer string
}

var errTimeIsUp = errors.New("the time is up")

// Run shows the demo until ctx ends or its time is up, and leaves nothing behind.
func Run(ctx context.Context, out *screen.Screen, options Options) (err error) {
	s, err := start(ctx, &options)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(s.Close(), err) }()
	if err := s.Apply(ctx, "late-flights.yaml", workflow); err != nil {
		return err
	}
	c, err := client.Connect(ctx, client.Options{Servers: []string{s.Addr()}, Application: "demo", ServerEdits: true, Timeout: 3 * time.Second})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.Close()) }()
	if err := furnish(ctx, s, c); err != nil {
		return err
	}
	if options.Browser {
		openConsole(s.Addr())
	}
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Flight", "Late"}, From: 1})
	if err != nil {
		return err
	}

	running, stop := context.WithCancelCause(ctx)
	if options.Duration > 0 {
		defer time.AfterFunc(options.Duration, func() { stop(errTimeIsUp) }).Stop()
	}
	var feeding sync.WaitGroup
	feeding.Go(func() { stop(feed(running, c)) })
	t := newTour(out, c, s.Addr(), &options)
	show := func(m message.Message) error { return t.show(running, m) }
	stop(subscription.Run(running, client.Handlers{Message: show, Void: show, Idle: func(client.Position) error { return t.flush() }}))
	feeding.Wait()
	if t.stopStatus(); ctx.Err() == nil && !errors.Is(context.Cause(running), errTimeIsUp) {
		return context.Cause(running)
	}
	t.end()
	return nil
}

func start(ctx context.Context, options *Options) (*server.Server, error) {
	options.Server.DataDir = ""
	s, err := server.Start(ctx, options.Server)
	if options.AnyPort && problem.Has(err, problem.Unavailable) {
		options.Server.Listen = ""
		return server.Start(ctx, options.Server)
	}
	return s, err
}
