package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

func TestEdgesCarryOnlyTheirPort(t *testing.T) {
	router := custom(node.Plan{AnyPort: true, Handle: func(c node.Call) error {
		c.Emit(strings.Trim(text(c), `"`), c.Input())
		return nil
	}})
	h := start(t, graph("in>x x>out x:left>left x:*>all", "x CUSTOM", "left CONSOLE_TERMINAL", "all CONSOLE_TERMINAL"), engine.Options{}, router)
	h.Send(`"default"`, `"left"`, `"right"`, `"error"`)
	var got []string
	for _, r := range h.Results {
		got = append(got, r.Message.Route().SourcePort()+">"+r.Terminal)
	}
	want(t, "deliveries", got, []string{"default>out", "default>all", "left>left", "left>all", "right>all"})
}

func TestStatusesOnlyAdvance(t *testing.T) {
	var changes []string
	h := start(t, graph("in>x x>p p>out", "x DROP", "p PASS"), engine.Options{OnStatus: func(s engine.NodeStatus) {
		changes = append(changes, s.Node.ID+"="+s.Status.String())
	}})
	wantStatuses(t, h, "run=PENDING in=PENDING x=PENDING p=PENDING out=PENDING")
	h.Send(`"skip"`, `"skip"`)
	must(t, h.Finish(t.Context()))
	want(t, "changes", strings.Join(changes, " "), "in=RUNNING x=RUNNING in=SUCCESS x=SUCCESS p=SKIPPED out=SKIPPED")
	if h.Status() != engine.Success || h.Offer(enginetest.Message("1")) == nil {
		t.Errorf("the run is %s, and should refuse input", h.Status())
	}
}

func TestSlowestChildPacesTheHostAndNothingIsLost(t *testing.T) {
	h := start(t, graph("in>p p>fast p>slow slow>out", "p PASS", "slow DELAY {delayMs: 1}", "fast CONSOLE_TERMINAL"), engine.Options{})
	const total = 5000
	refusals := 0
	for i := 0; i < total; {
		if err := h.Offer(enginetest.Message(fmt.Sprint(i))); errors.Is(err, engine.ErrBusy) {
			refusals++
			h.Advance(time.Millisecond)
		} else {
			must(t, err)
			i++
		}
		if h.Unfinished() > 2*engine.QueueSize+1 {
			t.Fatalf("%d messages are unfinished", h.Unfinished())
		}
	}
	must(t, h.Drain())
	next := map[string]int{}
	for _, r := range h.Results {
		want(t, "payload at "+r.Terminal, r.Message.Payload().String(), fmt.Sprint(next[r.Terminal]))
		next[r.Terminal]++
	}
	want(t, "counts", next, map[string]int{"fast": total, "out": total})
	want(t, "pushed back", refusals > 0, true)
}

func TestBlockingNodeKeepsItsConcurrencyAndOrderThroughRetries(t *testing.T) {
	outside := newService()
	h := start(t, line("CALL {engine: {retry: {}}}"), engine.Options{}, outside.node(3))
	h.Send("1", "2", "3", "4")
	calls := outside.take(3)
	key := calls["1"].call.Provenance().Seed
	calls["3"].answer <- nil
	calls["2"].answer <- nil
	calls["1"].answer <- errors.New("later")
	h.Await(func() bool { return inPhase(h, engine.Working) == 0 })
	want(t, "backing off, done, queued", []int{inPhase(h, engine.BackingOff), inPhase(h, engine.Done), inPhase(h, engine.InQueue)}, []int{1, 2, 1})
	wantPayloads(t, h)

	h.Advance(time.Second)
	retry := outside.take(1)["1"]
	want(t, "idempotency key", retry.call.Provenance().Seed, key)
	retry.answer <- nil
	h.Await(func() bool { return len(h.Results) == 3 })
	outside.take(1)["4"].answer <- nil
	must(t, h.Finish(t.Context()))
	wantPayloads(t, h, "1", "2", "3", "4")
}

func TestCancellingStopsWorkers(t *testing.T) {
	outside := newService()
	h := start(t, line("CALL"), engine.Options{}, outside.node(2))
	h.Send("1", "2", "3")
	call := outside.take(2)["1"].call.Context()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	want(t, "Finish gives the context's error", errors.Is(h.Finish(ctx), context.Canceled), true)
	want(t, "the call's context has ended", call.Err() != nil, true)
	wantStatuses(t, h, "run=CANCELLED in=SUCCESS x=CANCELLED out=CANCELLED")
}

func TestTriggerEmitsOverTimeWithNoRunDeadline(t *testing.T) {
	h := start(t, graph("tick>out", "tick TICKER"), engine.Options{})
	h.Start()
	h.CloseInput()
	h.Advance(2 * time.Hour)
	wantPayloads(t, h, "1", "2")
	h.Advance(time.Hour)
	wantStatuses(t, h, "run=SUCCESS tick=SUCCESS out=SUCCESS")
	second, third := h.Results[1].Message.Envelope(), h.Results[2].Message.Envelope()
	if second.ID == third.ID || second.TraceID == third.TraceID || third.Timestamp.Sub(second.Timestamp) != time.Hour {
		t.Errorf("ticks %+v and %+v", second, third)
	}
}

func TestRunDeadlineIsAnHourNotCountingSignals(t *testing.T) {
	var tickets []uint64
	h := start(t, line("APPROVE"), engine.Options{OnPark: func(r engine.Record) { tickets = append(tickets, r.Ticket) }})
	h.Step()
	h.Advance(40 * time.Minute)
	h.Send("1", "2")
	h.Advance(48 * time.Hour)
	want(t, "signals", []bool{h.Signal(tickets[1], []byte(`"second"`)), h.Signal(tickets[1], nil)}, []bool{true, false})
	wantPayloads(t, h, `"second"`) // the first does not hold it back
	h.Signal(tickets[0], []byte(`"first"`))
	h.Advance(20*time.Minute - 1)
	want(t, "status before", h.Status(), engine.Running)
	h.Advance(1)
	want(t, "status after", h.Status(), engine.TimedOut)
}

func TestSignalWaitEndsAtItsTime(t *testing.T) {
	h := start(t, line("APPROVE"), engine.Options{})
	h.Send("1")
	want(t, "class", node.ClassOf(h.Drain()).SimpleName(), "IllegalStateException")
	want(t, "waited", h.Clock.Now().Sub(enginetest.Epoch), 7*24*time.Hour)
}

func TestPauseStopsWorkAndEveryClock(t *testing.T) {
	h := start(t, line("DELAY {engine: {deadlineMs: 5000}}"), engine.Options{})
	h.Send("1")
	h.Advance(400 * time.Millisecond)
	h.Pause()
	h.Advance(5 * time.Hour)
	h.Restart()
	want(t, "a push is refused", errors.Is(h.Offer(enginetest.Message("2")), engine.ErrBusy), true)
	h.Resume()
	h.Advance(599 * time.Millisecond)
	wantPayloads(t, h)
	h.Advance(time.Millisecond)
	wantPayloads(t, h, "1")
}

func TestStatefulNodeEmitsOnItsTimerAndAtEndOfInput(t *testing.T) {
	h := start(t, line("WINDOW"), engine.Options{})
	h.Send("1", "2")
	want(t, "held messages are unfinished", h.Unfinished(), 2)
	h.Advance(time.Minute)
	h.Send("3")
	h.CloseInput()
	wantPayloads(t, h, "[1,2]", "[3]")
	want(t, "status", h.Status(), engine.Success)
}

func TestMessageTimersFollowPushedTimeOnly(t *testing.T) {
	h := start(t, line("WINDOW {messageTime: true}"), engine.Options{HostKeepsMessageTime: true, Deadline: engine.NoLimit})
	then := time.Unix(1000, 0)
	for _, second := range []int{0, 59, 60, 61} {
		must(t, h.Push(h.Workflow.Node("in"), "default", enginetest.Message(fmt.Sprint(second)), engine.Origin{Time: then.Add(time.Duration(second) * time.Second)}))
		h.Advance(time.Hour)
	}
	wantPayloads(t, h, "[0,59]")
	due, _ := h.NextMessageTime()
	want(t, "next tick", due.Sub(then), 2*time.Minute)
	h.AdvanceMessageTime(due)
	wantPayloads(t, h, "[0,59]", "[60,61]")
}

func TestMemoryIsBounded(t *testing.T) {
	h := start(t, line("WINDOW"), engine.Options{MaxHeld: 2})
	h.Send("1", "2")
	if err := h.Offer(enginetest.Message("3")); err == nil || !strings.Contains(err.Error(), "the limit is 2") {
		t.Errorf("got %v", err)
	}
}

func TestNodeWrapsAnotherType(t *testing.T) {
	for _, blocks := range []bool{false, true} {
		h := start(t, line("LOOP {targetPluginId: CUSTOM}"), engine.Options{}, custom(node.Plan{Blocks: blocks, Handle: func(c node.Call) error {
			c.Emit("default", c.Input().WithPayload(payload("[%s]", text(c))))
			return nil
		}}))
		h.Send("1")
		must(t, h.Drain())
		wantPayloads(t, h, "[[[1]]]")
	}
	h := start(t, line("LOOP {targetPluginId: DELAY, targetConfig: {delayMs: 20}}"), engine.Options{})
	h.Send("1")
	must(t, h.Drain())
	want(t, "three waits", h.Clock.Now().Sub(enginetest.Epoch), 60*time.Millisecond)
}

func TestNodeReachesItsHostAndReportsWhatItUsed(t *testing.T) {
	for _, blocks := range []bool{false, true} {
		h := start(t, line("CUSTOM"), engine.Options{Host: uint64(4)}, custom(node.Plan{Blocks: blocks, Handle: func(c node.Call) error {
			c.Uses(c.Run().Host.(uint64))
			c.Note("reached", []byte("true"))
			return pass(c)
		}}))
		must(t, h.Push(h.Workflow.Node("in"), "default", enginetest.Message("1"), engine.Origin{Cause: 9, Hops: 2}))
		must(t, h.Drain())
		r := h.Results[0]
		want(t, "provenance", []any{r.Cause, r.Hops, r.Inputs}, []any{uint64(9), 2, []uint64{4}})
		want(t, "notes", h.NodeStatus("x").Notes.String(), `{"reached":true}`)
	}
}

func TestDirectNodesReadNoClockAndAllocateOnlyAtTheTrigger(t *testing.T) {
	session, err := engine.Load("w.yaml", []byte(graph("in>a a>b b>c c>out", "a PASS", "b PASS", "c PASS")), catalogue())
	must(t, err)
	w, readings := session.Workflows[0], 0
	run := w.NewRun(engine.Options{Clock: func() time.Time { readings++; return enginetest.Epoch }})
	defer run.Close()
	m, origin := enginetest.Message("1"), engine.Origin{Time: enginetest.Epoch}
	push := func() { must(t, run.Push(w.Nodes[0], "default", m, origin)) }
	push()
	readings = 0
	want(t, "allocations: the ids and the envelope", testing.AllocsPerRun(100, push), 2)
	want(t, "clock readings", readings, 0)
}

func TestScopeShowsTheInputAgainAfterAnOutput(t *testing.T) {
	where, err := expr.CompileTemplate("${context.nodeId} ${payload.n} ${start.s}")
	must(t, err)
	var seen []string
	h := start(t, graph("in>x x>m m>f f>out", "x CUSTOM", "m MAPPER {mapping: {n: payload.n + 1}}", "f FILTER {condition: payload.n == 2}"),
		engine.Options{Start: payload(`{"s":"go"}`)}, custom(node.Plan{Handle: func(c node.Call) error {
			scope := c.Scope()
			for range 2 {
				text, err := where.Text(scope)
				seen = append(seen, text)
				must(t, errors.Join(err, pass(c)))
			}
			return nil
		}}))
	h.Send(`{"n":1}`)
	want(t, "seen", seen, []string{"x 1 go", "x 1 go"})
	wantPayloads(t, h, `{"n":2}`, `{"n":2}`)
}

func TestSecretIsMaskedInAFailure(t *testing.T) {
	secret, err := expr.CompileTemplate("decrypted:db")
	must(t, err)
	environment := &expr.Environment{Lookup: func(name string) (string, bool) { return "hunter2", name == "ORDO_SECRET_DB" }}
	for _, blocks := range []bool{false, true} {
		h := start(t, line("CUSTOM {engine: {onError: ROUTE}}"), engine.Options{Environment: environment}, custom(node.Plan{Blocks: blocks, Handle: func(c node.Call) error {
			password, _ := secret.Text(c.Scope())
			return node.SQL.Errorf("%s was refused", password)
		}}))
		h.Send("1")
		must(t, h.Drain())
		want(t, "detail", h.Results[0].Message.Envelope().ExceptionDetail, "java.sql.SQLException: ****** was refused")
	}
}

// BenchmarkHops shows the engine's own cost: that of a push, and of each further node.
func BenchmarkHops(b *testing.B) {
	for _, edges := range []string{"in>out", "in>a a>out", "in>a a>b b>c c>d d>out"} {
		var members []string
		for _, e := range strings.Fields(edges)[1:] {
			members = append(members, e[:1]+" PASS")
		}
		b.Run(fmt.Sprint(len(members), " processors"), func(b *testing.B) {
			w := start(b, graph(edges, members...), engine.Options{}).Workflow
			run := w.NewRun(engine.Options{})
			defer run.Close()
			m, origin := enginetest.Message("1"), engine.Origin{Time: enginetest.Epoch}
			for b.Loop() {
				if err := run.Push(w.Nodes[0], "default", m, origin); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
