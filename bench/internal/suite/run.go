package suite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
	"github.com/ordo-bus/ordo/bench/internal/report"
)

// Run takes the suite's trials in turn, plan.Runs times over, so that a slow
// minute on the machine hits every system and not just one. A trial that fails
// is reported in its row; the error is only for ctx having ended.
func (s *Suite) Run(ctx context.Context, plan Plan, dataDir string, progress *log.Logger) (report.Section, error) {
	if s.Once {
		plan.Runs = 1
	}
	trials := s.Planned(plan)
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
			figures, err := s.runOnce(ctx, trials[i], dataDir, plan.timeout()+trials[i].Length)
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
	for i, trial := range trials {
		if trial.Review != nil && rows[i].Failure == "" {
			trial.Review(&rows[i])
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
	defer func(ctx context.Context) { err = errors.Join(err, remove(ctx, dir)) }(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the run took more than %v", timeout))
	defer cancel()

	runtime.GC() // The last system's garbage is not this one's cost.
	labels := pprof.Labels("suite", s.Name, "subject", trial.Subject, "mode", string(trial.Mode))
	pprof.Do(ctx, labels, func(ctx context.Context) { figures, err = trial.Run(ctx, dir) })
	return figures, err
}

// remove deletes a run's data, and sees that the next run does not pay for that. The
// file system would commit it in that run's first sync, and then discard the blocks.
func remove(ctx context.Context, dir string) error {
	const worthAWait, longestWait = 256 << 20, 10 * time.Second
	removedBytes := sizeOf(dir)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	_ = parent.Sync() // Not every platform can sync a folder.
	if removedBytes < worthAWait {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	return host.AwaitIdleDisk(ctx, parent.Name())
}

// sizeOf leaves out what it cannot read.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
