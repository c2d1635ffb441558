package suite

import (
	"context"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	rateAlone  = report.Measure{Name: "with no subscriber", Unit: "k msg/s", HigherIsBetter: true}
	rateShared = report.Measure{Name: "with 1,000", Unit: "k msg/s", HigherIsBetter: true}
	rateKept   = report.Measure{Name: "rate kept", Unit: "%", HigherIsBetter: true}
)

var filters = &Suite{
	Name:   "filters",
	Title:  "1,000 subscribers on distinct filters",
	Trials: func(plan Plan) []Trial { return serverTrials(plan.only(system.Ordo), measureFilters) },
	Targets: []report.Target{
		within(rateKept, system.Always, 50),
		within(rateKept, system.Interval, 50),
	},
}

// measureFilters splits the run between the two rates. The subscribers go first, while no topic has a cached value.
func measureFilters(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
	bus := server.Bus.(system.Divider).Divided()
	span.Duration /= 2
	shared, err := load.FloodShares(ctx, bus, span)
	if err != nil {
		return nil, err
	}
	var alone load.Flow
	err = load.Drive(ctx, bus, func(rig *load.Rig) (err error) {
		if err = rig.WarmUp(span); err == nil {
			alone, err = rig.Flood(span)
		}
		return err
	})
	return report.Figures{
		{Measure: rateKept, Value: 100 * shared.PerSecond() / alone.PerSecond()},
		{Measure: rateAlone, Value: alone.PerSecond() / 1000},
		{Measure: rateShared, Value: shared.PerSecond() / 1000},
	}, err
}
