package suite

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	messageRate = report.Measure{Name: "throughput", Unit: "k msg/s", HigherIsBetter: true}
	allocations = report.Measure{Name: "server allocations", Unit: "per message"}
)

// noAllocation leaves room for timers, new segments and the status request
// itself. Any allocation on a message's own path would give 1 or more.
const noAllocation = 0.01

var throughput = &Suite{
	Name:  "throughput",
	Title: "Throughput, end to end",
	Trials: func(plan Plan) []Trial {
		shared := plan.variants(system.Ordo, system.OrdoShared).in(system.Interval)
		return slices.Concat(serverTrials(plan, measureThroughput), sparingNATSTrials(plan, measureThroughput), serverTrials(shared, measureThroughput))
	},
	Targets: []report.Target{
		timesBestPeer(messageRate, system.Always, 15),
		timesBestPeer(messageRate, system.Interval, 8),
		timesCoreNATS(messageRate, system.Interval, 5),
		within(allocations, system.Always, noAllocation),
		within(allocations, system.Interval, noAllocation),
	},
}

func measureThroughput(ctx context.Context, server system.Server, span load.Span) (figures report.Figures, err error) {
	counter, counts := server.Bus.(system.AllocationCounter)
	allocated := func() (uint64, error) {
		if !counts {
			return 0, nil
		}
		return counter.Allocations(ctx)
	}
	err = load.Drive(ctx, server.Bus, func(rig *load.Rig) error {
		if err := rig.Subscribe(); err != nil {
			return err
		}
		if err := rig.WarmUp(span); err != nil {
			return err
		}
		before, err := allocated()
		if err != nil {
			return err
		}
		flow, err := rig.Flood(span)
		if err != nil {
			return err
		}
		after, err := allocated()
		figures = report.Figures{rateFigure(flow)}
		if counts {
			figures = append(figures, report.Figure{Measure: allocations, Value: float64(after-before) / float64(flow.Messages)})
		}
		return err
	})
	return figures, err
}

func rateFigure(flow load.Flow) report.Figure {
	return report.Figure{Measure: messageRate, Value: flow.PerSecond() / 1000}
}
