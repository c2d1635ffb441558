package suite

import (
	"context"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	latencyP50 = report.Measure{Name: "latency p50", Unit: "µs"}
	latencyP99 = report.Measure{Name: "latency p99", Unit: "µs"}
)

var latency = &Suite{
	Name:   "latency",
	Title:  "Latency from publish to receive, one message at a time",
	Trials: func(plan Plan) []Trial { return serverTrials(plan, measureLatency) },
	Targets: []report.Target{
		timesBestPeer(latencyP50, system.Always, 1.25),
		timesBestPeer(latencyP50, system.Interval, 1),
	},
}

func measureLatency(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
	var latencies load.Latencies
	err := load.Drive(ctx, server.Bus, func(rig *load.Rig) (err error) {
		latencies, err = rig.OneAtATime(span)
		return err
	})
	return latencyFigures(latencies, err)
}

func latencyFigures(latencies load.Latencies, err error) (report.Figures, error) {
	if err != nil {
		return nil, err
	}
	return report.Figures{
		{Measure: latencyP50, Value: float64(latencies.Percentile(50).Nanoseconds()) / 1000},
		{Measure: latencyP99, Value: float64(latencies.Percentile(99).Nanoseconds()) / 1000},
	}, nil
}
