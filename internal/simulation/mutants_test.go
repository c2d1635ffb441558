package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/server"
)

var runMutants = flag.Bool("mutants", false, "build Ordo with each safeguard taken out, and require that the simulation fails")

func TestADiskThatOnlyPretendsToSyncIsCaught(t *testing.T) {
	p := newPlan(1)
	p.sync, p.faults, p.rounds, p.segmentBytes, p.maxAge, p.checkpointBytes = server.SyncAlways, []string{"power cut"}, 3, 1<<20, 0, 1<<30
	if w := simulate(t, p); len(w.findings) > 0 {
		t.Fatalf("with an honest disk: %v", w.findings)
	}
	p.lyingDisk = true
	if w := simulate(t, p); len(w.findings) == 0 {
		t.Error("nothing was found")
	}
}

// mutants each take one safeguard out of a file under internal.
var mutants = []struct{ name, file, old, new string }{
	{"the sync of a batch", "disk/blocks.go", "notFull(file.Sync())", "nil"},
	{"the sync of a new file's name", "disk/disk.go", "notFull(folder.Sync())", "nil"},
	{"the sync before a checkpoint", "bus/checkpoint.go", "b.Journal.Sync()", "error(nil)"},
	{"the sync before a trim", "bus/base.go", "b.Journal.Sync()", "error(nil)"},
	{"the rewrite after a failed sync", "journal/recover.go", "err == nil && last > 0", "false"},
	{"the resend check", "sequencer/core.go", "first < who.next || who.closed", "who.closed"},
	{"the version check", "sequencer/core.go", "have != version", "have != version && false"},
	{"the floor under the clock", "sequencer/core.go", "max(c.lastTime, now)", "now"},
	{"a checkpoint's checksum", "bus/snapshot.go", "checksum != binary.LittleEndian.Uint32(block[len(body):])", "false"},
	{"the check of a position's epoch", "relay/epochs.go", "p.Sequence >= r.epochs[i+1].first", "false"},
}

// Without -mutants this only keeps the list from going stale.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			path, _ := filepath.Abs(filepath.Join("..", m.file))
			source, err := os.ReadFile(path)
			if err != nil || !strings.Contains(string(source), m.old) {
				t.Fatalf("%s no longer has %q: %v", m.file, m.old, err)
			}
			if *runMutants {
				t.Log(firstFinding(t, path, strings.ReplaceAll(string(source), m.old, m.new)))
			}
		})
	}
}

// firstFinding runs the simulation with one file replaced.
func firstFinding(t *testing.T, path, source string) string {
	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	for name, text := range map[string][]byte{mutant: []byte(source), overlay: replacements} {
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-run", "TestSimulation", ".", "-seeds", "3000").CombinedOutput()
	finding := regexp.MustCompile(`FAIL: TestSimulation/(\d+).*\n.*?: (.{1,160})`).FindSubmatch(output)
	if finding == nil {
		t.Fatalf("the simulation found nothing (%v):\n%.2000s", err, output)
	}
	return "seed " + string(finding[1]) + ": " + string(finding[2])
}
