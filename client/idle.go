package client

import "github.com/ordo-bus/ordo/internal/idle"

// IdleStrategy is how a client waits for its server. Polling saves the time that
// it takes to be woken, and costs a processor meanwhile. More may be added.
type IdleStrategy uint8

const (
	// Park sleeps until there is something to read.
	Park = IdleStrategy(idle.Park)
	// Yield polls for a moment, about as long as an answer takes, and then sleeps.
	Yield = IdleStrategy(idle.Yield)
	// Spin polls for as long as there is traffic, and sleeps once that has stopped.
	Spin = IdleStrategy(idle.Spin)
)
