package suite

import (
	"testing"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

func TestASoakMissesTheOneTargetThatItsFaultBreaks(t *testing.T) {
	for broken, spoil := range map[report.Measure]func(p *soakPeriod, n uint64){
		{}:             func(*soakPeriod, uint64) {},
		lateRate:       func(p *soakPeriod, n uint64) { p.flow.Messages -= 10 * n },
		lateMemory:     func(p *soakPeriod, n uint64) { p.residentBytes += 10 * n },
		checkpoints:    func(p *soakPeriod, _ uint64) { p.Checkpoints = 3 },
		trimmedPeriods: func(p *soakPeriod, n uint64) { p.Oldest = min(n, 10) },
	} {
		var periods []soakPeriod
		for n := uint64(1); n <= soakPeriods; n++ {
			p := soakPeriod{time.Duration(n) * time.Second, load.Flow{Messages: 1000, Elapsed: time.Second}, 1000, system.Storage{Oldest: n, Checkpoints: 2 * n}}
			spoil(&p, n)
			periods = append(periods, p)
		}
		row := report.Row{Subject: system.Ordo.Name, Mode: string(system.Always)}
		row.Add(soakFigures(system.Storage{}, periods))
		verdicts := report.Judge(soak.Targets, []report.Row{row})
		if len(verdicts) != len(soak.Targets) || len(row.Timelines[0].Points) != soakPeriods {
			t.Fatalf("got %+v from %+v", verdicts, row)
		}
		for _, verdict := range verdicts {
			if (verdict.Outcome == report.Missed) != (verdict.Measure == broken) {
				t.Errorf("with a fault in %q: %+v", broken.Name, verdict)
			}
		}
	}
}
