package suite

import (
	"context"
	"math"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	residentMemory = report.Measure{Name: "resident memory", Unit: "MiB"}
	lateRate       = report.Measure{Name: "throughput, last fifth against first", Unit: "%", HigherIsBetter: true}
	lateMemory     = report.Measure{Name: "memory, last fifth against first", Unit: "%"}
	checkpoints    = report.Measure{Name: "checkpoints", Unit: "written", HigherIsBetter: true}
	trimmedPeriods = report.Measure{Name: "periods with a trim", Unit: "of 30", HigherIsBetter: true}
	journalSize    = report.Measure{Name: "journal", Unit: "MiB"}
)

const (
	soakPeriods = 30
	// Below the least, retention could overtake a subscriber that is no more behind than the rig allows.
	soakJournalMiB, leastJournalMiB = 2048, 256
)

var soak = &Suite{
	Name:   "soak",
	Title:  "Five minutes of full load, through checkpoints and retention",
	Trials: soakTrials,
	Once:   true,
	Targets: []report.Target{
		within(lateRate, system.Always, 90),
		within(lateMemory, system.Always, 110),
		within(checkpoints, system.Always, soakPeriods),
		within(trimmedPeriods, system.Always, soakPeriods*4/5),
	},
}

func soakTrials(plan Plan) []Trial {
	plan.Span.MaxCount = math.MaxUint64 // Retention spares the disk.
	retaining := system.OrdoRetaining(max(leastJournalMiB, plan.scaled(soakJournalMiB)))
	plan.Span.Duration *= 2 // one period
	trials := serverTrials(plan.variants(system.Ordo, retaining).in(system.Always), measureSoak)
	for i := range trials {
		trials[i].Subject, trials[i].Length = system.Ordo.Name, soakPeriods*plan.Span.Duration
	}
	return trials
}

// soakPeriod is one period's rate, and the server at its end.
type soakPeriod struct {
	end           time.Duration
	flow          load.Flow
	residentBytes uint64
	system.Storage
}

func measureSoak(ctx context.Context, server system.Server, period load.Span) (report.Figures, error) {
	var periods []soakPeriod
	var before system.Storage
	err := load.Drive(ctx, server.Bus, func(rig *load.Rig) (err error) {
		if err := rig.Subscribe(); err != nil {
			return err
		}
		if err := rig.WarmUp(period); err != nil {
			return err
		}
		if before, err = system.ReadStorage(ctx, server); err != nil {
			return err
		}
		for start := time.Now(); len(periods) < soakPeriods; {
			var p soakPeriod
			if p.flow, err = rig.Flood(period); err != nil {
				return err
			}
			if p.residentBytes, err = server.ResidentMemory(); err != nil {
				return err
			}
			if p.Storage, err = system.ReadStorage(ctx, server); err != nil {
				return err
			}
			p.end = time.Since(start)
			periods = append(periods, p)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	peakBytes, err := server.PeakMemory()
	return append(soakFigures(before, periods), report.Figure{Measure: peakMemory, Value: float64(peakBytes) / (1 << 20)}), err
}

func soakFigures(before system.Storage, periods []soakPeriod) (figures report.Figures) {
	var rates, memories []float64
	trimmed, last := 0, before
	for _, p := range periods {
		rate, memory := rateFigure(p.flow).Value, float64(p.residentBytes)/(1<<20)
		rates, memories = append(rates, rate), append(memories, memory)
		figures = append(figures,
			report.Figure{Measure: messageRate, Value: rate, At: p.end},
			report.Figure{Measure: residentMemory, Value: memory, At: p.end},
			report.Figure{Measure: journalSize, Value: float64(p.JournalBytes) / (1 << 20), At: p.end},
			report.Figure{Measure: checkpoints, Value: float64(p.Checkpoints - last.Checkpoints), At: p.end},
		)
		if p.Oldest > last.Oldest {
			trimmed++
		}
		last = p.Storage
	}
	return append(figures,
		report.Figure{Measure: messageRate, Value: report.Median(rates)},
		report.Figure{Measure: lateRate, Value: lastAgainstFirst(rates)},
		report.Figure{Measure: lateMemory, Value: lastAgainstFirst(memories)},
		report.Figure{Measure: checkpoints, Value: float64(last.Checkpoints - before.Checkpoints)},
		report.Figure{Measure: trimmedPeriods, Value: float64(trimmed)},
	)
}

// lastAgainstFirst is the median of the last fifth, as a percentage of the first fifth's.
func lastAgainstFirst(values []float64) float64 {
	fifth := len(values) / 5
	return 100 * report.Median(values[len(values)-fifth:]) / report.Median(values[:fifth])
}
