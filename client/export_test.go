package client

import "github.com/ordo-bus/ordo/internal/dial"

// SetLimits is for a client that has yet to be used.
func (c *Client) SetLimits(limits dial.Limits) { c.servers.Limits = limits }
