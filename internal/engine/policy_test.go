package engine_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

func TestRetryBacksOffDoublingWithJitterUpToTheMaximum(t *testing.T) {
	var times []time.Time
	ids := map[string]bool{}
	h := start(t, line("CUSTOM {engine: {onError: CONTINUE, retry: {maxAttempts: 5, backoffMs: 1000, maxBackoffMs: 4000}}}"), engine.Options{},
		custom(node.Plan{Handle: func(c node.Call) error {
			want(t, "attempt", label(c.Input(), "attempt"), fmt.Sprint(len(times)%5+1))
			times, ids[c.Input().Envelope().ID] = append(times, c.Now()), true
			return errors.New("again")
		}}))
	const messages = 50
	for range messages {
		h.Send("1")
	}
	must(t, h.Drain())
	want(t, "attempts and ids", [2]int{len(times), len(ids)}, [2]int{5 * messages, messages})
	firstPauses := map[time.Duration]bool{}
	for m := range messages {
		firstPauses[times[5*m+1].Sub(times[5*m])] = true
		for i, bounds := range [][2]int64{{500, 1500}, {1000, 3000}, {2000, 4000}, {2000, 4000}} {
			if pause := times[5*m+i+1].Sub(times[5*m+i]).Milliseconds(); pause < bounds[0] || pause > bounds[1] {
				t.Errorf("pause %d was %d ms, want within %v", i+1, pause, bounds)
			}
		}
	}
	if len(firstPauses) < messages/2 {
		t.Errorf("only %d different pauses", len(firstPauses))
	}
}

func TestWhichFailuresAreRetried(t *testing.T) {
	nested := func(depth int) error {
		err := node.SQL.Errorf("root")
		for range depth {
			err = node.IllegalState.Errorf("over: %w", err)
		}
		return err
	}
	for name, c := range map[string]struct {
		retry    string
		err      error
		attempts int
	}{
		"anything by default":             {"{}", errors.New("x"), 3},
		"not an IllegalArgumentException": {"{}", node.IllegalArgument.Errorf("x"), 1},
		"one that it only caused":         {"{}", node.IO.Errorf("%w", node.IllegalArgument.Errorf("x")), 3},
		"retryOn overrides that":          {"{retryOn: [IllegalArgumentException]}", node.IllegalArgument.Errorf("x"), 3},
		"retryOn leaves others out":       {"{retryOn: [IOException]}", node.SQL.Errorf("x"), 1},
		"a qualified superclass":          {"{retryOn: [java.lang.RuntimeException]}", node.PayloadTooLarge.Errorf("x"), 3},
		"a Go cause is no class":          {"{retryOn: [RuntimeException]}", node.SQL.Errorf("%w", errors.New("x")), 1},
		"noRetryOn wins":                  {"{retryOn: [Exception], noRetryOn: [SQLException]}", nested(1), 1},
		"a cause ten deep":                {"{retryOn: [SQLException]}", nested(10), 3},
		"not eleven deep":                 {"{retryOn: [SQLException]}", nested(11), 1},
		"a file error is an IOException":  {"{retryOn: [IOException]}", &fs.PathError{Err: fs.ErrNotExist}, 3},
		"never RunAbortedException":       {"{retryOn: [Exception]}", node.RunAborted.Errorf("x"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, line("CUSTOM {engine: {retry: "+c.retry+"}}"), engine.Options{}, custom(node.Plan{Handle: func(node.Call) error { return c.err }}))
			_ = h.Offer(enginetest.Message("1")) // Drain returns the same failure
			failure, _ := errors.AsType[*engine.Failure](h.Drain())
			want(t, "attempts", failure.Attempts, c.attempts)
		})
	}
}

func TestFailedAttemptsOutputIsDiscardedAndOrderKept(t *testing.T) {
	h := start(t, line("CUSTOM {engine: {retry: {}}}"), engine.Options{}, custom(node.Plan{Handle: func(c node.Call) error {
		attempt := label(c.Input(), "attempt")
		c.Emit("default", c.Input().WithPayload(payload("[%s,%s]", text(c), attempt)))
		if text(c) == "1" && attempt == "1" {
			return errors.New("not yet")
		}
		return nil
	}}))
	h.Send("1", "2")
	want(t, "unfinished", h.Unfinished(), 2)
	must(t, h.Drain())
	wantPayloads(t, h, "[1,2]", "[2,1]")
	want(t, "attempts in provenance", h.Results[0].Attempts, 2)
}

func TestOnErrorFailNamesTheNodeAndThePushedMessage(t *testing.T) {
	h := start(t, graph("in>x x>p p>out in>slow slow>other", "x REFUSE", "p PASS", "slow DELAY", "other CONSOLE_TERMINAL"), engine.Options{})
	h.Send("1")
	err := h.Offer(enginetest.Message(`"bad"`))
	failure, _ := errors.AsType[*engine.Failure](err)
	want(t, "culprit", []any{failure.Node.ID, failure.Input.Cause}, []any{"x", uint64(2)})
	want(t, "text", err.Error(), `test.yaml:4:3: node "x" failed: IOException: no good; to go on past such messages, set engine.onError to CONTINUE or ROUTE`)
	want(t, "code", problem.Has(err, problem.NodeFailed), true)
	wantStatuses(t, h, "run=FAILURE in=CANCELLED x=FAILURE p=UPSTREAM_FAILED slow=CANCELLED other=CANCELLED out=UPSTREAM_FAILED")
	want(t, "a later push", errors.Is(h.Offer(enginetest.Message("3")), err), true)
	want(t, "unfinished", h.Unfinished(), 0)
}

func TestOnErrorContinueDrops(t *testing.T) {
	h := start(t, line("REFUSE {engine: {onError: Continue}}"), engine.Options{})
	h.Send("1", `"bad"`, "3")
	must(t, h.Drain())
	wantPayloads(t, h, "1", "3")
}

func TestRunAbortedIsNeitherRoutedNorAbsorbed(t *testing.T) {
	h := start(t, graph("in>x x>p x:error>p p>out", "x CUSTOM {engine: {onError: ROUTE}}", "p PASS {engine: {trigger: ALL_DONE}}"), engine.Options{},
		custom(node.Plan{Handle: func(node.Call) error { return node.RunAborted.Errorf("stop") }}))
	want(t, "class", node.ClassOf(h.Offer(enginetest.Message("1"))).SimpleName(), "RunAbortedException")
	wantPayloads(t, h)
}

func TestPanicFailsOnlyItsMessage(t *testing.T) {
	for _, blocks := range []bool{false, true} {
		h := start(t, line("CUSTOM {engine: {onError: ROUTE}}"), engine.Options{}, custom(node.Plan{Blocks: blocks, Handle: func(c node.Call) error {
			if text(c) == "1" {
				panic("oops")
			}
			return pass(c)
		}}))
		h.Send("1", "2")
		must(t, h.Drain())
		want(t, "detail", h.Results[0].Message.Envelope().ExceptionDetail, "java.lang.RuntimeException: the node panicked: oops")
		want(t, "the next message's terminal", h.Results[1].Terminal, "out")
	}
}

func TestFailureBudgetSlides(t *testing.T) {
	h := start(t, line("REFUSE {engine: {onError: CONTINUE, failureBudget: {maxFailures: 2, windowMs: 1000}}}"), engine.Options{})
	for range 6 {
		h.Send(`"bad"`)
		h.Advance(500 * time.Millisecond)
	}
	h.Send(`"bad"`)
	want(t, "class of one too many", node.ClassOf(h.Offer(enginetest.Message(`"bad"`))).SimpleName(), "IllegalStateException")
}

func TestJoinRules(t *testing.T) {
	for _, c := range []struct{ rule, second, statuses string }{
		{"ALL_SUCCESS", "PASS", "run=FAILURE in=CANCELLED a=FAILURE b=CANCELLED j=UPSTREAM_FAILED out=UPSTREAM_FAILED"},
		{"ONE_SUCCESS", "PASS", "run=SUCCESS in=SUCCESS a=FAILURE b=SUCCESS j=SUCCESS out=SUCCESS"},
		{"ONE_SUCCESS", "REFUSE", "run=FAILURE in=CANCELLED a=FAILURE b=FAILURE j=UPSTREAM_FAILED out=UPSTREAM_FAILED"},
		{"ALL_DONE", "REFUSE", "run=SUCCESS in=SUCCESS a=FAILURE b=FAILURE j=SKIPPED out=SKIPPED"},
	} {
		h := start(t, graph("in>a in>b a>j b>j j>out", "a REFUSE", "b "+c.second, "j PASS {engine: {trigger: "+c.rule+"}}"), engine.Options{})
		_ = h.Offer(enginetest.Message(`"bad"`)) // the statuses say how it went
		h.CloseInput()
		wantStatuses(t, h, c.statuses)
	}
}

func TestElementTimeoutIsAnOrdinaryFailure(t *testing.T) {
	const policy = " {engine: {elementTimeoutMs: 100, onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 0}}}"
	check := func(t *testing.T, h *enginetest.Host) {
		must(t, h.Drain())
		wantPayloads(t, h, "1")
		letter := h.Results[0].Message
		want(t, "failure", label(letter, "failure.exception")+label(letter, "failure.attempts"), `"java.util.concurrent.TimeoutException"2`)
	}
	t.Run("on a worker", func(t *testing.T) {
		h := start(t, line("CALL"+policy), engine.Options{}, newService().node(1))
		h.Send("1")
		h.Advance(199 * time.Millisecond)
		wantPayloads(t, h)
		h.Advance(time.Millisecond)
		check(t, h)
	})
	t.Run("while parked", func(t *testing.T) {
		h := start(t, line("DELAY"+policy), engine.Options{})
		h.Send("1")
		check(t, h)
	})
	t.Run("in a direct call", func(t *testing.T) {
		var h *enginetest.Host
		h = start(t, line("CUSTOM"+policy), engine.Options{}, custom(node.Plan{Handle: func(c node.Call) error {
			h.Clock.Add(time.Second)
			return pass(c)
		}}))
		h.Send("1")
		check(t, h)
	})
}

func TestDeadlineRunsFromFirstActivityAndIsNeverReset(t *testing.T) {
	h := start(t, line("PASS {engine: {deadlineMs: 1000}}"), engine.Options{})
	h.Advance(time.Minute)
	h.Send("1")
	h.Advance(999 * time.Millisecond)
	h.Send("2")
	h.Advance(time.Millisecond)
	wantStatuses(t, h, "run=TIMED_OUT in=CANCELLED x=TIMED_OUT out=UPSTREAM_FAILED")
}

func TestIdleClockRunsOnlyWhileANodeWorks(t *testing.T) {
	outside := newService()
	h := start(t, graph("in>d d>x x>out", "d DELAY {delayMs: 60000}", "x CALL"), engine.Options{}, outside.node(1))
	h.Send("1")
	h.Advance(time.Minute)
	outside.take(1)["1"].answer <- nil
	h.Await(func() bool { return h.Unfinished() == 0 })
	h.Advance(10 * time.Minute)

	h.Send("2")
	h.Advance(time.Minute + 29*time.Second)
	outside.take(1)["2"].call.Heartbeat()
	h.Advance(29 * time.Second)
	want(t, "status after a heartbeat", h.Status(), engine.Running)
	h.Advance(time.Second)
	wantStatuses(t, h, "run=TIMED_OUT in=CANCELLED d=CANCELLED x=TIMED_OUT out=UPSTREAM_FAILED")
	want(t, "the silent message", h.NodeStatus("x").Failure.Input.Cause, 2)
}

func TestASlowHostDoesNotUseUpTheIdleLimit(t *testing.T) {
	var h *enginetest.Host
	h = start(t, graph("in>slow slow>x x>out", "slow CUSTOM", "x CALL"), engine.Options{}, newService().node(1),
		custom(node.Plan{Handle: func(c node.Call) error {
			h.Clock.Add(time.Minute)
			return pass(c)
		}}))
	h.Send("1")
	h.Advance(29 * time.Second)
	want(t, "status", h.Status(), engine.Running)
}

func TestTimeoutSecondsSetsTheIdleLimit(t *testing.T) {
	for _, seconds := range []string{"5", "'${payload.patience}'"} {
		h := start(t, line("CALL {timeoutSeconds: "+seconds+"}"), engine.Options{}, newService().node(1))
		h.Send(`{"patience":5}`)
		h.Advance(4 * time.Second)
		want(t, "status before", h.Status(), engine.Running)
		h.Advance(time.Second)
		want(t, "status after", h.Status(), engine.TimedOut)
	}
}

func TestStallWarnsOnceForEachSilence(t *testing.T) {
	var warnings []string
	h := start(t, line("PASS {engine: {stallAfterMs: 1000}}"), engine.Options{LogLevel: slog.LevelWarn, OnLog: func(e engine.LogEntry) {
		warnings = append(warnings, fmt.Sprint(e.Time.Sub(enginetest.Epoch), " ", strings.Fields(e.Text)[0]))
	}})
	for _, silence := range []time.Duration{900 * time.Millisecond, time.Minute, time.Minute} {
		h.Send("1")
		h.Advance(silence)
	}
	want(t, "warnings", warnings, []string{"1.9s NodeStalled:", "1m1.9s NodeStalled:"})
}

func TestEdgeBufferDropsRatherThanPushesBack(t *testing.T) {
	for overflow, kept := range map[string][]string{"DROP_OLDEST": {"1", "999", "1000"}, "DROP_NEWEST": {"1", "2", "3"}} {
		h := start(t, line("DELAY {engine: {edgeBuffer: {size: 2, overflow: "+overflow+"}}}"), engine.Options{})
		for i := 1; i <= 1000; i++ {
			h.Send(fmt.Sprint(i))
		}
		must(t, h.Drain())
		wantPayloads(t, h, kept...)
	}
}

func TestConcurrencyGroupKeepsOtherNodesQueued(t *testing.T) {
	outside, options := newService(), engine.Options{Groups: engine.NewGroups(map[string]int{"db": 1})}
	first := start(t, line("CALL {engine: {concurrencyGroup: db}}"), options, outside.node(1))
	second := start(t, line("PASS {engine: {concurrencyGroup: db}}"), options)
	first.Send("1")
	second.Send("2")
	wantStatuses(t, second, "run=RUNNING in=RUNNING x=QUEUED out=PENDING")
	outside.take(1)["1"].answer <- nil
	must(t, first.Drain())
	must(t, second.Wait(t.Context()))
	wantPayloads(t, second, "2")
}

func TestCheckpointNoneKeepsOutputsFromTheHost(t *testing.T) {
	var kept []string
	h := start(t, line("PASS {engine: {checkpoint: NONE}}"), engine.Options{OnOutput: func(n *engine.Node, _ string, _ node.Item) { kept = append(kept, n.ID) }})
	h.Send("1")
	want(t, "outputs", kept, []string{"in"})
}

func TestEchoIsOffBesideASecret(t *testing.T) {
	secretive := node.Define("LOGIN", node.Processor, "", func(c *string, f *node.Fields) { f.String(c, "apiKey", "") },
		func(*string, *node.Setup) node.Plan { return node.Plan{Handle: pass} })
	for config, echoes := range map[string]bool{"{}": true, "{apiKey: 'decrypted:k'}": false, "{apiKey: 'decrypted:k', engine: {echoOutput: true}}": true} {
		echoed := false
		start(t, line("LOGIN "+config), engine.Options{OnLog: func(e engine.LogEntry) { echoed = echoed || e.Node.ID == "x" }}, secretive).Send("1")
		want(t, config, echoed, echoes)
	}
}

func TestUnderAPolicyEachMessageIsItsOwnStream(t *testing.T) {
	h := start(t, line("WINDOW {engine: {onError: CONTINUE}}"), engine.Options{})
	h.Send("1", "2")
	wantPayloads(t, h, "[1]", "[2]")
}
