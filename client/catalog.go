package client

import "sync/atomic"

// catalog is what the client has fetched of the registry.
type catalog struct {
	news atomic.Uint64
}

// heardNames says that a type may have changed. A server sends the names before any message that depends on the change.
func (c *catalog) heardNames() { c.news.Add(1) }
