// Package nodes lists the built-in node types. Each lives in the sub-package
// for its kind of job, and knows no bus.
package nodes

import (
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/grouping"
	"github.com/ordo-bus/ordo/internal/nodes/remembering"
	"github.com/ordo-bus/ordo/internal/nodes/routing"
	"github.com/ordo-bus/ordo/internal/nodes/terminal"
	"github.com/ordo-bus/ordo/internal/nodes/transform"
	"github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
)

// Catalogue returns the built-in types. A host adds its own with With.
func Catalogue() *node.Catalogue {
	return node.NewCatalogue(
		trigger.API,
		routing.Filter,
		grouping.Splitter, grouping.Aggregate,
		waiting.Delay, waiting.Signal,
		remembering.Dedupe, remembering.KeyValue,
		transform.Mapper,
		terminal.Console,
	)
}
