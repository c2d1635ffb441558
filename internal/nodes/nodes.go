// Package nodes lists the built-in node types. Each lives in the sub-package
// for its kind of job, and knows no bus.
package nodes

import (
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/grouping"
	"github.com/ordo-bus/ordo/internal/nodes/nesting"
	"github.com/ordo-bus/ordo/internal/nodes/remembering"
	"github.com/ordo-bus/ordo/internal/nodes/routing"
	"github.com/ordo-bus/ordo/internal/nodes/terminal"
	"github.com/ordo-bus/ordo/internal/nodes/transform"
	"github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
)

// modelTypes are Yukta's types that call a language model.
var modelTypes = []string{"LLM_CALL", "MCP_TOOL_CALL", "MCP_LIST_TOOLS", "AGENT_SESSION", "SESSION_MEMORY", "CLASSIFY", "GATE", "SCORE", "ASK", "ANOMALY"}

// Catalogue returns the built-in types that stay inside the process. A host adds others with With.
func Catalogue() *node.Catalogue {
	catalogue := node.NewCatalogue(
		trigger.API, trigger.Constant, trigger.Schedule, trigger.Webhook,
		routing.Filter, routing.Branch, routing.RecipientList, routing.Validate,
		grouping.Splitter, grouping.Aggregate,
		waiting.Delay, waiting.Signal,
		nesting.LoopPredicate, nesting.LoopStream, nesting.SubWorkflow,
		remembering.Dedupe, remembering.KeyValue,
		transform.Mapper, transform.ContentFilter, transform.Parse,
		terminal.Console, terminal.Outcome,
	)
	for _, name := range modelTypes {
		catalogue = catalogue.Withhold(name, "is one of Yukta's AI types, which Ordo does not have", "call the service with an HTTP_REQUEST")
	}
	return catalogue
}
