//go:build unix

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/natstest"
)

var (
	rounds = flag.Int("rounds", 4, "rounds of kill -9 under a mixed load; give -timeout 0 with many")
	seed   = flag.Uint64("seed", 1, "chooses that load and the moments of the kills")
)

// Each round kills the server under load, perhaps again while it recovers and while clients resend,
// and then checks all that anybody was told against the journal. The seed does not fix how goroutines interleave.
func TestKillsUnderAMixedLoadLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	ctx, fail := context.WithCancelCause(t.Context())
	defer fail(nil)
	data, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	k := &killer{
		t: t, ctx: ctx, random: rand.New(rand.NewPCG(*seed, 0)), kills: map[string]int{}, halfWritten: map[string]bool{},
		data: data, address: fmt.Sprint("127.0.0.1:", natstest.Port(t)),
	}
	k.restart()
	k.load = startLoad(ctx, t, fail, k.address)
	for !slices.ContainsFunc(k.files(), endsIn(".checkpoint")) { // so that even a short run recovers from one
		k.load.allowRound()
		k.audit()
	}
	if testing.Short() {
		*rounds = min(*rounds, 2)
	}
	for k.round = 1; k.round <= *rounds; k.round++ {
		k.killUnderLoad()
		if k.round%2 == 0 {
			k.killInRecovery()
		}
		if k.restart(); k.round%3 == 1 {
			k.dawdle(80 * time.Millisecond)
			k.kill("while clients came back")
			k.restart()
		}
		k.audit()
	}
	k.kill("at rest")
	k.restart()
	k.audit()
	must(t, k.server.Process.Signal(syscall.SIGTERM))
	if k.server.exits(0); slices.ContainsFunc(k.files(), endsIn(disk.TempSuffix)) {
		t.Errorf("no start has swept up after a kill: %q", k.files())
	}
	t.Logf("kills: %v\nchecked: %+v\nthe folder: %s", k.kills, k.books.checked, ordo(t, nowhere, "verify", "--data", k.data))
}

// killer runs one server after another on one folder and port.
type killer struct {
	t             *testing.T
	ctx           context.Context // ends with the first fault that a client meets
	random        *rand.Rand
	data, address string
	load          *load
	books         books

	round    int
	server   *process
	sync     string
	recovery time.Duration // how long the last one took

	kills       map[string]int
	halfWritten map[string]bool
}

func (k *killer) must(err error) {
	k.t.Helper()
	if err = errors.Join(context.Cause(k.ctx), err); err != nil {
		k.t.Fatalf("round %d of seed %d: %v\nthe server logged:\n%s", k.round, *seed, err, &k.server.stderr)
	}
}

// await looks often, since some of the moments that it waits for are short.
func (k *killer) await(what string, condition func() bool) {
	k.t.Helper()
	for start := time.Now(); !condition(); time.Sleep(200 * time.Microsecond) {
		k.must(nil)
		select {
		case <-k.server.ended:
			k.must(fmt.Errorf("the server ended with %v", k.server.ProcessState))
		default:
		}
		if time.Since(start) > patience {
			k.must(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// dawdle moves a kill by a random time. Nothing depends on how long that really is.
func (k *killer) dawdle(most time.Duration) {
	time.Sleep(time.Duration(k.random.Float64() * float64(most)))
}

// launch returns once a new server has begun on the folder.
func (k *killer) launch() {
	k.sync = []string{"always", "interval"}[(k.round+k.round/6)%2] // so that each mode meets each kind of round
	// This limit makes segments of 2 MiB and a checkpoint every 4, and in a long run has retention move the base.
	k.server = prepare(k.t, nowhere, "serve", "--data", k.data, "--listen", k.address, "--sync", k.sync, "--set", "journal.max-bytes=32MiB").start()
	k.await("the server to open its folder", func() bool {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", k.server.Process.Pid)) // some systems do not say
		return len(open) == 0 || slices.ContainsFunc(open, func(link string) bool {
			name, _ := os.Readlink(link) // it may have been closed
			return strings.HasPrefix(name, k.data)
		})
	})
}

func (k *killer) listening() bool { return k.server.stdout.String() != "" }

func (k *killer) restart() {
	k.launch()
	began := time.Now()
	k.await("the server to listen", k.listening)
	k.recovery = time.Since(began)
}

func (k *killer) kill(when string) {
	k.t.Helper()
	if k.server.kill(); !k.listening() {
		when = "in recovery"
	}
	k.kills[when]++
	for _, name := range k.files() {
		if whole, half := strings.CutSuffix(name, disk.TempSuffix); half && !k.halfWritten[name] {
			k.halfWritten[name] = true
			k.kills["(of these, inside a "+filepath.Ext(whole)+" file)"]++
		}
	}
	// No kill damages a checkpoint, though the journal would make up for one.
	if log := k.server.stderr.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "discarding") || strings.Contains(log, "DATA RACE") || k.server.ProcessState.Success() {
		k.must(fmt.Errorf("the server complained, or ended by itself: %v", k.server.ProcessState))
	}
}

// killUnderLoad picks any turn of the round, or else the moment when a segment, a checkpoint or a base is begun.
func (k *killer) killUnderLoad() {
	k.must(k.load.postUnanswered())
	before, aimed := k.files(), k.random.IntN(3) == 0
	turns := k.load.allowRound()
	left := 1 + k.random.Int64N(turns)
	if aimed {
		left = 1
	}
	k.await("the moment to kill", func() bool {
		return k.load.turnsLeft.Load() <= left || aimed && slices.ContainsFunc(k.files(), func(name string) bool { return !slices.Contains(before, name) })
	})
	k.dawdle(300 * time.Microsecond)
	if k.load.turnsLeft.Load() > 0 {
		k.kill("under load, sync " + k.sync)
	} else {
		k.kill("as the load ended")
	}
	k.load.deafLine.Point(k.address) // which drops what it holds
}

func (k *killer) killInRecovery() {
	for range 1 + k.random.IntN(2) {
		k.launch()
		k.dawdle(k.recovery)
		k.kill("just after recovery")
	}
}

func (k *killer) files() []string {
	names, err := filepath.Glob(filepath.Join(k.data, "*"))
	k.must(err)
	return names
}

func endsIn(suffix string) func(string) bool {
	return func(name string) bool { return strings.HasSuffix(name, suffix) }
}

// audit lets the round's work end, and checks it.
func (k *killer) audit() {
	k.t.Helper()
	l := k.load
	early, err := l.snapshot() // while clients resend and workflows catch up
	k.must(err)
	k.must(l.deaf.awaitAnswers())
	k.await("every publisher's answers", func() bool { return l.turnsLeft.Load() == 0 })
	eventually(func() bool { return l.workedOff() || k.ctx.Err() != nil }) // the books name what is missing
	end, err := l.mark()
	k.must(err)
	k.await("every subscriber", func() bool { return l.allReached(end) })
	told := l.collect()
	told.snapshot = early
	journal, err := l.log(k.books.rereadFrom(), end)
	k.must(err)
	k.must(k.books.check(journal, told))
}
