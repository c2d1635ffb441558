package engine_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
)

// sharers returns runs whose one node each is in a group with one place.
func sharers(t *testing.T, outside *service, concurrency int) (a, b, c *enginetest.Host) {
	options := engine.Options{Groups: engine.NewGroups(map[string]int{"db": 1})}
	one := func() *enginetest.Host {
		return start(t, line("CALL {engine: {concurrencyGroup: db}}"), options, outside.node(concurrency))
	}
	return one(), one(), one()
}

func working(hosts ...*enginetest.Host) (counts []int) {
	for _, h := range hosts {
		h.Step()
		counts = append(counts, inPhase(h, engine.Working))
	}
	return counts
}

func TestABacklogGoesBehindThoseThatWait(t *testing.T) {
	outside := newService()
	a, b, c := sharers(t, outside, 2)
	a.Send("1", "2", "3", "4")
	b.Send("5")
	c.Send("6")
	for _, turn := range []struct {
		of       *enginetest.Host
		working  []int
		payloads []string
	}{{a, []int{2, 0, 0}, []string{"1", "2"}}, {b, []int{0, 1, 0}, []string{"5"}}, {c, []int{0, 0, 1}, []string{"6"}}, {a, []int{2, 0, 0}, []string{"3", "4"}}} {
		working(c, b, a) // who is stepped first must not matter
		if got := working(a, b, c); !slices.Equal(got, turn.working) {
			t.Fatalf("the calls under way are %v, want %v", got, turn.working)
		}
		calls := outside.take(len(turn.payloads))
		want(t, "calls", slices.Sorted(maps.Keys(calls)), turn.payloads)
		for _, payload := range turn.payloads {
			calls[payload].answer <- nil
			turn.of.Await(func() bool { return slices.Contains(turn.of.Payloads(), payload) })
		}
	}
}

func TestARunThatCannotUseItsPlacePassesItOn(t *testing.T) {
	for name, halt := range map[string]func(*enginetest.Host){
		"paused":  func(h *enginetest.Host) { h.Pause() },
		"stopped": func(h *enginetest.Host) { h.Stop(engine.Stopped) },
		"held":    func(h *enginetest.Host) { h.Hold(h.NodeStatus("x").Node, true); h.Step() },
	} {
		for _, granted := range []bool{false, true} {
			outside := newService()
			a, b, c := sharers(t, outside, 1)
			a.Send("1")
			b.Send("2")
			c.Send("3")
			if !granted {
				halt(b)
			}
			outside.take(1)["1"].answer <- nil
			if must(t, a.Drain()); granted {
				halt(b)
			}
			want(t, name, working(c), []int{1})
		}
	}
}

func TestAPausedRunKeepsItsPlaceOnlyUntilItsCallEnds(t *testing.T) {
	outside := newService()
	a, b, _ := sharers(t, outside, 1)
	a.Send("1")
	b.Send("2")
	a.Pause()
	a.Step()
	want(t, "during the call", working(b), []int{0})
	outside.take(1)["1"].answer <- nil
	must(t, a.Wait(t.Context()))
	want(t, "after it", working(b), []int{1})
	a.Resume()
	wantPayloads(t, a, "1")
}
