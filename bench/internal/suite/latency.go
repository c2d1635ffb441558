package suite

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	latencyP50  = report.Measure{Name: "latency p50", Unit: "µs"}
	latencyP99  = report.Measure{Name: "latency p99", Unit: "µs"}
	latencyP999 = report.Measure{Name: "latency p99.9", Unit: "µs"}
)

var latency = &Suite{
	Name:   "latency",
	Title:  "Latency from publish to receive, one message at a time",
	Trials: latencyTrials,
	Targets: []report.Target{
		timesRow(latencyP50, system.Ordo, system.Interval, 2.5, roundTrip),
		timesRow(latencyP50, system.OrdoSpinning, system.Interval, 1, roundTrip),
		timesCoreNATS(latencyP99, system.Interval, 1),
		timesBestPeer(latencyP50, system.Always, 1),
		{Measure: latencyP50, Subject: system.OrdoSpinning.Name, Mode: string(system.Always), PeerMode: string(system.Always), Limit: 0.7},
		timesRow(latencyP50, system.OrdoSharedSpinning, system.Interval, 0.25, roundTrip),
	},
}

// latencyTrials has the raw round trip among them, so that it is measured in the same minutes.
func latencyTrials(plan Plan) []Trial {
	plan.Span.Duration /= 2
	// The best durable peer gets the setting that Ordo's spinning clients have.
	sparing := serverTrials(plan.only(system.Valkey).in(system.Always), sparingACore(measureLatency))
	for i := range sparing {
		sparing[i].Subject += ", sparing a core"
	}
	trials := slices.Concat(
		serverTrials(plan, measureLatency),
		sparingNATSTrials(plan, measureLatency),
		sparing,
		serverTrials(plan.variants(system.Ordo, system.OrdoSpinning), sparingACore(measureLatency)),
		serverTrials(plan.variants(system.Ordo, system.OrdoShared).in(system.Interval), measureLatency),
		serverTrials(plan.variants(system.Ordo, system.OrdoSharedSpinning).in(system.Interval), sparingACore(measureLatency)),
	)
	if len(trials) == 0 {
		return nil
	}
	return append(trials, roundTripTrial(plan.Span))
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
		{Measure: latencyP999, Value: float64(latencies.Percentile(99.9).Nanoseconds()) / 1000},
	}, nil
}
