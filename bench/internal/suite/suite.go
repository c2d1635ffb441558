// Package suite says what is measured and what Ordo must reach.
//
// A suite is one file that declares a [Suite] and is listed in [All]. It offers
// trials; [Suite.Run] repeats them, interleaves them and cleans up after them.
package suite

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

// All lists the suites in the order in which they run.
var All = []*Suite{
	limits, throughput, fanOut, latency, paced, stall, joiner, restart, filters, jq, split, busWorkflow, starts, waiting, lineage, indexing,
	replicated, replicatedText, replicatedLatency, failover, soak,
}

// Groups are names for several suites at once.
var Groups = map[string][]*Suite{"headline": {throughput, fanOut, latency, joiner, jq, busWorkflow}}

// Suite is one table of the report.
type Suite struct {
	Name, Title string
	// Trials returns the table's rows, leaving out those that the plan does.
	Trials  func(Plan) []Trial
	Targets []report.Target
	// Once is for a suite that is too long to repeat.
	Once bool
}

// Plan is what the user asked for.
type Plan struct {
	Systems []*system.System
	Modes   []system.Mode
	// Subjects, if set, keeps only the rows whose subject it matches.
	Subjects *regexp.Regexp
	Runs     int
	// Span bounds the measured part of each run.
	Span load.Span
}

// Trial is one row of a table.
type Trial struct {
	Subject string
	Mode    system.Mode
	// Programs are prepared before the first suite runs.
	Programs []*system.Program
	// Run measures once. It gets an empty folder, and leaves no process behind.
	Run func(ctx context.Context, dir string) (report.Figures, error)
	// Length is how long Run measures, if that is far more than the plan's span.
	Length time.Duration
	// Review, if set, may amend a row that has all its runs.
	Review func(*report.Row)
}

// Planned returns the trials that the plan runs.
func (s *Suite) Planned(plan Plan) []Trial {
	return slices.DeleteFunc(s.Trials(plan), func(t Trial) bool { return plan.Subjects != nil && !plan.Subjects.MatchString(t.Subject) })
}

// serverTrials measures a fresh server of each planned system in each of its planned modes.
func serverTrials(plan Plan, measure measurement) (trials []Trial) {
	for _, mode := range plan.Modes {
		for _, subject := range plan.Systems {
			if !slices.Contains(subject.Modes, mode) {
				continue
			}
			run := func(ctx context.Context, dir string) (figures report.Figures, err error) {
				err = subject.Serve(ctx, dir, mode, func(ctx context.Context, server system.Server) (err error) {
					figures, err = measure(ctx, server, plan.Span)
					return err
				})
				return figures, err
			}
			trials = append(trials, Trial{Subject: subject.Name, Mode: mode, Programs: []*system.Program{subject.Program}, Run: run})
		}
	}
	return trials
}

// only narrows the plan to those of these systems that it has.
func (p Plan) only(wanted ...*system.System) Plan {
	p.Systems = slices.DeleteFunc(slices.Clone(p.Systems), func(s *system.System) bool { return !slices.Contains(wanted, s) })
	return p
}

// in narrows the plan to one mode, if it has it.
func (p Plan) in(wanted system.Mode) Plan {
	p.Modes = slices.DeleteFunc(slices.Clone(p.Modes), func(mode system.Mode) bool { return mode != wanted })
	return p
}

// variants is the plan for other set-ups of a system, and for nothing if it leaves that system out.
func (p Plan) variants(of *system.System, variants ...*system.System) Plan {
	if p = p.only(of); len(p.Systems) > 0 {
		p.Systems = variants
	}
	return p
}

// scaled gives a run that is cut short for a quick look a size that is as much smaller.
func (p Plan) scaled(size float64) int {
	const fullDuration = 5 * time.Second
	share := min(1, p.Span.Duration.Seconds()/fullDuration.Seconds())
	return int(max(1, min(uint64(share*size), p.Span.MaxCount)))
}

// timesBestPeer holds Ordo to a ratio of the best peer with the same durability.
func timesBestPeer(measure report.Measure, mode system.Mode, ratio float64) report.Target {
	return report.Target{Measure: measure, Subject: system.Ordo.Name, Mode: string(mode), PeerMode: string(mode), Limit: ratio}
}

// timesRow holds one set-up of Ordo to a ratio of another row of its table.
func timesRow(measure report.Measure, subject *system.System, mode system.Mode, ratio float64, against string) report.Target {
	return report.Target{Measure: measure, Subject: subject.Name, Mode: string(mode), Against: against, Limit: ratio}
}

// within holds Ordo to a limit in the measure's own unit.
func within(measure report.Measure, mode system.Mode, limit float64) report.Target {
	return report.Target{Measure: measure, Subject: system.Ordo.Name, Mode: string(mode), Limit: limit}
}
