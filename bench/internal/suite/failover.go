package suite

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var timeToResume = report.Measure{Name: "time to resume", Unit: "ms"}

const activeKilled = "ordo, active node killed"

var failover = &Suite{
	Name:    "failover",
	Title:   "From the loss of a process until publishing resumes",
	Trials:  failoverTrials,
	Targets: []report.Target{{Measure: timeToResume, Subject: activeKilled, Mode: string(system.Always), Limit: 2000, Worst: true}},
}

// mishap is one row of the table.
type mishap struct {
	name    string
	subject *system.System
	aim     func(context.Context, *system.Cluster) (load.Fault, error)
	// times is how often it happens in a full run.
	times float64
	// slow ones wait out time-outs of seconds, however short the run.
	slow bool
}

var mishaps = []mishap{
	{activeKilled, system.Ordo, system.KillActive, 4, false},
	{"ordo, active node terminated", system.Ordo, system.TerminateActive, 2, false},
	{"ordo, active node frozen", system.Ordo, system.FreezeActive, 1, true},
	{"ordo, NATS follower killed", system.Ordo, system.KillFollower, 1, true},
	{"ordo, NATS leader killed", system.Ordo, system.KillLeader, 1, true},
	{"jetstream, NATS leader killed", system.JetStream, system.KillLeader, 1, true},
}

func failoverTrials(plan Plan) (trials []Trial) {
	if !slices.Contains(plan.Modes, system.Always) {
		return nil
	}
	glance := plan.Span.Duration < time.Second
	for _, m := range mishaps {
		if slices.Contains(plan.Systems, m.subject) && (!m.slow || !glance) {
			trials = append(trials, clusterTrial(m.name, m.subject, system.Always, func(ctx context.Context, cluster *system.Cluster) (report.Figures, error) {
				return m.measure(ctx, cluster, plan.scaled(m.times))
			}))
		}
	}
	return trials
}

// measure gives a figure for each time, so that the report has the median and the worst of them all.
func (m mishap) measure(ctx context.Context, cluster *system.Cluster, times int) (figures report.Figures, err error) {
	err = load.Drive(ctx, cluster.Resilient, func(rig *load.Rig) error {
		if err := rig.Subscribe(); err != nil {
			return err
		}
		for range times {
			fault, err := m.aim(ctx, cluster)
			if err != nil {
				return err
			}
			outage, err := rig.Outage(fault)
			if err != nil {
				return err
			}
			figures = append(figures, report.Figure{Measure: timeToResume, Value: outage.Seconds() * 1000})
		}
		return nil
	})
	return figures, err
}
