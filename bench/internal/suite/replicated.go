package suite

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	replicatedRate = report.Measure{Name: "replicated throughput", Unit: "k msg/s", HigherIsBetter: true}
	standbyWait    = report.Measure{Name: "wait for the standby", Unit: "ms"}
)

var replicated = &Suite{
	Name:   "replicated",
	Title:  "Throughput on three NATS servers, end to end",
	Trials: func(plan Plan) []Trial { return undisturbedTrials(plan, measureReplicated(func(*load.Rig) {})) },
	Targets: []report.Target{
		timesBestPeer(replicatedRate, system.Always, 4),
		timesBestPeer(replicatedRate, system.Interval, 4),
	},
}

var replicatedText = &Suite{
	Name:   "replicated-text",
	Title:  "Throughput on three NATS servers, with JSON text for payloads",
	Trials: func(plan Plan) []Trial { return undisturbedTrials(plan, measureReplicated((*load.Rig).SendQuotes)) },
}

var replicatedLatency = &Suite{
	Name:  "replicated-latency",
	Title: "Latency on three NATS servers, one message at a time",
	Trials: func(plan Plan) []Trial {
		return undisturbedTrials(plan, func(ctx context.Context, cluster *system.Cluster, span load.Span) (report.Figures, error) {
			span.Duration /= 2
			return measureLatency(ctx, system.Server{Bus: cluster.Bus}, span)
		})
	},
}

// undisturbedTrials is serverTrials for the systems that replicate. A takeover fails the run.
func undisturbedTrials(plan Plan, measure func(context.Context, *system.Cluster, load.Span) (report.Figures, error)) (trials []Trial) {
	undisturbed := func(ctx context.Context, cluster *system.Cluster) (figures report.Figures, err error) {
		err = cluster.Undisturbed(ctx, func() (err error) {
			figures, err = measure(ctx, cluster, plan.Span)
			return err
		})
		return figures, err
	}
	for _, mode := range plan.Modes {
		for _, subject := range plan.Systems {
			if subject.Replicates() && slices.Contains(subject.Modes, mode) {
				trials = append(trials, clusterTrial(subject.Name, subject, mode, undisturbed))
			}
		}
	}
	return trials
}

func clusterTrial(name string, subject *system.System, mode system.Mode, measure func(context.Context, *system.Cluster) (report.Figures, error)) Trial {
	run := func(ctx context.Context, dir string) (figures report.Figures, err error) {
		err = subject.ServeCluster(ctx, dir, mode, func(ctx context.Context, cluster *system.Cluster) (err error) {
			figures, err = measure(ctx, cluster)
			return err
		})
		return figures, err
	}
	return Trial{Subject: name, Mode: mode, Programs: subject.ClusterPrograms(), Run: run}
}

func measureReplicated(prepare func(*load.Rig)) func(context.Context, *system.Cluster, load.Span) (report.Figures, error) {
	return func(ctx context.Context, cluster *system.Cluster, span load.Span) (report.Figures, error) {
		return floodReplicated(ctx, cluster, span, prepare)
	}
}

// floodReplicated keeps the clock running until the standby has caught up, so that one that lags lowers the rate.
func floodReplicated(ctx context.Context, cluster *system.Cluster, span load.Span, prepare func(*load.Rig)) (figures report.Figures, err error) {
	err = load.Drive(ctx, cluster.Bus, func(rig *load.Rig) error {
		prepare(rig)
		if err := rig.Subscribe(); err != nil {
			return err
		}
		if err := rig.WarmUp(span); err != nil {
			return err
		}
		if err := cluster.AwaitStandby(ctx); err != nil {
			return err
		}
		flow, err := rig.Flood(span)
		if err != nil {
			return err
		}
		flooded := time.Now()
		err = cluster.AwaitStandby(ctx)
		waited := time.Since(flooded)
		flow.Elapsed += waited
		figures = report.Figures{{Measure: replicatedRate, Value: flow.PerSecond() / 1000}}
		if cluster.HasStandby() {
			figures = append(figures, report.Figure{Measure: standbyWait, Value: waited.Seconds() * 1000})
		}
		return err
	})
	return figures, err
}
