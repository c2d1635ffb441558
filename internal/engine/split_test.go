package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
)

func TestRejoinerDoesNotWaitForPartsThatAreGone(t *testing.T) {
	h := start(t, graph("in>s s>d d>r r>g g>out", "s SPLIT", "d DROP", "r REFUSE {engine: {onError: CONTINUE}}", "g GATHER"), engine.Options{})
	h.Send(`[1,"skip","bad",4]`, `["skip"]`, `[]`)
	wantPayloads(t, h, "[1,4]", "[]", "[]")
	want(t, "unfinished", h.Unfinished(), 0)
}

func TestRejoinerWaitsForAPartOnAnyArmThatLeadsToIt(t *testing.T) {
	h := start(t, graph("in>s s>d s>slow s>aside d>g slow>g g>out aside>other",
		"s SPLIT", "d DROP", "slow DELAY", "aside APPROVE", "g GATHER", "other CONSOLE_TERMINAL"), engine.Options{})
	h.Send(`["skip",2]`)
	h.Advance(1999 * time.Millisecond)
	wantPayloads(t, h)
	h.Advance(time.Millisecond)
	wantPayloads(t, h, `["skip",2,2]`)
}

const nested = "in>outer outer>inner inner>x x>lines lines>orders orders>out"

func TestSplitsNestAndTheInnermostIsUndoneFirst(t *testing.T) {
	h := start(t, graph("in>seen lines>seen "+nested, "outer SPLIT", "inner SPLIT", "x DELAY", "lines GATHER", "orders GATHER", "seen CONSOLE_TERMINAL"), engine.Options{})
	h.Send("[[1,2],[],[3]]")
	must(t, h.Drain())
	wantPayloads(t, h, "[[1,2],[],[3]]", "[]", "[1,2]", "[3]", "[[1,2],[],[3]]")
	parent, empty, whole := h.Results[0].Message.Envelope(), h.Results[1].Message.Envelope(), h.Results[4].Message.Envelope()
	want(t, "an inner result's place", []any{empty.SequenceID, empty.SequenceNumber, empty.SequenceSize}, []any{parent.ID, 2, 3})
	want(t, "the outer result", []any{whole.CorrelationID, whole.TraceID, whole.SequenceID, whole.Metadata.String(), whole.ID == parent.ID},
		[]any{parent.ID, parent.TraceID, "", "{}", false})
}

func TestFailureNeverPassesAsAShorterGroup(t *testing.T) {
	h := start(t, graph("in>s s>r r>g g>out", "s SPLIT", "r REFUSE", "g GATHER"), engine.Options{})
	if h.Offer(enginetest.Message(`[1,"bad"]`)) == nil {
		t.Error("the run went on")
	}
	wantPayloads(t, h)
}

func TestDeadLetterKeepsItsSplitOpen(t *testing.T) {
	for _, redrive := range []bool{true, false} {
		var letters []engine.DeadLetter
		mended := false
		h := start(t, graph("in>s s>x x>g g>out", "s SPLIT", "x CUSTOM {engine: {onError: ROUTE}}", "g GATHER"),
			engine.Options{OnDeadLetter: func(l engine.DeadLetter) { letters = append(letters, l) }},
			custom(node.Plan{Handle: func(c node.Call) error {
				if text(c) == "2" && !mended {
					return errors.New("down")
				}
				return pass(c)
			}}))
		h.Send("[1,2,3]", "[4]")
		h.CloseInput()
		h.Restart()
		wantPayloads(t, h, "[4]")
		if mended = true; redrive {
			must(t, h.Redrive(letters[0]))
			wantPayloads(t, h, "[4]", "[1,2,3]")
		} else {
			h.Discard(letters[0])
			wantPayloads(t, h, "[4]", "[1,3]")
		}
		want(t, "status", h.Status(), engine.Success)
	}
}

func TestASplitWaitsForItsLettersThoughNoPartHasCome(t *testing.T) {
	for _, payload := range []string{`["bad"]`, `["bad","bad"]`, `["bad",2]`} {
		var letters []engine.DeadLetter
		h := start(t, graph("in>s s>x x>d d>g g>out", "s SPLIT", "x REFUSE {engine: {onError: ROUTE}}", "d DELAY", "g GATHER"),
			engine.Options{OnDeadLetter: func(l engine.DeadLetter) { letters = append(letters, l) }})
		h.Send(payload)
		h.CloseInput()
		h.Advance(48 * time.Hour)
		h.Restart()
		h.Advance(48 * time.Hour)
		wantPayloads(t, h)
		want(t, "status", h.Status(), engine.Running)
		for _, letter := range letters {
			letter.Input.Message = letter.Input.Message.WithPayload(enginetest.Message("1").Payload())
			must(t, h.Redrive(letter))
		}
		must(t, h.Drain())
		wantPayloads(t, h, strings.ReplaceAll(payload, `"bad"`, "1"))
	}
}

func TestTheDeadlineGoesOnOnceNoLetterIsKept(t *testing.T) {
	var letter engine.DeadLetter
	h := start(t, graph("in>s s>x x>g g>out", "s SPLIT", "x REFUSE {engine: {onError: ROUTE}}", "g GATHER"),
		engine.Options{OnDeadLetter: func(l engine.DeadLetter) { letter = l }})
	h.Send(`["bad"]`)
	h.Advance(48 * time.Hour)
	h.Discard(letter)
	h.Advance(time.Hour - 1)
	want(t, "status before", h.Status(), engine.Running)
	h.Advance(1)
	want(t, "status after", h.Status(), engine.TimedOut)
}

func list(size int) string { return "[" + strings.Repeat("7,", size-1) + "7]" }

func TestLargeSplitWaitsForRoom(t *testing.T) {
	h := start(t, graph("in>s s>x x>out", "s SPLIT", "x DELAY {delayMs: 1}"), engine.Options{})
	h.Send(list(10_000))
	for h.Unfinished() > 0 {
		if h.Unfinished() > engine.QueueSize+2 {
			t.Fatalf("%d messages are unfinished", h.Unfinished())
		}
		h.Advance(time.Millisecond)
	}
	ids := map[string]bool{}
	for _, r := range h.Results {
		ids[r.Message.Envelope().ID] = true
	}
	want(t, "distinct parts", len(ids), 10_000)
}

// A run that is saved and restored at any point must give what an unbroken one does.
func TestStateIsAllOfARun(t *testing.T) {
	flaky := custom(node.Plan{Blocks: true, Concurrency: 4, Handle: func(c node.Call) error {
		if c.Provenance().Seed.Low%3 == 0 && label(c.Input(), "attempt") == "1" {
			return errors.New("again")
		}
		return pass(c)
	}})
	file := graph("in>outer outer>inner inner>d d>x x>slow slow>lines lines>orders orders>out in>w w>windows",
		"outer SPLIT", "inner SPLIT", "d DROP", "x CUSTOM {engine: {retry: {backoffMs: 20}}}", "slow DELAY {delayMs: 7}",
		"lines GATHER", "orders GATHER", "w WINDOW", "windows CONSOLE_TERMINAL")
	results := func(restarts *rand.Rand) map[string]string {
		h := start(t, file, engine.Options{}, flaky)
		maybeRestart := func() {
			if restarts != nil && restarts.IntN(4) == 0 {
				h.Restart()
			}
		}
		for _, order := range []string{`[[1,"skip",3],[],[4]]`, "[" + list(600) + "]", `[["skip"],[5,6]]`} {
			h.Send(order)
			maybeRestart()
		}
		for h.Unfinished() > 0 {
			maybeRestart()
			h.Await(func() bool { return inPhase(h, engine.Working) == 0 })
			h.Advance(100 * time.Millisecond)
		}
		must(t, h.Drain())
		byID := map[string]string{}
		for _, r := range h.Results {
			byID[r.Message.Envelope().ID] += fmt.Sprint(r.Message.Payload(), r.Message.Route().History(), r.Cause, r.Inputs)
		}
		return byID
	}
	unbroken := results(nil)
	want(t, "results", len(unbroken), 4)
	seeds := uint64(5)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		want(t, fmt.Sprint("results with seed ", seed), results(rand.New(rand.NewPCG(seed, 0))), unbroken)
	}
}

func TestStateOfAnotherWorkflowIsRefused(t *testing.T) {
	state := start(t, line("PASS"), engine.Options{}).State()
	if _, err := start(t, graph("in>out"), engine.Options{}).Workflow.Restore(engine.Options{}, state); err == nil {
		t.Error("it was restored")
	}
}

func BenchmarkSplitAndRejoin(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			h, items := start(b, graph("in>s s>g g>out", "s SPLIT", "g GATHER"), engine.Options{}), list(size)
			for b.Loop() {
				h.Send(items)
				h.Results = nil
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/part")
		})
	}
}
