package client

import "context"

// MaxMessageBytes returns the size of the largest message or batch that the
// server takes, headers and envelopes included.
func (c *Client) MaxMessageBytes(ctx context.Context) (limit int, _ error) {
	err := c.persist(ctx, func(l *link, _ func()) error {
		limit = l.maxMessageBytes
		return nil
	})
	return limit, public(err)
}
