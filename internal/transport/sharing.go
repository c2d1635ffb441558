package transport

import (
	"context"

	"github.com/ordo-bus/ordo/internal/shm"
)

// mostSharing bounds the connections that have shared memory or an offer of it. Others stay on TCP.
const mostSharing = 256

// offerMemory returns nil if the connection is to stay on its socket.
func (c *connection) offerMemory(requested string) *shm.Offer {
	if !c.SharedMemory || requested == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sharing) >= mostSharing {
		return nil
	}
	offer := shm.NewOffer(c.socket, requested)
	if offer != nil {
		c.sharing[c] = false
	}
	return offer
}

// settle moves the connection to shared memory, if the client takes it.
func (c *connection) settle(offer *shm.Offer) (err error) {
	socket := c.socket
	defer context.AfterFunc(c.ctx, func() { socket.Close() })()
	c.socket, err = offer.Settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sharing[c] = true; c.socket == socket {
		delete(c.sharing, c)
	}
	return err
}

// SharedConnections returns how many of the connections use shared memory.
func (s *Server) SharedConnections() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, taken := range s.sharing {
		if taken {
			count++
		}
	}
	return count
}
