package suite

import (
	"context"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

const fanOutSubscribers = 8

var fanOut = &Suite{
	Name:  "fanout",
	Title: "Throughput with 8 subscribers that each get every message",
	Trials: func(plan Plan) []Trial {
		return append(serverTrials(plan.only(system.Ordo, system.CoreNATS), measureFanOut), sparingNATSTrials(plan, measureFanOut)...)
	},
	Targets: []report.Target{
		timesCoreNATS(messageRate, system.Always, 5),
		timesCoreNATS(messageRate, system.Interval, 5),
	},
}

// measureFanOut counts a message once, when all the subscribers have it.
func measureFanOut(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
	var flow load.Flow
	err := load.Drive(ctx, server.Bus, func(rig *load.Rig) (err error) {
		for range fanOutSubscribers {
			if err := rig.Subscribe(); err != nil {
				return err
			}
		}
		if err = rig.WarmUp(span); err == nil {
			flow, err = rig.Flood(span)
		}
		return err
	})
	return report.Figures{rateFigure(flow)}, err
}
