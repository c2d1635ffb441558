package suite

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	rateUnindexed = report.Measure{Name: "with no index", Unit: "k msg/s", HigherIsBetter: true}
	rateIndexed   = report.Measure{Name: "with the index", Unit: "k msg/s", HigherIsBetter: true}
)

var indexing = &Suite{
	Name:  "indexing",
	Title: "What the lineage index costs, end to end",
	Trials: func(plan Plan) (trials []Trial) {
		for _, mode := range plan.Modes {
			if slices.Contains(plan.Systems, system.Ordo) && slices.Contains(system.Ordo.Modes, mode) {
				run := func(ctx context.Context, dir string) (report.Figures, error) {
					return measureIndexing(ctx, dir, mode, plan.Span)
				}
				trials = append(trials, Trial{Subject: system.Ordo.Name, Mode: mode, Programs: []*system.Program{system.Ordo.Program}, Run: run})
			}
		}
		return trials
	},
	Targets: []report.Target{within(rateKept, system.Always, 90), within(rateKept, system.Interval, 90)},
}

func withRig(ctx context.Context, subject *system.System, dir string, mode system.Mode, span load.Span, use func(context.Context, system.Server, *load.Rig) error) error {
	return subject.Serve(ctx, dir, mode, func(ctx context.Context, server system.Server) error {
		return load.Drive(ctx, server.Bus, func(rig *load.Rig) error {
			if err := rig.Subscribe(); err != nil {
				return err
			}
			if err := rig.WarmUp(span); err != nil {
				return err
			}
			return use(ctx, server, rig)
		})
	})
}

// measureIndexing floods two servers in short turns, since the machine's speed drifts by more than the difference.
func measureIndexing(ctx context.Context, dir string, mode system.Mode, span load.Span) (report.Figures, error) {
	const turns = 20
	turn := load.Span{Duration: span.Duration / turns, MaxCount: span.MaxCount / turns}
	var flows [2]load.Flow
	err := withRig(ctx, system.OrdoUnindexed, filepath.Join(dir, "plain"), mode, span, func(ctx context.Context, _ system.Server, plain *load.Rig) error {
		return withRig(ctx, system.Ordo, filepath.Join(dir, "indexed"), mode, span, func(ctx context.Context, server system.Server, indexed *load.Rig) error {
			for i := range 2 * turns {
				side, start := (i+1)/2%2, time.Now() // each goes first as often
				flow, err := []*load.Rig{plain, indexed}[side].Flood(turn)
				if err == nil && side == 1 {
					err = system.AwaitIndex(ctx, server) // so that no work is put off until the other's turn
				}
				if err != nil {
					return err
				}
				flows[side].Messages += flow.Messages
				flows[side].Elapsed += time.Since(start)
			}
			return nil
		})
	})
	return report.Figures{
		{Measure: rateKept, Value: 100 * flows[1].PerSecond() / flows[0].PerSecond()},
		{Measure: rateUnindexed, Value: flows[0].PerSecond() / 1000},
		{Measure: rateIndexed, Value: flows[1].PerSecond() / 1000},
	}, err
}
