package nodes_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes"
	"github.com/ordo-bus/ordo/internal/nodes/local"
	"github.com/ordo-bus/ordo/message"
)

func TestLoops(t *testing.T) {
	// It counts down, and fails on reaching zero.
	const down = "targetPluginId: MAPPER\ntargetConfig: {mapping: {n: payload.n - payload.n / payload.n}}\n"
	const forEver = down + "exitCondition: false\n"
	check(t, "LOOP_PREDICATE", []behaviour{
		{down, `{"n":99}`, `default {"n":98}`},
		{forEver, `{"n":99}`, `default {"n":89}`},
		{forEver + "maxIterations: 40", `{"n":99}`, `default {"n":59}`},
		{forEver + "delayInterval: PT25S", `{"n":99}`, `default {"n":96}`},
		{down + `exitCondition: "#iterationCount == 3"`, `{"n":99}`, `default {"n":96}`},
		{down + "delayInterval: PT0.5S\nexitCondition: '#elapsedTimeMs >= 1000'", `{"n":99}`, `default {"n":96}`},
		{down + "exitCondition: payload.x", `{"n":9}`, "RuntimeException"},
		{forEver, `{"n":2}`, "RuntimeException"},
		{forEver + "failureStrategy: SKIP", `{"n":2}`, `default {"n":0}`},
		{forEver + "failureStrategy: RETRY", `{"n":2}`, `default {"n":0}`},
		{forEver + "failureStrategy: ESCALATE\nengine: {onError: CONTINUE}", `{"n":2}`, "RunAbortedException"},
		{"targetPluginId: MAPPER\ntargetConfig: {mode: SCRIPT, mapping: payload * 3}\nexitCondition: payload > 20", `1`, "default 27"},
	})
	check(t, "LOOP_STREAM", []behaviour{
		{forEver + "failureStrategy: SKIP", `{"n":2}`, `default {"n":1}, default {"n":0}`},
		{"targetPluginId: SPLITTER\ntargetConfig: {itemsPath: payload}\nexitCondition: payload == 3", `[1,[2,3]]`, "default 1, default [2,3], default 2, default 3"},
		{"targetPluginId: FILTER\ntargetConfig: {condition: false}\nexitCondition: false", `1`, "dropped"},
	})
}

func TestNestedLoopsGoOnAfterRestartsWithTheSameIdentity(t *testing.T) {
	h := start(t, chain(`LOOP_STREAM {exitCondition: false, maxIterations: 2, targetPluginId: LOOP_PREDICATE, targetConfig:
  {exitCondition: false, maxIterations: 3, targetPluginId: DELAY, targetConfig: {delayMs: 1000}}}`))
	must(t, h.Offer(enginetest.Message("1.10").WithEnvelope(message.Envelope{TraceID: "t"})))
	var counts []int
	for range 6 {
		h.Restart()
		h.Advance(time.Second)
		counts = append(counts, len(h.Results))
	}
	want(t, "results after each second", counts, []int{0, 0, 1, 1, 1, 2})
	want(t, "results", values(t, h, "{payload, traceId, messageHistory}"), `[1.10,"t",["in","n1"]] [1.10,"t",["in","n1"]]`)
}

func TestABusyLoopYieldsToItsHost(t *testing.T) {
	h := start(t, chain("LOOP_PREDICATE {targetPluginId: FILTER, targetConfig: {condition: true}, exitCondition: false, maxIterations: 1000000000}"))
	h.Send("1")
	h.Clock.Add(time.Minute)
	h.Step()
	want(t, "results once maxDuration has passed", h.Payloads(), []string{"1"})
}

// family runs the workflow parent, beside one called child, on the real clock.
// It returns the results' payloads with ids left out, or else the error.
func family(ctx context.Context, t *testing.T, parent, child, payload string) string {
	t.Helper()
	rename := func(file, id string) string { return strings.Replace(file, "workflowId: w", "workflowId: "+id, 1) }
	session, err := engine.Load("s.yaml", fmt.Appendf(nil, "{sessionId: s, name: n, description: d, initiator: i, projectPath: p, workflows: {parent: %s, child: %s}}",
		rename(parent, "parent"), rename(child, "child")), nodes.Catalogue())
	must(t, err)
	var results []string
	run := session.Workflow("parent").NewRun(engine.Options{
		ExecutionID: "top", Start: message.JSON([]byte(payload)), Host: local.NewHost(session, engine.Options{MaxPayloadBytes: 1000}),
		OnResult: func(_ *engine.Node, item node.Item) {
			results = append(results, item.Message.Route().SourcePort()+" "+item.Message.Payload().String())
		},
	})
	defer run.Close()
	if run.Start(); run.Finish(ctx) != nil {
		results = []string{run.Err().Error()}
	}
	return uuid.ReplaceAllString(strings.Join(results, ", "), "ID")
}

func TestSubWorkflow(t *testing.T) {
	const call, failing = "SUB_WORKFLOW {workflowId: child", "FILTER {condition: payload.absent}"
	routed := strings.Replace(chain(call+", routeByOutcome: true}"), "target: out", `target: out, sourcePort: "*"`, 1)
	verdict := func(outcome string) string {
		return strings.Replace(chain("MAPPER {mapping: {a: 1}}"), "CONSOLE_TERMINAL", "OUTCOME_TERMINAL, config: {reason: why, outcome: "+outcome+"}", 1)
	}
	for _, c := range []struct{ parent, child, payload, want string }{
		{chain(call + "}"), chain(), `5`, `default {"executionId":"ID","results":[{"input":5,"yukta.depth":1,"yukta.parentExecutionId":"top"}],"status":"SUCCESS"}`},
		{chain(call + `, payload: {a: {b: "${payload.n}"}}}`), chain(), `{"n":1,"yukta.depth":-9}`, `[{"a":{"b":1},"yukta.depth":1,`},
		{chain(call + "}"), chain(failing), `{}`, `WorkflowExecutionException: workflow "child" ended FAILURE in run ID: node "n1" failed`},
		{chain(call + "}"), chain("KV_STORE {op: incr, key: k}", "FILTER {condition: payload.value > 1}"), `{}`, `"results":[]`},
		{chain(call + ", engine: {retry: {}}}"), chain("KV_STORE {op: incr, key: k}", "MAPPER {mapping: {v: 1 / (payload.value - 1)}}"), `{}`, `"results":[{"v":1}]`},
		{chain(call + "}"), chain(call + "}"), `{}`, "nested more than 5 deep"},
		{chain(call + "}"), chain("SPLITTER {itemsPath: payload.input}", "MAPPER {mapping: {long: payload}}"), list(200), "PayloadTooLargeException"},
		{routed, chain(), `{}`, `success {`},
		{routed, chain(failing), `{}`, `failure {"executionId":"ID","results":[],"status":"FAILURE","reason":"node`},
		{routed, verdict("FAILED"), `{}`, `failure {"executionId":"ID","results":[{"a":1}],"status":"SUCCESS","outcome":"FAILED","reason":"why"}`},
		{routed, verdict("RETRY"), `{}`, `retry {`},
		{routed, verdict("ESCALATE"), `{}`, `escalate {`},
		{routed, chain("DELAY {delayMs: 299000}"), `{}`, `success {`},
		{routed, chain("DELAY {delayMs: 301000}"), `{}`, `TimeoutException: workflow "child" took longer than timeoutSeconds`},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := family(t.Context(), t, c.parent, c.child, c.payload); !strings.Contains(got, c.want) {
				t.Errorf("%s\n%s\n got %s\nwant %s", c.parent, c.child, got, c.want)
			}
		})
	}
}

// The bubble fails the test if any goroutine is left in it.
func TestCancellingARunEndsItsChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		got := family(ctx, t, chain(split, "SUB_WORKFLOW {workflowId: child, concurrency: 16}"), chain("WAIT_FOR_SIGNAL {signal: never}"), list(100))
		want(t, "error", got, context.DeadlineExceeded.Error())
		want(t, "time", time.Since(began), time.Second)
	})
}

type recordingHost chan node.Child

func (h recordingHost) RunChild(ctx context.Context, child node.Child) (node.ChildResult, error) {
	select {
	case h <- child:
		return node.ChildResult{Status: "FAILURE"}, nil
	case <-ctx.Done():
		return node.ChildResult{}, ctx.Err()
	}
}

func TestARestoredParentAsksForTheSameChildAndARetryForAnother(t *testing.T) {
	asked := make(recordingHost, 3)
	h := enginetest.New(t, nodes.Catalogue(), chain("SUB_WORKFLOW {workflowId: w, engine: {retry: {maxAttempts: 2}}}"), engine.Options{Host: asked})
	h.Send("{}")
	<-h.Wake()
	h.Step() // takes in the deadline
	for h.State().Records[0].Phase != engine.Working {
		h.Step()
	}
	first := <-asked
	h.Restart()
	want(t, "class", node.ClassOf(h.Drain()), node.WorkflowExecution)
	again, retry := <-asked, <-asked
	if again.ExecutionID != first.ExecutionID || retry.ExecutionID == first.ExecutionID {
		t.Errorf("first %s, restored %s, retried %s", first.ExecutionID, again.ExecutionID, retry.ExecutionID)
	}
}
