// Package waiting holds the node types that keep a message until a time or an answer.
package waiting

import (
	"time"

	"github.com/ordo-bus/ordo/internal/node"
)

// mostInHand bounds how many messages may wait at one node of one run.
const mostInHand = 1_000_000

type delayConfig struct {
	delay       time.Duration
	concurrency int
}

// Delay is DELAY.
var Delay = node.Define("DELAY", node.Processor,
	"Holds each message for a time, then passes it on in order.",
	func(c *delayConfig, f *node.Fields) {
		f.Duration(&c.delay, time.Millisecond, "delayMs", "How long to hold each message.").Required()
		f.Int(&c.concurrency, "concurrency", "How many are held at once. With 1, n messages take n delays.").Min(1).Max(mostInHand).Default(1)
	},
	func(c *delayConfig, _ *node.Setup) node.Plan {
		return node.Plan{Concurrency: c.concurrency, Handle: func(call node.Call) error {
			if call.Resumed() == nil {
				call.Park(node.Wait{Until: call.Now().Add(c.delay)})
			} else {
				call.Forward(node.DefaultPort)
			}
			return nil
		}}
	},
	node.Example("One message a second", `delayMs: 1000`, `{"id":1}`, `default {"id":1}`),
)
