package client

import "github.com/ordo-bus/ordo/internal/dial"

// SetLimits is for a client that has yet to be used.
func (c *Client) SetLimits(limits dial.Limits) { c.servers.Limits = limits }

// ReadsOwnAnswers reports whether the next lone publish would.
func (c *Client) ReadsOwnAnswers() bool {
	c.publisher.mu.Lock()
	defer c.publisher.mu.Unlock()
	return c.publisher.reader == byNobody
}
