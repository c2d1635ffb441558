package terminal

import (
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type outcomeConfig struct{ outcome, restartFrom, reason string }

// Outcome is OUTCOME_TERMINAL.
var Outcome = node.Define("OUTCOME_TERMINAL", node.Terminal,
	"Notes a verdict in the node's status when a message arrives, for a client or a parent run to act on. The run still ends SUCCESS.",
	func(c *outcomeConfig, f *node.Fields) {
		f.Enum(&c.outcome, "outcome", "The verdict.", "SUCCESS", "RETRY", "ESCALATE", "FAILED").Required()
		f.String(&c.restartFrom, "restartFrom", "The node at which a client should restart the run.")
		f.Text(&c.reason, "reason", "Why, in words.")
	},
	func(c *outcomeConfig, _ *node.Setup) node.Plan {
		return node.Plan{Handle: func(call node.Call) error {
			for _, note := range [][2]string{{"outcome", c.outcome}, {"restartFrom", c.restartFrom}, {"reason", c.reason}} {
				if note[1] != "" {
					call.Note(note[0], expr.AppendJSONString(nil, note[1]))
				}
			}
			call.Note("reached", []byte("true"))
			return nil
		}}
	},
	node.Example("Ask for a person", "outcome: ESCALATE\nreason: over the credit limit", `{"total":9000}`),
)
