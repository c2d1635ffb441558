package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// tryRoute returns status 0 if no server answers. Headers are names and values in turn.
func tryRoute[T any](s *site, method, path, body string, headers ...string) (status int, data T) {
	request, err := http.NewRequestWithContext(s.ctx, method, "http://"+s.Addr()+path, strings.NewReader(body))
	st.Check(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := st.Web.Do(request)
	if err != nil {
		return 0, data
	}
	defer response.Body.Close()
	var answer httpapi.Success[T]
	if text, err := io.ReadAll(response.Body); err != nil || json.Unmarshal(text, &answer) != nil {
		return 0, data
	}
	return response.StatusCode, answer.Data
}

func route[T any](s *site, method, path, body string, headers ...string) T {
	s.t.Helper()
	status, data := tryRoute[T](s, method, path, body, headers...)
	if status/100 != 2 {
		s.t.Fatalf("%s %s: got %d", method, path, status)
	}
	return data
}

func runRequest(workflow, payload string) string {
	return fmt.Sprintf(`{"sessionId":"default","workflowId":%q,"payload":%s}`, workflow, payload)
}

func (s *site) startRun(workflow, payload string) string {
	s.t.Helper()
	return route[httpapi.RunID](s, "POST", httpapi.StartPath, runRequest(workflow, payload)).ExecutionID
}

func (s *site) awaitRun(id, status string) (run runs.Status) {
	s.t.Helper()
	st.Eventually(s.t, "the run is "+status, func() bool {
		run = route[runs.Status](s, "GET", "/api/executions/"+id, "")
		return run.Status == status || !run.EndTime.IsZero()
	})
	if run.Status != status {
		s.t.Fatalf("the run is %+v", run)
	}
	return run
}

func (s *site) applyForRuns(text string) {
	s.t.Helper()
	st.Check(s.t, s.Apply(s.ctx, "test.yaml", []byte(text)))
}

func (s *site) runsWith(status string) []runs.Summary {
	return route[[]runs.Summary](s, "GET", "/api/executions?limit=1000&status="+status, "")
}

const busyRuns = `
sessionId: default
name: n
description: d
initiator: i
projectPath: .
workflows:
  parent:
    workflowId: parent
    description: d
    nodes:
      - {nodeId: in, type: API_TRIGGER}
      - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.items}}
      - {nodeId: sub, type: SUB_WORKFLOW, config: {workflowId: child}}
      - {nodeId: join, type: AGGREGATE, config: {by: sequence}}
      - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: go}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: "Done/a/b/${start.n}"}}
    edges: [{source: in, target: split}, {source: split, target: sub}, {source: sub, target: join}, {source: join, target: wait}, {source: wait, target: out}]
  child:
    workflowId: child
    description: d
    nodes:
      - {nodeId: in, type: API_TRIGGER}
      - {nodeId: count, type: KV_STORE, config: {op: incr, key: parts}}
      - {nodeId: nap, type: DELAY, config: {delayMs: 2}}
      - {nodeId: out, type: BUS_TERMINAL, config: {topic: Part/a/b/c}}
    edges: [{source: in, target: count}, {source: count, target: nap}, {source: nap, target: out}]
`

func TestRunsHaveEachEffectOnceWhereverTheServerDies(t *testing.T) {
	t.Parallel()
	for crash := range crashes {
		t.Run(crash, func(t *testing.T) {
			t.Parallel()
			const parents, parts = 12, 3
			s := newSite(t, server.Options{})
			s.applyForRuns(busyRuns)
			var ids []string
			count := s.crashUntil(crash, rand.New(rand.NewPCG(6, uint64(len(crash)))), func() bool {
				if n := fmt.Sprint(len(ids)); len(ids) < parents {
					status, run := tryRoute[httpapi.RunID](s, "POST", httpapi.StartPath, runRequest("parent", `{"n":`+n+`,"items":[1,2,3]}`), "Idempotency-Key", n)
					if status == http.StatusAccepted {
						ids = append(ids, run.ExecutionID)
					}
				}
				_, open := tryRoute[[]runs.Input](s, "GET", "/api/sessions/default/inputs", "")
				for _, in := range open {
					tryRoute[any](s, "POST", "/api/executions/"+in.ExecutionID+"/nodes/wait/signal", "")
				}
				_, ended := tryRoute[[]runs.Summary](s, "GET", "/api/executions?workflowId=parent&status=SUCCESS,FAILURE,ABORTED", "")
				return len(ended) >= parents
			})
			if count < 5 {
				t.Errorf("the server crashed only %d times", count)
			}
			for _, id := range ids {
				s.awaitRun(id, "SUCCESS")
			}
			var want []string
			for n := range parents * parts {
				want = append(want, fmt.Sprintf(`{"key":"parts","value":%d}`, n+1))
			}
			reader := s.connect("reader")
			got := st.Payloads(st.Log(t, reader, "Part"))
			slices.Sort(got)
			slices.Sort(want)
			st.Equal(t, "the parts", got, want)
			if done, all := len(st.Log(t, reader, "Done")), len(s.runsWith("")); done != parents || all != parents*(1+parts) {
				t.Errorf("there are %d results of %d runs", done, all)
			}
		})
	}
}

func waitingWorkflow(answer int) string {
	return fmt.Sprintf(`
workflowId: w
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: go, timeoutSeconds: "${payload.seconds}", onTimeout: CONTINUE}}
  - {nodeId: say, type: MAPPER, config: {mapping: {version: "%d"}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: Out/a/b/c}}
edges: [{source: in, target: wait}, {source: wait, target: say}, {source: say, target: out}]`, answer)
}

func TestARunKeepsItsDefinitionClockAndPlaceInTheQueue(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	s.applyForRuns(waitingWorkflow(1))
	route[any](s, "POST", "/api/scheduler/limits?maxPerWorkflow=2", "")
	timed, held := s.startRun("w", `{"seconds":1}`), s.startRun("w", `{"seconds":600}`)
	route[any](s, "POST", "/api/executions/"+held+"/pause", "")
	s.applyForRuns(waitingWorkflow(2))
	low, high := s.startRun("w", `{"seconds":600}`), s.startRun("w", `{"seconds":600,"ordo.priority":1}`)
	// Restarts that set the clock back would keep it waiting for ever.
	st.Eventually(t, "the wait times out", func() bool {
		s.restart()
		time.Sleep(50 * time.Millisecond)
		return len(s.runsWith("SUCCESS")) == 1
	})
	s.awaitRun(timed, "SUCCESS")
	s.awaitRun(high, "RUNNING")
	s.awaitRun(low, "QUEUED")
	route[any](s, "POST", "/api/executions/"+held+"/nodes/wait/signal", "")
	route[any](s, "POST", "/api/executions/"+high+"/nodes/wait/signal", "")
	s.awaitRun(high, "SUCCESS")
	route[any](s, "POST", "/api/executions/"+held+"/resume", "")
	s.awaitRun(held, "SUCCESS")
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{`{"version":1}`, `{"version":2}`, `{"version":1}`})
}

func TestAutoStartKeepsOneRun(t *testing.T) {
	t.Parallel()
	const clock = `
workflowId: clock
nodes: [{nodeId: in, type: SCHEDULE_TRIGGER, config: {intervalMs: 10, autoStart: true}}, {nodeId: out, type: BUS_TERMINAL, config: {topic: Tick/a/b/c}}]
edges: [{source: in, target: out}]`
	s := newSite(t, server.Options{})
	only := func() string {
		t.Helper()
		going := s.runsWith("RUNNING,QUEUED")
		if len(going) != 1 {
			t.Fatalf("the runs are %+v", going)
		}
		return going[0].ExecutionID
	}
	s.applyForRuns(clock)
	first := only()
	for range 3 {
		before := len(s.log("Tick"))
		st.Eventually(t, "it ticks", func() bool { return len(s.log("Tick")) > before })
		s.stopDead()
		s.startOn(s.folder.Killed())
	}
	for i, payload := range st.Payloads(s.log("Tick")) {
		if !strings.HasPrefix(payload, fmt.Sprintf(`{"tick":%d,`, i+1)) || only() != first {
			t.Fatalf("tick %d is %s, in run %s", i+1, payload, only())
		}
	}
	s.applyForRuns(clock)
	s.awaitRun(first, "STOPPED")
	route[any](s, "POST", "/api/executions/"+only()+"/stop?mode=KILL", "")
	if s.restart(); len(s.runsWith("RUNNING")) != 0 {
		t.Error("a stopped schedule has started again")
	}
}

func TestARunThatCannotGoOnIsAbortedAndRecovered(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{Settings: map[string]string{"plugins.enabled": "FILE_WRITE"}})
	s.applyForRuns(fmt.Sprintf(`
workflowId: w
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: go}}
  - {nodeId: write, type: FILE_WRITE, config: {baseDir: %q, path: note}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges: [{source: in, target: wait}, {source: wait, target: write}, {source: write, target: out}]`, t.TempDir()))
	id := s.startRun("w", `{"content":"x"}`)
	delete(s.options.Settings, "plugins.enabled")
	s.restart()
	if run := s.awaitRun(id, "ABORTED"); !strings.Contains(run.Error, "FILE_WRITE") {
		t.Errorf("the run is %+v", run)
	}
	s.options.Settings["plugins.enabled"] = "FILE_WRITE"
	s.restart()
	next := route[httpapi.RunID](s, "POST", "/api/executions/"+id+"/recover", "").ExecutionID
	if status, _ := tryRoute[any](s, "POST", "/api/executions/"+id+"/recover", ""); status != http.StatusConflict {
		t.Errorf("a second recovery got %d", status)
	}
	st.Eventually(t, "it takes the signal", func() bool {
		status, _ := tryRoute[any](s, "POST", "/api/executions/"+next+"/nodes/wait/signal", "")
		return status == http.StatusOK
	})
	s.awaitRun(next, "SUCCESS")
}

func TestALetterOutlastsItsRun(t *testing.T) {
	t.Parallel()
	const text = `
workflowId: w
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: rate, type: BUS_LOOKUP, config: {topic: Rate/a/b/c, into: rate}}
  - {nodeId: map, type: MAPPER, config: {mapping: {n: payload.%s * payload.rate}, engine: {onError: ROUTE}}}
  - {nodeId: out, type: BUS_TERMINAL, config: {topic: Out/a/b/c}}
edges: [{source: in, target: rate}, {source: rate, target: map}, {source: map, target: out}]`
	s := newSite(t, server.Options{})
	s.publish("Rate/a/b/c", "3")
	s.applyForRuns(fmt.Sprintf(text, "missing"))
	s.awaitRun(s.startRun("w", `{"n":5}`), "SUCCESS")
	s.redriveAll() // it fails again
	s.applyForRuns(fmt.Sprintf(text, "n"))
	s.redriveAll()
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{`{"n":15}`})
}

func TestALetterOfARunThatGoesOnTakesTheMendedDefinition(t *testing.T) {
	t.Parallel()
	mapping := func(field string) string {
		return workflow("w", []string{
			"in API_TRIGGER ", "wait WAIT_FOR_SIGNAL signal: go", "map MAPPER mapping: {n: payload." + field + " * 3}, engine: {onError: ROUTE}", "out BUS_TERMINAL topic: Out/a/b/c",
		}, "in wait", "in map", "wait out", "map out")
	}
	s := newSite(t, server.Options{})
	s.applyForRuns(mapping("missing"))
	id := s.startRun("w", `{"n":5}`)
	st.Eventually(t, "it has a letter", func() bool { return s.awaitRun(id, "RUNNING").DeadLetters == 1 })
	s.applyForRuns(mapping("n"))
	s.redriveAll()
	st.Eventually(t, "the letter is out", func() bool { return len(s.log("Out")) == 1 })
	st.Equal(t, "the outputs", st.Payloads(s.log("Out")), []string{`{"n":15}`})
	s.awaitRun(id, "RUNNING")
}

func (s *site) redriveAll() {
	s.t.Helper()
	if status, answer := st.Ask(s.t, "POST", "http://"+s.Addr()+httpapi.RedrivePath+"?workflowId=w", "", nil); !strings.Contains(string(answer), `"count":1`) {
		s.t.Fatalf("the redrive got %d %s", status, answer)
	}
}

func TestABusyWorkflowPushesOutOnlyItsOwnHistory(t *testing.T) {
	t.Parallel()
	const text = "workflowId: %s\nnodes: [{nodeId: in, type: API_TRIGGER, config: {engine: {checkpoint: NONE, echoOutput: false}}}, {nodeId: out, type: CONSOLE_TERMINAL}]\nedges: [{source: in, target: out}]"
	s := newSite(t, server.Options{})
	s.applyForRuns(fmt.Sprintf(text, "quiet"))
	s.applyForRuns(fmt.Sprintf(text, "busy"))
	quiet, large := s.startRun("quiet", "{}"), `{"x":"`+strings.Repeat("x", 1_000_000)+`"}`
	var ids []string
	for range 12 {
		ids = append(ids, s.startRun("busy", large))
	}
	s.restart()
	s.awaitRun(quiet, "SUCCESS")
	s.awaitRun(ids[len(ids)-1], "SUCCESS")
	if status, _ := tryRoute[any](s, "GET", "/api/executions/"+ids[0], ""); status != http.StatusNotFound {
		t.Errorf("the oldest busy run got %d", status)
	}
}

func TestALoopThroughAChildIsCutOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	s.applyForRuns(strings.NewReplacer(
		"API_TRIGGER}\n      - {nodeId: split, type: SPLITTER, config: {itemsPath: payload.items}}",
		"BUS_TRIGGER, config: {topic: Part}}\n      - {nodeId: split, type: FILTER, config: {condition: 'true'}}",
		"AGGREGATE, config: {by: sequence}", "FILTER, config: {condition: 'false'}",
		"{workflowId: child}", "{workflowId: child, payload: {value: 1}}",
	).Replace(busyRuns))
	s.publish("Part/a/b/c", "{}")
	st.Eventually(t, "the message is a dead letter", func() bool {
		_, letters := st.Ask(t, "GET", "http://"+s.Addr()+httpapi.DeadPath, "", nil)
		return strings.Contains(string(letters), `"workflowId":"parent"`)
	})
	if count := len(s.log("Part")); count < 2 || count > 66 {
		t.Errorf("the loop made %d messages", count)
	}
}
