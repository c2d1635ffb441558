package suite

import (
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

func TestTheBetterSetUpOfCoreNATSCounts(t *testing.T) {
	for s, measure := range map[*Suite]report.Measure{throughput: messageRate, fanOut: messageRate, latency: latencyP99} {
		var rows []report.Row
		for _, trial := range s.Trials(Plan{Systems: system.All, Modes: system.Modes}) {
			row, value := report.Row{Subject: trial.Subject, Mode: string(trial.Mode)}, 2.0
			if trial.Subject == system.CoreNATSSparing.Name {
				value = map[bool]float64{true: 3, false: 1}[measure.HigherIsBetter]
			}
			row.Add(report.Figures{{Measure: measure, Value: value}})
			rows = append(rows, row)
		}
		var peers []string
		for _, verdict := range report.Judge(s.Targets, rows) {
			peers = append(peers, verdict.Peer)
		}
		if slices.Contains(peers, system.CoreNATS.Name) || !slices.Contains(peers, system.CoreNATSSparing.Name) {
			t.Errorf("%s is judged against %q", s.Name, peers)
		}
	}
}
