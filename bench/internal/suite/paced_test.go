package suite

import (
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

func TestARowThatFellBehindSaysSoAndShowsNoLatency(t *testing.T) {
	at10k := paced.Trials(Plan{Systems: system.All, Modes: system.Modes})[0]
	for carried, kept := range map[float64]bool{9.9: true, 9: false} {
		var row report.Row
		row.Add(report.Figures{{Measure: latencyP50, Value: 70}, {Measure: carriedRate, Value: carried}})
		at10k.Review(&row)
		if _, shown := row.Median(latencyP50); shown != kept || (row.Remark == "") != kept {
			t.Errorf("carrying %v of 10: %+v", carried, row)
		}
	}
}
