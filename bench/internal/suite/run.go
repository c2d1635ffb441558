package suite

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

// Run takes the suite's trials in turn, plan.Runs times over, so that a slow
// minute on the machine hits every system and not just one. A trial that fails
// is reported in its row; the error is only for ctx having ended.
func (s *Suite) Run(ctx context.Context, plan Plan, dataDir string, progress *log.Logger) (report.Section, error) {
	trials := s.Trials(plan)
	rows := make([]report.Row, len(trials))
	for i, trial := range trials {
		rows[i] = report.Row{Subject: trial.Subject, Mode: string(trial.Mode)}
	}
	for round := range plan.Runs {
		for turn := range trials {
			// Each round starts one further on, so that nobody always goes first.
			i := (turn + round) % len(trials)
			row := &rows[i]
			if row.Failure != "" {
				continue
			}
			figures, err := s.runOnce(ctx, trials[i], dataDir, plan.timeout())
			if ctx.Err() != nil {
				return report.Section{}, context.Cause(ctx)
			}
			label := fmt.Sprintf("%s %d/%d %s", s.Name, round+1, plan.Runs, row.Label())
			if err != nil {
				row.Fail(err)
				progress.Printf("%s failed: %v", label, err)
			} else {
				row.Add(figures)
				progress.Printf("%s: %v", label, figures)
			}
		}
	}
	return report.Section{Suite: s.Name, Title: s.Title, Rows: rows, Verdicts: report.Judge(s.Targets, rows)}, nil
}

// timeout leaves room for starting, warming up and a subscriber's catching up.
func (p Plan) timeout() time.Duration { return time.Minute + 5*p.Span.Duration }

func (s *Suite) runOnce(ctx context.Context, trial Trial, dataDir string, timeout time.Duration) (figures report.Figures, err error) {
	dir, err := os.MkdirTemp(dataDir, "run-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir), settle(dataDir)) }()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the run took more than %v", timeout))
	defer cancel()

	runtime.GC() // The last system's garbage is not this one's cost.
	labels := pprof.Labels("suite", s.Name, "subject", trial.Subject, "mode", string(trial.Mode))
	pprof.Do(ctx, labels, func(ctx context.Context) { figures, err = trial.Run(ctx, dir) })
	return figures, err
}

// settle makes the file system commit a removal now, and not in the next run's first sync.
func settle(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // Not every platform can sync a folder.
	return folder.Close()
}
