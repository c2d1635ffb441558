package suite

import (
	"context"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var peakMemory = report.Measure{Name: "peak server memory", Unit: "MiB"}

var stall = &Suite{
	Name:   "stall",
	Title:  "One subscriber reading and one stalled",
	Trials: func(plan Plan) []Trial { return serverTrials(plan.only(system.Ordo), measureStall) },
	Targets: []report.Target{
		within(peakMemory, system.Always, 300),
		within(peakMemory, system.Interval, 300),
	},
}

// measureStall lets the stalled subscriber catch up in the end, since a server
// could also save memory by dropping its messages. The peak covers that too.
func measureStall(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
	var flow load.Flow
	err := load.Drive(ctx, server.Bus, func(rig *load.Rig) error {
		resume, err := rig.SubscribeStalled()
		if err != nil {
			return err
		}
		if err := rig.Subscribe(); err != nil {
			return err
		}
		if err := rig.WarmUp(span); err != nil {
			return err
		}
		if flow, err = rig.Flood(span); err != nil {
			return err
		}
		return resume()
	})
	if err != nil {
		return nil, err
	}
	peakBytes, err := server.PeakMemory()
	return report.Figures{{Measure: peakMemory, Value: float64(peakBytes) / (1 << 20)}, rateFigure(flow)}, err
}
