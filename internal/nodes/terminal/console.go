// Package terminal holds the node types at which messages end.
package terminal

import (
	"log/slog"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// Console is CONSOLE_TERMINAL.
var Console = node.Define("CONSOLE_TERMINAL", node.Terminal,
	"Makes each input a result of the run, and logs its payload at debug level.",
	nil,
	func(*struct{}, *node.Setup) node.Plan { return node.Plan{Handle: logPayload, Pure: end} },
	node.Example("End a workflow", `{}`, `{"total":12}`),
)

func logPayload(c node.Call) error {
	if c.Logs(slog.LevelDebug) {
		c.Log(slog.LevelDebug, c.Input().Payload().String())
	}
	return nil
}

// end is never asked while the debug log is kept.
func end(*expr.Scope, *node.Workspace) (string, bool) { return "", true }
