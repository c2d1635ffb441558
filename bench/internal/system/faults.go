package system

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/load"
)

// KillActive ends Ordo's active node with SIGKILL.
func KillActive(ctx context.Context, c *Cluster) (load.Fault, error) {
	active, standby, err := c.nodes.roles(ctx)
	return c.killing(active.member, standby.awaitActive), err
}

// TerminateActive asks Ordo's active node to end, with SIGTERM.
func TerminateActive(ctx context.Context, c *Cluster) (load.Fault, error) {
	active, standby, err := c.nodes.roles(ctx)
	return load.Fault{Strike: active.terminate, Settle: standby.awaitActive, Mend: c.mending(active.restart)}, err
}

// FreezeActive stops Ordo's active node with SIGSTOP, which leaves its connections open and silent. It is woken later.
func FreezeActive(ctx context.Context, c *Cluster) (load.Fault, error) {
	active, standby, err := c.nodes.roles(ctx)
	if err != nil {
		return load.Fault{}, err
	}
	wake := func(context.Context) error { return active.process.Wake() }
	return load.Fault{Strike: active.process.Freeze, Settle: standby.awaitActive, Mend: c.mending(wake)}, nil
}

// KillLeader ends the NATS server that leads the stream, with SIGKILL.
func KillLeader(ctx context.Context, c *Cluster) (load.Fault, error) {
	leader, err := c.servers.leader(ctx, c.stream, replicas)
	return c.killing(leader, c.awaitQuorum), err
}

// KillFollower ends another NATS server: if there is a choice, the one that Ordo's active node is connected to.
func KillFollower(ctx context.Context, c *Cluster) (load.Fault, error) {
	leader, err := c.servers.leader(ctx, c.stream, replicas)
	if err != nil {
		return load.Fault{}, err
	}
	followers := c.servers.without(leader)
	if !c.HasStandby() {
		return c.killing(followers[0], c.awaitQuorum), nil
	}
	active, _, err := c.nodes.roles(ctx)
	inUse := slices.IndexFunc(followers, func(m *member) bool { return m.name == active.Cluster.NATS.Server })
	return c.killing(followers[max(0, inUse)], c.awaitQuorum), err
}

func (c *Cluster) awaitQuorum(ctx context.Context) error {
	_, err := c.servers.leader(ctx, c.stream, replicas-1)
	return err
}

func (c *Cluster) killing(victim *member, settle func(context.Context) error) load.Fault {
	strike := func() error {
		victim.kill()
		return nil
	}
	return load.Fault{Strike: strike, Settle: settle, Mend: c.mending(victim.restart)}
}

func (c *Cluster) mending(bringBack func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := bringBack(ctx); err != nil {
			return err
		}
		return c.awaitWhole(ctx)
	}
}
