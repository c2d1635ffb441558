// Command bench measures Ordo beside other message systems and the machine's
// raw limits. README.md has the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/chart"
	"github.com/ordo-bus/ordo/bench/internal/host"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/suite"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

// clientGCPercent is the same for every system. It most helps the clients that
// allocate for each message, which are the peers'.
const clientGCPercent = 800

// farEnds are the bare servers that this program starts itself as, by their one argument.
var farEnds = map[string]func(announce io.Writer) error{
	suite.EmptyCommand: suite.ServeEmpty,
	suite.EchoCommand:  suite.ServeEcho,
	suite.DrainCommand: suite.ServeDrain,
}

func main() {
	if len(os.Args) == 2 && farEnds[os.Args[1]] != nil {
		if err := farEnds[os.Args[1]](os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	debug.SetGCPercent(clientGCPercent)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not skip the clean-up.
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	o, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	progress := log.New(stderr, "", 0)
	if o.chartDir != "" {
		err = os.MkdirAll(o.chartDir, 0o755) // Now, so that a bad path is known before minutes of measuring.
	}
	if err == nil && o.savedPath != "" {
		err = showSaved(o, stdout)
	} else if err == nil {
		err = benchmark(ctx, o, stdout, progress)
	}
	if err != nil {
		progress.Println("bench:", err)
		return 1
	}
	return 0
}

func benchmark(ctx context.Context, o options, stdout io.Writer, progress *log.Logger) (err error) {
	dataDir, err := makeDataDir(o.dataDir)
	if err != nil {
		return fmt.Errorf("%w; name a writable folder with -data", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dataDir)) }()

	results := newReport(o, dataDir)
	// Saved now, so that a bad path is known before minutes of measuring.
	if err := save(results, o); err != nil {
		return err
	}
	if results.Programs, err = preparePrograms(ctx, o, dataDir, progress); err != nil {
		return err
	}
	if err = runSuites(ctx, o, results, dataDir, progress); len(results.Sections) > 0 {
		err = errors.Join(err, show(results, o, stdout))
	}
	if failures := results.Failures(); failures > 0 {
		err = errors.Join(err, fmt.Errorf("%d of the rows failed", failures))
	}
	return err
}

func save(results *report.Report, o options) error {
	if o.jsonPath == "" {
		return nil
	}
	var text bytes.Buffer
	if err := results.WriteJSON(&text); err != nil {
		return err
	}
	return os.WriteFile(o.jsonPath, text.Bytes(), 0o644)
}

func showSaved(o options, stdout io.Writer) error {
	file, err := os.Open(o.savedPath)
	if err != nil {
		return err
	}
	defer file.Close()
	results, err := report.ReadJSON(file)
	if err != nil {
		return fmt.Errorf("%s is not a report: %w; give -from a file that -json wrote", o.savedPath, err)
	}
	return show(results, o, stdout)
}

func show(results *report.Report, o options, stdout io.Writer) error {
	err := results.WriteMarkdown(stdout)
	if o.chartDir != "" {
		err = errors.Join(err, chart.Write(o.chartDir, suite.Charts, results))
	}
	return err
}

// makeDataDir returns an absolute path, as builds run in other folders.
func makeDataDir(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "ordo-bench-")
}

func newReport(o options, dataDir string) *report.Report {
	machine := host.Describe(dataDir)
	return &report.Report{
		Started: time.Now(),
		Machine: machine,
		Method: report.Method{
			PayloadBytes: load.PayloadBytes,
			Topics:       load.Topics,
			Runs:         o.plan.Runs,
			RunSeconds:   o.plan.Span.Duration.Seconds(),
		},
		Caveats: o.caveats(machine.FileSystem),
	}
}

// preparePrograms finds or builds the servers that will run, and no others.
func preparePrograms(ctx context.Context, o options, buildDir string, progress *log.Logger) ([]report.Program, error) {
	var programs []*system.Program
	for _, s := range o.suites {
		for _, trial := range s.Planned(o.plan) {
			for _, program := range trial.Programs {
				if !slices.Contains(programs, program) {
					programs = append(programs, program)
				}
			}
		}
	}
	var versions []report.Program
	for _, program := range programs {
		progress.Println("preparing", program.Name)
		if err := program.Prepare(ctx, buildDir); err != nil {
			return nil, err
		}
		versions = append(versions, report.Program{Name: program.Name, Version: program.Version})
	}
	return versions, nil
}

// runSuites adds each suite to results and saves them, so that a run that is cut short keeps those that it finished.
func runSuites(ctx context.Context, o options, results *report.Report, dataDir string, progress *log.Logger) (err error) {
	if o.cpuProfilePath != "" {
		var profile *os.File
		if profile, err = os.Create(o.cpuProfilePath); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, profile.Close()) }()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for _, s := range o.suites {
		start := time.Now()
		section, err := s.Run(ctx, o.plan, dataDir, progress)
		if err != nil {
			return err
		}
		progress.Printf("%s took %v", s.Name, time.Since(start).Round(100*time.Millisecond))
		results.Sections = append(results.Sections, section)
		if err := save(results, o); err != nil {
			return err
		}
	}
	return nil
}
