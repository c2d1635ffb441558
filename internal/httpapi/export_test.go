package httpapi

import (
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/internal/wire"
)

// HoldBodiesUpTo lowers the limit on all bodies together. It is called after Handler.
func (a *API) HoldBodiesUpTo(bytes int64) { a.bodies.mostHeld = bytes }

func (a *API) HeldBodyBytes() int64 { return a.bodies.held.Load() }

var StatusOf = statusOf

// AnswerTypes has what routes answer with, unless that is written by hand.
var AnswerTypes = map[string]any{
	"GET /api/bus/status":     Status{},
	"GET /api/bus/activity":   recentActivity{},
	"GET /api/bus/types":      typeList{},
	"GET /api/bus/graph":      WorkflowGraph{},
	"GET /api/bus/dead":       runner.Letters{},
	"GET /api/bus/whoami":     access.Key{},
	"POST /api/bus/keys":      NewKey{},
	"POST /api/bus/publish":   wire.Stored{},
	"POST /api/bus/apply":     runner.Applied{},
	"POST /api/bus/skip":      runner.Skipped{},
	"POST /api/bus/dead/drop": runner.Decided{},
	"GET /api/bus/why": struct {
		Steps []wire.Step `json:"steps"`
	}{},
	"POST /api/sessions/validate":     Success[validation]{},
	"GET /api/sessions/{s}":           Success[sessionRow]{},
	"GET /api/sessions/{s}/workflows": Success[[]workflowRow]{},
	"GET /api/sessions/{s}/approvals": Success[[]approvalRow]{},
	"GET /api/plugins":                Success[[]nodeTypeRow]{},
	"GET /api/plugins/{type}":         Success[nodeType]{},
	"POST /api/workflow/start":        Success[RunID]{},
	"POST /api/workflow/{s}/{w}/stop": Success[RunIDs]{},
	"GET /api/executions/{e}":         Success[runs.Status]{},
	"GET /api/executions/{e}/log":     Success[[]runs.Line]{},
	"GET /api/executions/{e}/results": Results{},
	"GET /api/inputs":                 Success[[]runs.Input]{},
	"GET /api/scheduler/limits":       Success[runs.Load]{},
}

// EventTypes has what streams carry, unless that is written by hand or is also an answer.
var EventTypes = map[string]any{
	"GET /api/events/stream": runs.Notice{},
	"GET /api/bus/edits":     wire.OfferedEdit{},
	"POST /api/bus/backtest": backtestLine{},
}
