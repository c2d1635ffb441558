package report

import (
	"slices"
	"strings"
)

// Target is what one system must reach in one mode.
type Target struct {
	Measure Measure `json:"figure"`
	Subject string  `json:"subject"`
	Mode    string  `json:"mode"`
	// PeerMode, if set, makes Limit a ratio to the best other system in that
	// mode. With neither it nor Against, Limit is in the measure's unit.
	PeerMode string `json:"peerMode,omitempty"`
	// Against, if set, makes Limit a ratio to the row with this subject.
	Against string `json:"against,omitempty"`
	// Limit is a floor if higher is better, and otherwise a ceiling.
	Limit float64 `json:"limit"`
	// Worst holds the subject's worst figure to the limit, and not its median.
	Worst bool `json:"worst,omitempty"`
}

// Verdict is a target beside what was measured.
type Verdict struct {
	Target
	Value     float64 `json:"value"`
	Peer      string  `json:"peer,omitempty"`
	PeerValue float64 `json:"peerValue,omitempty"`
	// Ratio is Value over PeerValue.
	Ratio   float64 `json:"ratio,omitempty"`
	Outcome Outcome `json:"outcome"`
}

// Outcome says whether a target was reached.
type Outcome string

// The outcomes. With a peer that failed, nobody knows which peer is best.
const (
	Met        Outcome = "met"
	Missed     Outcome = "missed"
	NoPeer     Outcome = "no peer ran"
	PeerFailed Outcome = "a peer failed"
)

// Judge gives a verdict on each target whose subject has a figure in rows.
func Judge(targets []Target, rows []Row) (verdicts []Verdict) {
	for _, target := range targets {
		for _, row := range rows {
			if series := row.find(target.Measure); series != nil && row.Subject == target.Subject && row.Mode == target.Mode {
				verdicts = append(verdicts, target.judge(target.figureOf(series), rows))
			}
		}
	}
	return verdicts
}

func (t Target) figureOf(series *Series) float64 {
	switch {
	case !t.Worst:
		return series.Median
	case t.Measure.HigherIsBetter:
		return slices.Min(series.Runs)
	default:
		return slices.Max(series.Runs)
	}
}

func (t Target) judge(value float64, rows []Row) Verdict {
	verdict := Verdict{Target: t, Value: value}
	if !t.isRatio() {
		verdict.Outcome = t.outcome(value)
		return verdict
	}
	for _, row := range rows {
		if !t.comparesWith(row) {
			continue
		}
		if row.Failure != "" {
			return Verdict{Target: t, Value: value, Outcome: PeerFailed}
		}
		if series := row.find(t.Measure); series != nil && (verdict.Peer == "" || t.Measure.better(series.Median, verdict.PeerValue)) {
			verdict.Peer, verdict.PeerValue = row.Subject, series.Median
		}
	}
	if verdict.Peer == "" {
		verdict.Outcome = NoPeer
		return verdict
	}
	verdict.Ratio = value / verdict.PeerValue
	verdict.Outcome = t.outcome(verdict.Ratio)
	return verdict
}

func (t Target) isRatio() bool { return t.PeerMode != "" || t.Against != "" }

func (t Target) comparesWith(row Row) bool {
	if t.Against != "" {
		return row.Subject == t.Against
	}
	return row.Mode == t.PeerMode && SystemOf(row.Subject) != SystemOf(t.Subject)
}

// SystemOf gives "ordo" for "ordo, spinning". What follows a comma is a set-up, and not another system.
func SystemOf(subject string) string {
	name, _, _ := strings.Cut(subject, ",")
	return name
}

func (t Target) outcome(reached float64) Outcome {
	if reached == t.Limit || t.Measure.better(reached, t.Limit) {
		return Met
	}
	return Missed
}

func (m Measure) better(a, b float64) bool {
	if m.HigherIsBetter {
		return a > b
	}
	return a < b
}
