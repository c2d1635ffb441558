package drive

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
)

// forgetful names the types that finish each message in one call, remember
// nothing and have no effect outside the run. A plan cannot show that, so a
// type that is missing here only runs on one core.
var forgetful = []string{
	"FILTER", "BRANCH", "RECIPIENT_LIST", "VALIDATE", "MAPPER", "CONTENT_FILTER", "CONSOLE_TERMINAL", "BUS_TERMINAL",
}

// rowsAreIndependent reports whether runs that each took a share of the rows
// would together do just what one run does.
func rowsAreIndependent(w *engine.Workflow) bool {
	return len(w.Triggers()) == 1 && !slices.ContainsFunc(w.Nodes, func(n *engine.Node) bool {
		p := &n.Policy
		waitsOrCounts := n.Plan.Blocks || p.MaxAttempts > 1 || p.FailureWindow > 0 || p.Deadline > 0 || p.StallAfter > 0 || p.BufferSize > 0 || p.ConcurrencyGroup != ""
		// Under another join rule a node can fail for good while the run goes on.
		return waitsOrCounts || p.Join != engine.AllSuccess || n.Type.Category != node.Trigger && !slices.Contains(forgetful, n.Type.Name)
	})
}
