package httpapi_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// chain returns a workflow of nodes in a row, each written as its id, type and config.
func chain(id string, nodes ...string) string {
	var written, edges []string
	last := ""
	for _, n := range nodes {
		parts := append(strings.SplitN(n, " ", 3), "{}")
		written = append(written, fmt.Sprintf(`{"nodeId":%q,"type":%q,"config":%s}`, parts[0], parts[1], parts[2]))
		if last != "" {
			edges = append(edges, fmt.Sprintf(`{"source":%q,"target":%q}`, last, parts[0]))
		}
		last = parts[0]
	}
	return fmt.Sprintf(`{"workflowId":%q,"description":"d","nodes":[%s],"edges":[%s]}`, id, strings.Join(written, ","), strings.Join(edges, ","))
}

const (
	trigger, console = "in API_TRIGGER", "out CONSOLE_TERMINAL"
	doubling, asking = `twice MAPPER {"mapping":{"n":"payload.n * 2"}}`, `wait WAIT_FOR_SIGNAL {"signal":"boss"}`
)

func (u user) applySession(workflows ...string) {
	u.t.Helper()
	for i, w := range workflows {
		workflows[i] = fmt.Sprintf("%q:%s", decode[struct{ WorkflowID string }](u.t, w).WorkflowID, w)
	}
	u.want(200, "", "POST", "/api/sessions",
		`{"sessionId":"s","name":"n","description":"d","initiator":"i","projectPath":"/p","tags":{"k":"v"},"workflows":{`+strings.Join(workflows, ",")+`}}`)
}

func data[T any](u user, status int, method, path, body string, headers ...string) T {
	u.t.Helper()
	return decode[httpapi.Success[T]](u.t, u.want(status, "", method, path, body, headers...).body).Data
}

func startBody(workflow, payload string) string {
	return fmt.Sprintf(`{"sessionId":"s","workflowId":%q,"payload":%s}`, workflow, payload)
}

func (u user) run(workflow, payload string, headers ...string) string {
	u.t.Helper()
	return data[httpapi.RunID](u, 202, "POST", httpapi.StartPath, startBody(workflow, payload), headers...).ExecutionID
}

func (u user) steer(id, action string) string {
	u.t.Helper()
	return data[httpapi.RunID](u, 200, "POST", "/api/executions/"+id+"/"+action, "").ExecutionID
}

// reaches waits until a run's status and then its nodes' are as given.
func (u user) reaches(id, statuses string) (run runs.Status) {
	u.t.Helper()
	var got string
	defer func() {
		if u.t.Failed() {
			u.t.Log("it was", got, run.Error)
		}
	}()
	st.Eventually(u.t, "the run is "+statuses, func() bool {
		run = data[runs.Status](u, 200, "GET", "/api/executions/"+id, "")
		got = run.Status
		for _, task := range run.Tasks {
			got += " " + task.Status
		}
		return strings.HasPrefix(got, statuses)
	})
	return run
}

func (u user) resultsHave(id, text string) {
	u.t.Helper()
	u.want(200, text, "GET", "/api/sessions/s/executions/"+id+"/results", "")
}

func TestSessionsAndNodeTypes(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.applySession(chain("a", trigger, doubling, console), chain("b", trigger, asking, console))
	u.want(200, "", "POST", "/api/sessions", strings.Replace(chain("bare", trigger, console), `"description":"d",`, "", 1))
	if page := u.want(200, `"data":["default"]`, "GET", "/api/sessions?limit=1", ""); page.header.Get("X-Next-Cursor") != "default" {
		t.Errorf("the first page has the headers %v", page.header)
	}
	u.want(200, `"data":["s"]`, "GET", "/api/sessions?cursor=default", "")
	u.want(200, `"tags":["k"],"projectPath":"/p","workflowCount":2`, "GET", "/api/sessions/summaries", "")
	u.want(200, `"workflowIds":["a","b"]`, "GET", "/api/sessions/s", "")
	u.want(200, `"nodeCount":3,"edgeCount":2`, "GET", "/api/sessions/s/workflows", "")
	for _, session := range []string{"s", "default"} {
		_, file, _ := strings.Cut(u.want(200, "", "GET", "/api/sessions/"+session+"/config", "").body, `"data":`)
		u.want(200, "", "POST", "/api/sessions", strings.TrimSuffix(file, "}\n"))
	}
	u.want(400, `"errors":[{"field":"body:1:`, "POST", "/api/sessions", chain("a", trigger))
	u.want(200, `"valid":false`, "POST", "/api/sessions/validate", chain("a", trigger))
	u.want(200, `"twice":["default"]`, "POST", "/api/sessions/validate", chain("a", trigger, doubling, console))
	u.want(200, `"restricted":true,"enabled":false`, "GET", "/api/plugins", "")
	for _, p := range data[[]struct{ Type string }](u, 200, "GET", "/api/plugins", "") {
		u.want(200, "configSchema", "GET", "/api/plugins/"+p.Type, "")
	}
	u.want(200, `["default","invalid"]`, "GET", "/api/plugins/VALIDATE", "")

	id := u.run("b", "{}")
	u.want(409, "", "DELETE", "/api/sessions/s", "")
	u.want(204, "", "DELETE", "/api/sessions/s/workflows/a", "")
	u.want(204, "", "DELETE", "/api/sessions/s?force=true", "")
	u.want(404, "", "GET", "/api/sessions/s", "")
	u.want(200, `"status":"CANCELLED"`, "GET", "/api/workflow/s/history?text="+id[:8], "")
}

func TestAStartAndWhatItLeaves(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.applySession(chain("a", trigger, doubling, console))
	id := u.run("a", `{"n":21}`, "Idempotency-Key", "k")
	if again := u.run("a", `{"n":1}`, "Idempotency-Key", "k"); again != id {
		t.Errorf("a repeat got run %s, and the first %s", again, id)
	}
	u.reaches(id, "SUCCESS SUCCESS SUCCESS SUCCESS")
	at := "/api/sessions/s/executions/" + id
	u.resultsHave(id, `"kind":"RESULT","nodeId":"out","sequence":0,"payload":{"n":42}`)
	u.want(200, `"events":[{"kind":"EXECUTION_END"`, "GET", at+"/results?afterCursor=1", "")
	u.want(200, "id: 1\ndata: {\"kind\":\"NODE_END\"", "GET", at+"/results", "", "Accept", "text/event-stream")
	u.want(200, "[INFO] [twice/MAPPER] STDOUT: {n=42}", "GET", at+"/logs", "")
	if rest := u.want(200, `"pluginId":"twice"`, "GET", at+"/logs/entries", "", "Last-Event-ID", "0").body; strings.Contains(rest, "id: 0") {
		t.Errorf("a resumed stream repeats itself: %s", rest)
	}
	u.want(404, "", "GET", "/api/sessions/other/executions/"+id+"/results", "")
	u.want(409, "", "POST", "/api/executions/"+id+"/stop", "")
	u.want(409, "", "POST", "/api/executions/"+id+"/recover", "")
	u.want(404, "", "POST", httpapi.StartPath, startBody("b", "{}"))
	u.want(400, "unknown", "POST", httpapi.StartPath, `{"sessionId":"s","workflowId":"a","paylod":{}}`)
	u.want(413, "", "POST", httpapi.StartPath, startBody("a", `{"x":"`+strings.Repeat("x", 1<<20)+`"}`))
}

func TestPriorityNeedsAdminAndOrdersTheQueue(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	operator := u.withKey(`{"name":"o","role":"OPERATOR"}`)
	u.applySession(chain("b", trigger, asking, console))
	for _, payload := range []string{`{"yukta.priority":1}`, `{"ordo\u002epriority":1}`, `{},"options":{"priority":1}`, `{},"options":{"version":1}`} {
		operator.want(403, "", "POST", httpapi.StartPath, startBody("b", payload))
	}
	u.want(200, `"running":0`, "POST", "/api/scheduler/limits?maxConcurrent=1", "")
	first, plain, moved := operator.run("b", "{}"), u.run("b", "{}"), u.run("b", "{}")
	low, high := u.run("b", `{},"options":{"priority":2}`), u.run("b", `{"a":1,"yukta.priority":5}`)
	operator.steer(moved, "priority?priority=3")
	u.want(400, "", "POST", "/api/executions/"+first+"/priority?priority=1", "")
	for range runs.QueueCapacity - 4 {
		u.run("b", "{}")
	}
	u.want(429, "", "POST", httpapi.StartPath, startBody("b", "{}"))
	for _, id := range []string{first, high, moved, low, plain} {
		u.reaches(id, "RUNNING SUCCESS RUNNING")
		u.want(200, `"running":1`, "GET", "/api/scheduler/limits", "")
		u.steer(id, "nodes/wait/signal?name=boss")
	}
	u.resultsHave(high, `"payload":{"a":1}`)
	u.want(200, "", "POST", "/api/workflow/s/b/stop?mode=KILL", "")
	u.want(200, `"running":0,"queued":0`, "GET", "/api/scheduler/limits", "")
}

func TestApprovalsAndPauses(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.applySession(chain("b", trigger, asking, `note MAPPER {"mapping":{"said":"metadata['signal.data']"}}`, console),
		chain("bus", `in BUS_TRIGGER {"topic":"In"}`, asking, `sub SUB_WORKFLOW {"workflowId":"child"}`, `out BUS_TERMINAL {"topic":"Out/a/b/c"}`),
		chain("child", trigger, doubling, console))
	_, notices := u.open("GET", "/api/events/stream?type=EXECUTION_ENDED", "")
	id := u.run("b", `{"n":1}`)
	_, statuses := u.open("GET", "/api/executions/"+id+"/status/stream?includeHistory=false", "")
	u.want(200, `"name":"boss"`, "GET", "/api/sessions/s/approvals", "")
	in := data[[]runs.Input](u, 200, "GET", "/api/sessions/s/inputs", "")[0]
	answer := "/api/executions/" + id + "/inputs/" + in.ID + "/answer"
	u.want(409, "", "POST", "/api/executions/"+id+"/nodes/wait/signal?name=other", "")
	u.want(409, "", "POST", answer, `{"decision":"approve","expectedVersion":7}`)
	u.want(422, "", "POST", answer, `{}`)
	u.steer(id, "pause")
	u.steer(id, "nodes/note/pause")
	u.want(200, `"state":"ANSWERED"`, "POST", answer, `{"decision":"approve","text":"fine","expectedVersion":1}`)
	u.want(409, "", "POST", answer, `{"decision":"approve"}`)
	u.reaches(id, "RUNNING SUCCESS RUNNING PENDING")
	u.steer(id, "resume")
	u.reaches(id, "RUNNING SUCCESS SUCCESS RUNNING PENDING")
	u.steer(id, "nodes/note/resume")
	var last string
	for lines := bufio.NewScanner(statuses); lines.Scan(); {
		if lines.Text() != "" {
			last = lines.Text()
		}
	}
	if !strings.Contains(last, `"status":"SUCCESS","startTime"`) || !strings.Contains(last, `"controlState":"RESUMED"`) {
		t.Errorf("the stream ends with %s", last)
	}
	if notice, _ := bufio.NewReader(notices).ReadString('}'); !strings.Contains(notice, id) {
		t.Errorf("the first notice is %s", notice)
	}
	u.resultsHave(id, `{"said":"fine"}`)
	u.want(200, in.ID, "GET", "/api/sessions/s/inputs?state=ANSWERED", "")

	st.Publish(t, u.client("app"), st.JSON("In/a/b/c", `{"n":4}`))
	var open []runs.Input
	st.Eventually(t, "the bus workflow asks", func() bool {
		open = data[[]runs.Input](u, 200, "GET", "/api/sessions/s/inputs", "")
		return len(open) == 1
	})
	u.steer(open[0].ExecutionID, "nodes/wait/signal")
	st.Eventually(t, "the child's result is published", func() bool {
		return strings.Contains(u.do("GET", "/api/bus/snapshot?filter=Out", "").body, `"results":[{"n":8}]`)
	})
}

func TestRestartFromANodeUsesWhatEarlierOnesGave(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	count := `count KV_STORE {"op":"incr","key":"k"}`
	u.applySession(chain("a", trigger, count, doubling, console))
	id := u.run("a", `{}`)
	u.reaches(id, "FAILURE SUCCESS SUCCESS FAILURE UPSTREAM_FAILED")
	u.want(400, "had not finished", "POST", "/api/executions/"+id+"/restart/out", "")
	u.want(400, "is SUCCESS", "POST", "/api/executions/"+id+"/nodes/count/retry", "")
	u.applySession(chain("a", trigger, count, `twice MAPPER {"mapping":{"n":"payload.value * 2"}}`, console))
	retried := u.steer(id, "nodes/twice/retry")
	if run := u.reaches(retried, "SUCCESS SUCCESS SUCCESS SUCCESS SUCCESS"); run.RestartOf != id || run.DefinitionVersion != 2 {
		t.Errorf("the retry is %+v", run)
	}
	u.resultsHave(retried, `{"n":2}`)
	u.resultsHave(u.steer(retried, "restart/twice"), `{"n":2}`)
	u.resultsHave(u.steer(id, "restart"), `{"n":4}`)
}

func TestStoppingSchedulesAndChildren(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.applySession(chain("clock", `in SCHEDULE_TRIGGER {"intervalMs":5}`, console), chain("b", trigger, asking, console),
		chain("parent", trigger, `sub SUB_WORKFLOW {"workflowId":"b"}`, console))
	clock := u.run("clock", "{}")
	u.reaches(clock, "RUNNING RUNNING RUNNING")
	u.reaches(u.steer(clock, "stop"), "STOPPED SUCCESS SUCCESS")

	parent := u.run("parent", "{}")
	var open []runs.Input
	st.Eventually(t, "the child asks", func() bool {
		open = data[[]runs.Input](u, 200, "GET", "/api/sessions/s/inputs", "")
		return len(open) == 1
	})
	u.reaches(u.steer(parent, "stop?mode=CANCEL&tree=true"), "CANCELLED")
	if child := u.reaches(open[0].ExecutionID, "CANCELLED"); child.ParentExecutionID != parent || child.RootExecutionID != parent {
		t.Errorf("the child is %+v", child)
	}
}
