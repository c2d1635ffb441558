package suite

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var busWorkflow = &Suite{
	Name:  "workflow",
	Title: "Ordo through a bus workflow of FILTER and MAPPER, exactly once; the peers only carrying",
	Trials: func(plan Plan) []Trial {
		plan = plan.in(system.Always)
		peers := plan
		peers.Systems = slices.DeleteFunc(slices.Clone(plan.Systems), func(s *system.System) bool { return s == system.Ordo })
		return append(serverTrials(plan.only(system.Ordo), measureWorkflow), serverTrials(peers, measureThroughput)...)
	},
	Targets: []report.Target{timesBestPeer(messageRate, system.Always, 4)},
}

// measureWorkflow counts a message once its output has reached a subscriber.
func measureWorkflow(ctx context.Context, server system.Server, span load.Span) (_ report.Figures, err error) {
	if server.Bus, err = system.ThroughWorkflow(ctx, server); err != nil {
		return nil, err
	}
	return measureThroughput(ctx, server, span)
}
