package suite

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	onShort   = report.Measure{Name: "on 1,000,000", Unit: "µs"}
	onLong    = report.Measure{Name: "on 10,000,000", Unit: "µs"}
	slowdown  = report.Measure{Name: "growth", Unit: "times"}
	scanTime  = report.Measure{Name: "full scan", Unit: "ms"}
	scanShare = report.Measure{Name: "share of the scan", Unit: "%"}
)

type question struct {
	name string
	ask  func(h *system.History, ctx context.Context, story int) error
}

var questions = []question{{"why", (*system.History).Why}, {"effects", (*system.History).Effects}, {"as-of", (*system.History).AsOf}}

var lineage = &Suite{
	Name:  "lineage",
	Title: "Questions about the past",
	Trials: func(plan Plan) (trials []Trial) {
		if !slices.Contains(plan.Systems, system.Ordo) || !slices.Contains(plan.Modes, system.Always) {
			return nil
		}
		for _, q := range questions {
			run := func(ctx context.Context, dir string) (report.Figures, error) {
				return measureQuestion(ctx, dir, q, plan.scaled(10_000_000))
			}
			trials = append(trials, Trial{Subject: q.name, Mode: system.Always, Programs: []*system.Program{system.Ordo.Program}, Run: run})
		}
		return trials
	},
	Targets: func() (targets []report.Target) {
		for _, q := range questions {
			targets = append(targets,
				report.Target{Measure: slowdown, Subject: q.name, Mode: string(system.Always), Limit: 2},
				report.Target{Measure: scanShare, Subject: q.name, Mode: string(system.Always), Limit: 1})
		}
		return targets
	}(),
}

func withHistory(ctx context.Context, dir string, messages int, use func(context.Context, *system.History) error) error {
	return system.Ordo.Serve(ctx, dir, system.Always, func(ctx context.Context, server system.Server) error {
		h, err := system.WriteHistory(ctx, server, messages)
		if err != nil {
			return err
		}
		defer h.Close()
		return use(ctx, h)
	})
}

// measureQuestion asks two servers in turn. No story is asked about twice, so nothing is remembered from an earlier answer.
func measureQuestion(ctx context.Context, dir string, q question, messages int) (figures report.Figures, err error) {
	err = withHistory(ctx, filepath.Join(dir, "long"), messages, func(ctx context.Context, long *system.History) error {
		return withHistory(ctx, filepath.Join(dir, "short"), messages/10, func(ctx context.Context, short *system.History) error {
			var times [2][]time.Duration
			for story := range system.Stories {
				for i, h := range []*system.History{short, long} {
					start := time.Now()
					if err := q.ask(h, ctx, story); err != nil {
						return err
					}
					times[i] = append(times[i], time.Since(start))
				}
			}
			median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
			start := time.Now()
			err := long.Scan(ctx)
			scan, brief, lengthy := time.Since(start).Seconds(), median(times[0]), median(times[1])
			figures = report.Figures{
				{Measure: onShort, Value: brief * 1e6},
				{Measure: onLong, Value: lengthy * 1e6},
				{Measure: slowdown, Value: lengthy / brief},
				{Measure: scanTime, Value: scan * 1e3},
				{Measure: scanShare, Value: 100 * lengthy / scan},
			}
			return err
		})
	})
	return figures, err
}
