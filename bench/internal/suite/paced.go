package suite

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var carriedRate = report.Measure{Name: "carried", Unit: "k msg/s", HigherIsBetter: true}

// keptShare of the offer must be carried. The rest allows for the last messages' own latency.
const keptShare = 0.95

var offers = []struct {
	name      string
	perSecond uint64
}{{"10,000 a second", 10_000}, {"100,000 a second", 100_000}, {"1,000,000 a second", 1_000_000}}

var paced = &Suite{
	Name:   "paced",
	Title:  "Latency under a fixed offered load, from when each message was due",
	Trials: pacedTrials,
}

func pacedTrials(plan Plan) (trials []Trial) {
	plan.Span.Duration = plan.Span.Duration * 2 / 5
	for _, offer := range offers {
		measure := func(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
			return measurePaced(ctx, server, span, offer.perSecond)
		}
		for _, trial := range serverTrials(plan, measure) {
			trial.Subject += ", " + offer.name
			trial.Review = func(row *report.Row) {
				// Behind a queue that keeps growing, latency tells only how long the run was.
				if carried, _ := row.Median(carriedRate); carried*1000 < keptShare*float64(offer.perSecond) {
					row.KeepOnly(carriedRate, "cannot keep the rate")
				}
			}
			trials = append(trials, trial)
		}
	}
	if len(trials) == 0 {
		return nil
	}
	return append(trials, Trial{Subject: "the pacer alone", Run: func(ctx context.Context, _ string) (report.Figures, error) {
		return latencyFigures(load.PacerAlone(ctx, plan.Span))
	}})
}

func measurePaced(ctx context.Context, server system.Server, span load.Span, perSecond uint64) (report.Figures, error) {
	var outcome load.Paced
	err := load.Drive(ctx, server.Bus, func(rig *load.Rig) (err error) {
		outcome, err = rig.AtRate(span, perSecond/uint64(time.Second/load.Beat))
		return err
	})
	figures, err := latencyFigures(outcome.Latencies, err)
	return append(figures, report.Figure{Measure: carriedRate, Value: outcome.Carried.PerSecond() / 1000}), err
}
