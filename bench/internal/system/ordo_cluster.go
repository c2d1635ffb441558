package system

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/child"
)

const (
	ordoNodeCount = 2
	// ordoStream is the default of cluster.name.
	ordoStream = "ordo"
	// outageTimeout is longer than any election.
	outageTimeout = 30 * time.Second
)

// replicateOrdo starts an active node and a standby, with their defaults.
func replicateOrdo(ctx context.Context, c *Cluster) error {
	addresses, err := freeAddresses(ordoNodeCount)
	if err != nil {
		return err
	}
	journal := "nats://" + strings.Join(addressesOf(c.servers), ",")
	for i, address := range addresses {
		name := fmt.Sprint("ordo-", i+1)
		args := []string{"serve", "--journal", journal, "--data", filepath.Join(c.dir, name), "--listen", address}
		node := &member{name: name, address: address, command: child.Command{Path: ordoProgram.Path, Args: args, Ready: ordoReady}, fail: c.fail}
		c.nodes = append(c.nodes, node)
		if err := node.start(ctx); err != nil {
			return err
		}
	}
	c.stream = ordoStream
	if err := c.awaitWhole(ctx); err != nil {
		return err
	}
	active, standby, err := c.nodes.roles(ctx)
	if err != nil {
		return err
	}
	bus := ordoBus{address: active.address, topics: ordoTopics}
	c.Bus = bus
	bus.standby = standby.address
	c.Resilient = bus
	return nil
}

type ordoNodes []*member

// ordoNode is a member with what it last said of itself.
type ordoNode struct {
	*member
	ordoStatus
}

// roles waits until one node is active and the other stands by, both ready and in one epoch.
func (n ordoNodes) roles(ctx context.Context) (active, standby ordoNode, _ error) {
	err := await(ctx, func(ctx context.Context) error {
		byRole := map[string]ordoNode{}
		for _, m := range n {
			status, err := readyStatus(ctx, m)
			if err != nil {
				return err
			}
			byRole[status.Cluster.Role] = ordoNode{m, status}
		}
		active, standby = byRole["active"], byRole["standby"]
		if active.member == nil || standby.member == nil || active.Epoch != standby.Epoch {
			return errors.New("the nodes are not an active one and its standby")
		}
		return nil
	})
	return active, standby, err
}

func (n ordoNodes) awaitStandby(ctx context.Context) error {
	active, standby, err := n.roles(ctx)
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		status, err := readyStatus(ctx, standby.member)
		if err == nil && status.SequenceNumber < active.SequenceNumber {
			return fmt.Errorf("the standby is at message %d of %d", status.SequenceNumber, active.SequenceNumber)
		}
		return err
	})
}

// epochs has one for each node. Every takeover begins another.
func (n ordoNodes) epochs(ctx context.Context) (epochs []string, _ error) {
	for _, m := range n {
		status, err := readOrdoStatus(ctx, m.address)
		if err != nil {
			return nil, err
		}
		// A missing field must not pass as an epoch that never changes.
		if status.Epoch == "" {
			return nil, fmt.Errorf("the status of %s has no epoch", m.name)
		}
		epochs = append(epochs, status.Epoch)
	}
	return epochs, nil
}

func (n ordoNode) awaitActive(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) error {
		status, err := readyStatus(ctx, n.member)
		if err == nil && status.Cluster.Role != "active" {
			return fmt.Errorf("%s has not taken over", n.name)
		}
		return err
	})
}

func readyStatus(ctx context.Context, node *member) (ordoStatus, error) {
	status, err := readOrdoStatus(ctx, node.address)
	if err == nil && !status.Cluster.Ready {
		err = fmt.Errorf("%s is not ready: %s", node.name, status.Cluster.Problem)
	}
	return status, err
}
