package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
)

const usualSeeds = 60

var (
	first = flag.Uint64("first", 1, "the first seed")
	seeds = flag.Uint64("seeds", usualSeeds, "how many seeds to run")
)

func TestMain(m *testing.M) {
	// Each server takes large buffers, and uses little of them.
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}

// simulate runs one plan, and returns its world for the verdict.
func simulate(t *testing.T, p plan) (w *world) {
	// Time stands still while a goroutine spins or waits for a lock, so only a real clock can tell.
	defer time.AfterFunc(5*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d is stuck", p.seed))
	}).Stop()
	synctest.Test(t, func(*testing.T) {
		w = newWorld(p)
		dial.Sockets = w.network
		w.run()
	})
	return w
}

func TestSimulation(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 6
	}
	total := map[string]int{}
	for seed := *first; seed < *first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := simulate(t, newPlan(seed))
			if len(w.findings) > 0 {
				t.Errorf("%s\n\n%+v\n%s", strings.Join(w.findings, "\n"), w.plan, strings.Join(w.story, "\n"))
			}
			for what, n := range w.tally {
				total[what] += n
			}
		})
	}
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[what], what)
	}
	if count < usualSeeds {
		return
	}
	// A run that met none of these would pass and prove nothing.
	for _, what := range []string{
		"kills", "power cuts", "crashes in recovery", "failed syncs", "refused: disk-full", "damaged checkpoints", "lost connections", "clock steps",
		"torn tails set aside", "segments trimmed", "evictions", "refused: conflict", "snapshots", "deliveries", "copies", "mirrors",
		"effects", "terms", "shared messages", "orders priced", "windows",
	} {
		if total[what] == 0 {
			t.Errorf("no seed had any %s", what)
		}
	}
}
