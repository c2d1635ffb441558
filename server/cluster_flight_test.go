//go:build !natsjournal

package server_test

import (
	"crypto/rand"
	"fmt"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/natstest"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

// commitsInFlight counts the goroutines that store one, among those that a test has labelled. No status shows them.
func commitsInFlight(t *testing.T) (count int) {
	var profile strings.Builder
	st.Check(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	_, stacks, _ := strings.Cut(profile.String(), "\n")
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		if strings.Contains(stack, strconv.Quote(t.Name())) && strings.Contains(stack, "runner.(*flight).fly") {
			alike, _ := strconv.Atoi(strings.Fields(stack)[0]) // each stack starts with its count
			count += alike
		}
	}
	return count
}

func TestATakeoverAmidSeveralCommitsLosesAndDoublesNoOutput(t *testing.T) {
	t.Parallel()
	for name, inTime := range map[string]bool{"the first is stored unbeknown": true, "the first is cut short": false} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); inTime && testing.Short() {
				t.Skip("one case is enough for the race detector")
			}
			pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("test", t.Name())))
			p := newPair(t, map[string]string{"cluster.takeover-after": cutLease})
			var causes []uint64
			publish := func(count int) {
				for range count {
					noise := make([]byte, 32<<10) // which packing leaves alone
					_, _ = rand.Read(noise)
					causes = append(causes, p.publish("In/a/b/c", `"%x"`, noise))
				}
			}
			publish(80)
			// On a starved machine the lease may end before the commits pile up, and another workflow then tries.
			for try, piled := 0, false; !piled; try++ {
				if try == 3 {
					t.Fatal("the commits never piled up")
				}
				out := fmt.Sprint("Out/a/b/", try)
				// It keeps no state, since no commit follows one with state until that is stored.
				piled = takeOverAmidCommits(p, inTime, copier(fmt.Sprint("w", try), "topic: In, from: START", "topic: "+out))
				publish(1)
				for _, m := range []*member{p.active, p.standby} {
					reader := p.connect("app", m)
					st.Eventually(t, "the last input has its output", func() bool {
						last, _, err := reader.Get(p.ctx, message.MustParseTopic(out))
						st.Check(t, err)
						return cause(last) == causes[len(causes)-1]
					})
					st.Equal(t, "the outputs' causes", st.Map(st.Log(t, reader, out), cause), causes)
				}
			}
		})
	}
}

// takeOverAmidCommits applies a workflow, and cuts the active node off with a part of a commit stored. The rest reaches NATS
// before the standby's claim, or after it. It reports whether more commits were waiting behind that one.
func takeOverAmidCommits(p *pair, inTime bool, file string) (piled bool) {
	old, large := p.active, 0
	old.link.HoldIf(func(slot *natstest.Publish) bool {
		if len(slot.Data) > 200<<10 {
			large++
		}
		return large > 2 && strings.HasPrefix(slot.Subject, "ordo.journal.")
	})
	p.apply(file)
	st.Eventually(p.t, "commits pile up, or the term is lost", func() bool {
		piled = len(old.link.Held()) > 0 && commitsInFlight(p.t) >= 3
		return piled || p.status(p.standby).Cluster.Role == cluster.Active
	})
	old.link.BlackHole()
	if !inTime {
		p.awaitTakeover()
	}
	for i, slot := range old.link.Take() {
		answer, err := old.link.Release(p.ctx, slot)
		st.Check(p.t, err)
		if refused := answer == nil || strings.Contains(string(answer.Data), `"error"`); !inTime && !refused {
			p.t.Fatalf("after the takeover NATS answered the old node with %s", answer.Data)
		} else if inTime && i == 0 && refused {
			piled = false // the standby was first after all
		}
	}
	if inTime {
		p.awaitTakeover()
	}
	old.link.Hold()
	p.heal()
	return piled
}
