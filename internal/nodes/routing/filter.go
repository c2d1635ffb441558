// Package routing holds the node types that decide where a message goes, and
// leave it as it is.
package routing

import (
	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type filterConfig struct {
	Condition   *document.Value
	Language    string
	Strict      bool
	DiscardPort string
}

// Filter is FILTER.
var Filter = node.Define("FILTER", node.Processor,
	"Passes the messages that meet a condition.",
	func(c *filterConfig, f *node.Fields) {
		f.Value(&c.Condition, "condition", "True passes a message; false or null discards it.").Required()
		f.Enum(&c.Language, "language", "What the condition is written in.", "SpEL", "SIMPLE").Alias("engine").Default("SpEL")
		f.Bool(&c.Strict, "strictMode", "Fail a message whose condition cannot be evaluated, rather than drop it.").Default(true)
		f.String(&c.DiscardPort, "discardPort", "The port for discarded messages, which are otherwise dropped.")
		f.Bool(new(bool), "allowAfterHeavy", "Accepted, with no effect.")
	},
	planFilter,
	node.Example("Keep late flights", `condition: payload.delay >= 60`, `{"delay":95}`, `default {"delay":95}`),
	node.Example("Drop what lacks a field", `condition: payload['gate'] != null`, `{"delay":95}`),
	node.Example("Send the rest elsewhere", "language: SIMPLE\ncondition: payload.state == 'open'\ndiscardPort: closed",
		`{"state":"paid"}`, `closed {"state":"paid"}`),
)

// condition tests the message that a scope shows.
type condition func(*expr.Scope) (bool, error)

func planFilter(c *filterConfig, s *node.Setup) node.Plan {
	var test condition
	if c.Language == "SIMPLE" {
		test = compileSimple(c.Condition, s)
	} else if program := s.Expression(c.Condition, s.Describe("condition")); program != nil {
		test = program.Test
	}
	ports := []string{node.DefaultPort}
	switch c.DiscardPort {
	case "":
	case node.DefaultPort, node.EveryPort:
		s.Refuse("discardPort", "give it a name of its own, such as discarded", "%q cannot be the discardPort", c.DiscardPort)
	default:
		ports = append(ports, c.DiscardPort)
	}
	choose := func(scope *expr.Scope) (port string, _ error) {
		switch passes, err := test(scope); {
		case err != nil && c.Strict:
			return "", node.FilterEvaluation.Evaluating("the condition", err)
		case err != nil:
			return "", nil
		case passes:
			return node.DefaultPort, nil
		}
		return c.DiscardPort, nil
	}
	return node.Plan{
		Ports: ports,
		Handle: func(call node.Call) error {
			port, err := choose(call.Scope())
			if port != "" {
				call.Forward(port)
			}
			return err
		},
		Pure: func(scope *expr.Scope, _ *node.Workspace) (string, bool) {
			port, err := choose(scope)
			return port, err == nil
		},
	}
}
