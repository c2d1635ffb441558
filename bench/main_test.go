package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/suite"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, suite.EchoCommand) || slices.Contains(os.Args, suite.EmptyCommand) {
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

func TestMissingValkeySaysHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	code, stdout, stderr := bench(t, "-systems", "valkey")
	if code != 1 || stdout != "" || !strings.Contains(stderr, "apt-get install") {
		t.Errorf("exit %d with %q and %q", code, stdout, stderr)
	}
}

func TestAServerThatDoesNotStartFailsItsRow(t *testing.T) {
	code, stdout, _ := bench(t, "-suites", "latency", "-systems", "nats", "-nats-server", "true")
	if code != 1 || !strings.Contains(stdout, "nats (none) failed") {
		t.Errorf("exit %d with:\n%s", code, stdout)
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
	jsonPath, profilePath := filepath.Join(t.TempDir(), "report.json"), filepath.Join(t.TempDir(), "cpu.prof")
	code, stdout, stderr := bench(t, "-systems", systems, "-runs", "1", "-duration", "20ms", "-json", jsonPath, "-cpuprofile", profilePath)
	if code != 0 || !strings.Contains(stdout, "Not fit to quote") {
		t.Fatalf("exit %d with:\n%s\n%s", code, stdout, stderr)
	}
	if profile, err := os.ReadFile(profilePath); len(profile) == 0 {
		t.Errorf("no profile (error %v)", err)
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
}
