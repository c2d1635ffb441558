package suite

import (
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

var (
	joinTime     = report.Measure{Name: "time to every topic", Unit: "ms"}
	loadedMemory = report.Measure{Name: "peak before the joiner", Unit: "MiB"}
	afterStop    = report.Measure{Name: "start after a stop", Unit: "ms"}
	afterKill    = report.Measure{Name: "start after a kill", Unit: "ms"}
)

var joiner = &Suite{
	Name:  "joiner",
	Title: "A late joiner, 1,000,000 cached topics",
	Trials: func(plan Plan) []Trial {
		return append(cacheTrials(plan, measureJoiner), cacheTrials(plan.variants(system.JetStream, system.JetStreamLean), measureJoiner)...)
	},
	Targets: []report.Target{timesBestPeer(joinTime, system.Interval, 0.2), timesBestPeer(peakMemory, system.Interval, 1)},
}

var restart = &Suite{
	Name:    "restart",
	Title:   "A restart, 1,000,000 cached topics",
	Trials:  func(plan Plan) []Trial { return cacheTrials(plan, measureRestart) },
	Targets: []report.Target{timesBestPeer(afterStop, system.Interval, 1), timesBestPeer(afterKill, system.Interval, 1)},
}

// cacheTrials measures each planned system that keeps last values. The mode
// changes only how long filling the cache takes, so one is enough.
func cacheTrials(plan Plan, measure func(ctx context.Context, subject *system.System, dir string, topics int) (report.Figures, error)) (trials []Trial) {
	topics := plan.scaled(load.CachedTopics)
	for _, subject := range plan.Systems {
		if subject.Caches() && slices.Contains(plan.Modes, system.Interval) {
			run := func(ctx context.Context, dir string) (report.Figures, error) {
				return measure(ctx, subject, dir, topics)
			}
			trials = append(trials, Trial{Subject: subject.Name, Mode: system.Interval, Programs: []*system.Program{subject.Program}, Run: run})
		}
	}
	return trials
}

func measureJoiner(ctx context.Context, subject *system.System, dir string, topics int) (figures report.Figures, err error) {
	err = subject.ServeCache(ctx, dir, func(ctx context.Context, server system.Server, cache load.Cache) error {
		if err := load.Fill(ctx, cache, topics); err != nil {
			return err
		}
		loaded, err := server.PeakMemory()
		if err != nil {
			return err
		}
		var took time.Duration
		err = load.WhileUpdating(ctx, cache, topics, func() (err error) {
			took, err = load.Join(ctx, cache, topics)
			return err
		})
		if err != nil {
			return err
		}
		peak, err := server.PeakMemory()
		figures = report.Figures{
			{Measure: joinTime, Value: took.Seconds() * 1000},
			{Measure: loadedMemory, Value: float64(loaded) / (1 << 20)},
			{Measure: peakMemory, Value: float64(peak) / (1 << 20)},
		}
		return err
	})
	return figures, err
}

// measureRestart kills the server first, so that the start after it finds nothing that a stop would have saved.
func measureRestart(ctx context.Context, subject *system.System, dir string, topics int) (figures report.Figures, _ error) {
	err := subject.ServeCache(ctx, dir, func(ctx context.Context, server system.Server, cache load.Cache) error {
		defer server.Kill()
		err := load.Fill(ctx, cache, topics)
		time.Sleep(time.Second) // JetStream may acknowledge before it writes.
		return err
	})
	for _, measure := range []report.Measure{afterKill, afterStop} {
		if err != nil {
			break
		}
		start := time.Now()
		err = subject.ResumeCache(ctx, dir, func(ctx context.Context, _ system.Server, cache load.Cache) error {
			if err := load.CheckValue(ctx, cache, topics-1); err != nil {
				return err
			}
			figures = append(figures, report.Figure{Measure: measure, Value: time.Since(start).Seconds() * 1000})
			if measure == afterKill {
				return nil
			}
			_, err := load.Join(ctx, cache, topics) // Neither start may have lost a topic.
			return err
		})
	}
	return figures, err
}
