package system

import (
	"context"
	"fmt"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/load"
)

// Cluster is a running system whose messages are in a stream on three NATS servers.
type Cluster struct {
	// Bus is the fastest way through the cluster.
	Bus load.Bus
	// Resilient is a way that rides out the loss of a process.
	Resilient load.Bus

	dir     string
	fail    context.CancelCauseFunc
	stream  string
	servers natsCluster
	nodes   ordoNodes // none but for Ordo
}

// Replicates reports whether the system can run as a [Cluster].
func (s *System) Replicates() bool { return s.replicate != nil }

// ClusterPrograms lists what must have been prepared for ServeCluster.
func (s *System) ClusterPrograms() []*Program {
	return slices.Compact([]*Program{s.Program, natsProgram})
}

// ServeCluster is Serve for a system that Replicates. The mode is the NATS servers'.
func (s *System) ServeCluster(ctx context.Context, dir string, mode Mode, use func(context.Context, *Cluster) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c := &Cluster{dir: dir, fail: fail}
	defer func() {
		for _, m := range slices.Concat([]*member(c.nodes), c.servers) {
			m.kill()
		}
	}()
	addresses, err := freeAddresses(2 * replicas)
	if err != nil {
		return err
	}
	if c.servers, err = newNATSCluster(dir, mode, addresses[:replicas], addresses[replicas:], fail); err != nil {
		return err
	}
	for _, server := range c.servers {
		server.command.Env = append(server.command.Env, s.natsEnv...)
	}
	if err := c.servers.start(ctx); err != nil {
		return fmt.Errorf("starting NATS: %w", err)
	}
	if err := s.replicate(ctx, c); err != nil {
		return fmt.Errorf("setting up %s: %w", s.Name, err)
	}
	return use(ctx, c)
}

// awaitWhole waits until every process has its role and has caught up.
func (c *Cluster) awaitWhole(ctx context.Context) error {
	if _, err := c.servers.leader(ctx, c.stream, replicas); err != nil {
		return err
	}
	return c.AwaitStandby(ctx)
}

// HasStandby reports whether anything but NATS follows the stream.
func (c *Cluster) HasStandby() bool { return len(c.nodes) > 0 }

// AwaitStandby waits until the standby, if there is one, has all that the active node has now.
func (c *Cluster) AwaitStandby(ctx context.Context) error {
	if !c.HasStandby() {
		return nil
	}
	return c.nodes.awaitStandby(ctx)
}

// Undisturbed calls use, and fails if there was a takeover meanwhile.
func (c *Cluster) Undisturbed(ctx context.Context, use func() error) error {
	before, err := c.nodes.epochs(ctx)
	if err != nil {
		return err
	}
	if err := use(); err != nil {
		return err
	}
	after, err := c.nodes.epochs(ctx)
	if err == nil && !slices.Equal(before, after) {
		return fmt.Errorf("there was a takeover during the run: the nodes' epochs went from %v to %v", before, after)
	}
	return err
}
