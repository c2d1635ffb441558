package client

import "github.com/ordo-bus/ordo/internal/idle"

// IdleStrategy is how a client waits for its server. Polling saves the time that
// it takes to be woken, and costs a processor meanwhile.
type IdleStrategy uint8

// The idle strategies. More may come.
const (
	// Park sleeps until there is something to read.
	Park IdleStrategy = iota
	// Yield polls for a moment, about as long as an answer takes, and then sleeps.
	Yield
	// Spin polls for as long as there is traffic, and sleeps once that has stopped.
	Spin
)

var idleStrategies = [...]idle.Strategy{Park: idle.Park, Yield: idle.Yield, Spin: idle.Spin}
