package node

import (
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

// Pure works out what Handle would do with the message that a scope shows, and does none of
// it. That lets the engine take a message through several nodes without building it.
//
// It returns the one port that the message leaves by with its envelope unchanged, or "" if it
// ends here. For anything else, a failure included, it declines, and Handle gets the message.
type Pure func(scope *expr.Scope, w *Workspace) (port string, ok bool)

// Workspace is memory that one node uses again for each message.
type Workspace struct {
	// Payload, unless empty, is the new one: valid and compact JSON.
	Payload []byte
	// Topic is where a terminal has its host publish the message.
	Topic message.Topic
	// Values is scratch.
	Values []expr.Value
}

// Trim lets go of memory that an unusually large message needed.
func (w *Workspace) Trim() {
	const largestKept = 64 << 10
	if cap(w.Payload) > largestKept {
		w.Payload = nil
	}
}
