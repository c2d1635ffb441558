package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/suite"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && farEnds[os.Args[1]] != nil {
		main()
		return
	}
	os.Exit(m.Run())
}

func bench(t *testing.T, args ...string) (exitCode int, stdout, stderr string) {
	t.Helper()
	dataDir := t.TempDir()
	var out, complaints strings.Builder
	exitCode = run(t.Context(), append([]string{"-data", dataDir}, args...), &out, &complaints)
	if left, _ := os.ReadDir(dataDir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	return exitCode, out.String(), complaints.String()
}

func TestWrongUsageNamesTheMend(t *testing.T) {
	for args, want := range map[string]string{
		"-systems kafka":              "choose from",
		"-subjects (":                 "missing closing",
		"-subjects kafka":             "nothing to run",
		"-from a -json b":             "leave one of them out",
		"-runs 0":                     "above zero",
		"-duration -1s":               "above zero",
		"-suites latency throughput":  "commas",
		"-suites stall -systems nats": "nothing to run",
	} {
		if code, _, stderr := bench(t, strings.Fields(args)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d with %q, want 2 with %q", args, code, stderr, want)
		}
	}
}

func TestAGroupStandsForItsSuites(t *testing.T) {
	o, err := parseOptions([]string{"-suites", "soak,headline"}, io.Discard)
	var names []string
	for _, s := range o.suites {
		names = append(names, s.Name)
	}
	if got := strings.Join(names, " "); err != nil || got != "throughput fanout latency joiner jq workflow soak" {
		t.Errorf("got %q (error %v)", got, err)
	}
}

func TestMissingValkeySaysHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	code, stdout, stderr := bench(t, "-systems", "valkey")
	if code != 1 || stdout != "" || !strings.Contains(stderr, "apt-get install") {
		t.Errorf("exit %d with %q and %q", code, stdout, stderr)
	}
}

func TestAServerThatDoesNotStartFailsItsRow(t *testing.T) {
	code, stdout, _ := bench(t, "-suites", "latency", "-subjects", "nats", "-nats-server", "true")
	if code != 1 || !strings.Contains(stdout, "nats (none) failed") {
		t.Errorf("exit %d with:\n%s", code, stdout)
	}
}

// interrupter ends a run when it tells of a suite's end.
type interrupter context.CancelFunc

func (interrupt interrupter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(" took ")) {
		interrupt()
	}
	return len(line), nil
}

func TestAnInterruptedRunKeepsTheSuitesThatItFinished(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	jsonPath := filepath.Join(t.TempDir(), "report.json")
	args := []string{"-suites", "limits,latency", "-subjects", "round trip", "-runs", "1", "-duration", "10ms", "-data", t.TempDir(), "-json", jsonPath}
	var tables strings.Builder
	if code := run(ctx, args, &tables, interrupter(interrupt)); code != 1 || !strings.Contains(tables.String(), "Raw limits") {
		t.Errorf("exit %d with:\n%s", code, &tables)
	}
	if code, saved, stderr := bench(t, "-from", jsonPath); code != 0 || saved != tables.String() {
		t.Errorf("from the saved report, exit %d with:\n%s\n%s", code, saved, stderr)
	}
}

// The runs are far too short to mean anything; they show that each system is driven correctly.
func TestEveryRowRunsAgainstTheRealServers(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and starts the servers")
	}
	systems := "ordo,nats,jetstream"
	for _, name := range []string{"valkey-server", "redis-server"} {
		if _, err := exec.LookPath(name); err == nil {
			systems += ",valkey"
		}
	}
	t.Log("systems:", systems)
	common := []string{"-systems", systems, "-runs", "1", "-duration", "20ms"}
	for _, program := range []*system.Program{system.Ordo.Program, system.CoreNATS.Program} {
		program.Path = "" // An earlier test may have named one.
		if err := program.Prepare(t.Context(), t.TempDir()); err != nil {
			t.Fatal(err)
		}
		common = append(common, "-"+program.Name, program.Path)
	}
	// These suites' other rows differ only in a rate, or in a set-up that `replicated` has too.
	narrowed := map[string][]string{
		"paced":              {"-subjects", "100,000|pacer"},
		"replicated-text":    {"-modes", "interval"},
		"replicated-latency": {"-modes", "always"},
	}
	var whole []string
	for _, s := range suite.All {
		if narrowing, found := narrowed[s.Name]; found {
			checkRows(t, slices.Concat(common, narrowing, []string{"-suites", s.Name})...)
		} else {
			whole = append(whole, s.Name)
		}
	}
	profilePath, drawn, redrawn := filepath.Join(t.TempDir(), "cpu.prof"), t.TempDir(), t.TempDir()
	tables, jsonPath := checkRows(t, append(common, "-suites", strings.Join(whole, ","), "-cpuprofile", profilePath, "-charts", drawn)...)
	if profile, err := os.ReadFile(profilePath); len(profile) == 0 {
		t.Errorf("no profile (error %v)", err)
	}

	if code, again, stderr := bench(t, "-from", jsonPath, "-charts", redrawn); code != 0 || again != tables {
		t.Errorf("from the saved report, exit %d with:\n%s\n%s", code, again, stderr)
	}
	for _, chart := range suite.Charts {
		first, err := os.ReadFile(filepath.Join(drawn, chart.File))
		if second, _ := os.ReadFile(filepath.Join(redrawn, chart.File)); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%s differs when drawn from the saved report (error %v)", chart.File, err)
		}
	}
}

// checkRows runs the benchmark, and wants a figure in each row and a verdict on each target.
func checkRows(t *testing.T, args ...string) (tables, jsonPath string) {
	t.Helper()
	jsonPath = filepath.Join(t.TempDir(), "report.json")
	code, tables, stderr := bench(t, append(args, "-json", jsonPath)...)
	if code != 0 || !strings.Contains(tables, "Not fit to quote") {
		t.Fatalf("exit %d with:\n%s\n%s", code, tables, stderr)
	}
	var results report.Report
	text, err := os.ReadFile(jsonPath)
	if err == nil {
		err = json.Unmarshal(text, &results)
	}
	if err != nil || len(results.Sections) == 0 {
		t.Fatalf("%d suites (error %v)", len(results.Sections), err)
	}
	for _, section := range results.Sections {
		planned := suite.All[slices.IndexFunc(suite.All, func(s *suite.Suite) bool { return s.Name == section.Suite })]
		if len(section.Verdicts) != len(planned.Targets) {
			t.Errorf("%s has %d verdicts for %d targets", section.Suite, len(section.Verdicts), len(planned.Targets))
		}
		for _, row := range section.Rows {
			if len(row.Series) == 0 || row.Series[0].Median <= 0 {
				t.Errorf("%s has no figure for %s", section.Suite, row.Label())
			}
		}
	}
	return tables, jsonPath
}
