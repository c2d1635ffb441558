package client

import (
	"context"

	"github.com/ordo-bus/ordo/internal/wire"
)

// Application is one that is connected to the bus.
type Application struct {
	_ [0]func()

	// Name is as in [Options.Application].
	Name string
	// Connections counts those of all its instances, and Publishers the instances that publish.
	Connections, Publishers int
	// Leader is the address of its leader and Fence that leader's fencing number, if it has one.
	Leader string
	Fence  uint64
}

// Applications returns who is connected, by name. One that only reads through a relay is not among them.
func (c *Client) Applications(ctx context.Context) (all []Application, _ error) {
	err := c.call(ctx, wire.CallApplications, nil, &all)
	return all, public(err)
}

// Group describes a subscriber group.
type Group struct {
	_ [0]func()

	// Name and Filters are as in its members' [SubscribeOptions].
	Name    string
	Filters []string
	// Members counts those that are connected.
	Members int
	// Position is how far all its topics have been handled, and Lag how much of the journal lies beyond.
	Position, Lag uint64
}

// Groups returns the subscriber groups whose topics this client may read, by name.
func (c *Client) Groups(ctx context.Context) (all []Group, _ error) {
	err := c.call(ctx, wire.CallGroups, nil, &all)
	return all, public(err)
}

// DeleteGroup forgets a group that has no members, and with it its place in the stream.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	return public(c.call(ctx, wire.CallDeleteGroup, wire.Group{Name: name}, nil))
}
