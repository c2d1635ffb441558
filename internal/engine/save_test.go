package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// keeper is a host that saves its run into a map.
type keeper struct {
	*enginetest.Host
	t       testing.TB
	pieces  map[string][]byte
	letters []engine.DeadLetter
}

func keep(t testing.TB, file string) *keeper {
	k := &keeper{t: t, pieces: map[string][]byte{}}
	k.Host = start(t, file, k.options(), stubborn)
	k.TrackChanges()
	return k
}

func (k *keeper) options() engine.Options {
	return engine.Options{Deadline: engine.NoLimit, OnDeadLetter: func(l engine.DeadLetter) { k.letters = append(k.letters, l) }}
}

// STUBBORN fails each message's first attempt.
var stubborn = planned("STUBBORN", node.Plan{Concurrency: 3, Handle: func(c node.Call) error {
	if label(c.Input(), "attempt") == "1" {
		return node.IO.Errorf("not yet")
	}
	return pass(c)
}})

// save returns how many pieces and bytes it wrote.
func (k *keeper) save() (count, size int) {
	k.SaveChanges(func(name string, data []byte) {
		if _, stored := k.pieces[name]; data == nil && !stored {
			k.t.Errorf("the piece %s is removed, but was not stored", name)
		}
		if count, size, k.pieces[name] = count+1, size+len(data), slices.Clone(data); data == nil {
			delete(k.pieces, name)
		}
	})
	return count, size
}

func (k *keeper) reload(w *engine.Workflow) engine.Handover {
	k.t.Helper()
	k.save()
	k.Close()
	saved, err := engine.ReadSaved(maps.Clone(k.pieces))
	must(k.t, err)
	handover, options := saved.Handover(w), k.options()
	options.Clock = k.Clock.Now
	options.OnResult = func(n *engine.Node, item node.Item) {
		k.Results = append(k.Results, enginetest.Result{Terminal: n.ID, Item: item})
	}
	k.Run, err = w.Reload(options, saved)
	must(k.t, err)
	k.Workflow = w
	k.Step()
	return handover
}

func TestARunThatIsSavedAndReloadedGivesTheSameResults(t *testing.T) {
	file := graph("in>outer outer>inner inner>drop drop>refuse refuse>retry retry>lines lines>wait wait>orders orders>once once>out in>window window>out",
		"outer SPLIT", "inner SPLIT", "drop DROP", "refuse REFUSE {engine: {onError: ROUTE}}", "retry STUBBORN {engine: {retry: {backoffMs: 300}}}",
		"lines AGGREGATE {by: sequence}", "wait DELAY {delayMs: 170}", "orders AGGREGATE {by: sequence}", "once DEDUPE {key: payload.count, maxEntries: 2}",
		"window AGGREGATE {by: window, windowMs: 1000}")
	play := func(seed uint64, between func(*keeper)) []string {
		k, random := keep(t, file), rand.New(rand.NewPCG(seed, 0))
		for n := range 60 {
			var order []string
			for range random.IntN(5) {
				parts := []string{fmt.Sprint(n), `"skip"`, `"bad"`, `{"a":[1]}`, "1.50"}
				random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
				order = append(order, "["+strings.Join(parts[:random.IntN(4)], ",")+"]")
			}
			k.Send("[" + strings.Join(order, ",") + "]")
			between(k)
			k.Advance(time.Duration(random.IntN(900)) * time.Millisecond)
			between(k)
			if len(k.letters) > 2 {
				k.Discard(k.letters[0])
				k.letters = k.letters[1:]
			}
		}
		for k.Advance(time.Minute); len(k.letters) > 0; k.Advance(time.Minute) {
			k.Discard(k.letters[0])
			k.letters = k.letters[1:]
			between(k)
		}
		if k.save(); k.Unfinished() != 0 || len(k.pieces) != 3 {
			t.Errorf("%d messages are unfinished, and beside the head and two keys there should be no pieces: %v", k.Unfinished(), slices.Collect(maps.Keys(k.pieces)))
		}
		var results []string
		for _, r := range k.Results {
			results = append(results, fmt.Sprint(r.Message, r.Cause, r.Inputs, r.Attempts))
		}
		return results
	}
	for seed := range uint64(5) {
		straight, random := play(seed, func(*keeper) {}), rand.New(rand.NewPCG(seed, 1))
		if len(straight) < 30 {
			t.Fatalf("there were only %d results", len(straight))
		}
		want(t, "the results", play(seed, func(k *keeper) {
			switch random.IntN(3) {
			case 0:
				k.save()
			case 1:
				k.reload(k.Workflow)
			}
		}), straight)
	}
}

func TestSavingCostsWhatChangedAndNotWhatIsHeld(t *testing.T) {
	k := keep(t, graph("in>once once>all all>out in>ask ask>out", "once DEDUPE {key: payload}", "all AGGREGATE {size: 1000000}", "ask APPROVE"))
	cost := func(n int) (count, size int) {
		k.save()
		k.Send(fmt.Sprint(n))
		return k.save()
	}
	k.Send("10000")
	fewCount, fewSize := cost(10001)
	for n := range 5000 {
		k.Send(fmt.Sprint(n))
	}
	if count, size := cost(10002); count != fewCount || size > fewSize+50 {
		t.Errorf("one message cost %d pieces of %d bytes in a small run, and %d of %d in a large one", fewCount, fewSize, count, size)
	}
	k.Advance(time.Second)
	if count, _ := k.save(); count != 0 {
		t.Errorf("%d pieces were written when nothing had changed", count)
	}
	k.EraseSaved(func(name string) { delete(k.pieces, name) })
	want(t, "the pieces left by erasing", len(k.pieces), 0)
}

func TestAPauseIsSavedWithTheClocksThatItMoved(t *testing.T) {
	k := keep(t, line("DELAY {delayMs: 1000}"))
	k.Send("1")
	k.save()
	k.Pause()
	k.reload(k.Workflow)
	k.Clock.Add(time.Hour)
	k.Resume()
	k.reload(k.Workflow)
	k.Advance(999 * time.Millisecond)
	wantPayloads(t, k.Host)
	k.Advance(time.Millisecond)
	wantPayloads(t, k.Host, "1")
}

func TestASplitIsCountedAnewInAChangedGraph(t *testing.T) {
	k := keep(t, graph("in>split split>wait wait>join join>out", "split SPLIT", "wait DELAY", "join GATHER"))
	k.Send("[1,2,3]")
	k.Advance(time.Second)
	next := start(t, graph("in>split split>wait wait>more more>join join>out", "split SPLIT", "wait DELAY", "more DELAY", "join GATHER"), engine.Options{})
	want(t, "the handover", k.reload(next.Workflow), engine.Handover{Kept: 3})
	k.reload(next.Workflow)
	k.Advance(time.Minute)
	wantPayloads(t, k.Host, "[1,2,3]")
}

func TestDamagedPiecesAreRefused(t *testing.T) {
	k := keep(t, graph("in>split split>ask ask>join join>out", "split SPLIT", "ask APPROVE", "join GATHER"))
	must(t, k.Offer(enginetest.Message("[1,2]").WithTopic(message.MustParseTopic("A/b/c/d"))))
	k.save()
	for name, data := range k.pieces {
		for size := range data {
			pieces := maps.Clone(k.pieces)
			pieces[name] = data[:size]
			if _, err := engine.ReadSaved(pieces); err == nil && (name[0] == 'h' || name[0] == 'm') {
				t.Fatalf("the piece %s passed with %d of its %d bytes", name, size, len(data))
			}
		}
	}
}
