package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// countsOf writes each node as id:in>out, and then those of its other counts that are not 0.
func countsOf(g runner.Graph) string {
	var all []string
	for _, n := range g.Nodes {
		text := fmt.Sprintf("%s:%d>%d", n.NodeID, n.In, n.Out)
		for i, count := range []int{int(n.Failed), n.Waiting, n.DeadLetters} {
			if count != 0 {
				text += fmt.Sprintf(",%s=%d", []string{"failed", "waiting", "dead"}[i], count)
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

// graphReaches waits until a workflow's state and then its counts are as given.
func (u user) graphReaches(query, want string) (g httpapi.WorkflowGraph) {
	u.t.Helper()
	defer func() {
		if u.t.Failed() {
			u.t.Log("it was", g.Workflow.State, countsOf(g.Graph))
		}
	}()
	st.Eventually(u.t, "the graph is "+want, func() bool {
		g = decode[httpapi.WorkflowGraph](u.t, u.want(200, "", "GET", httpapi.GraphPath+"?"+query, "").body)
		return g.Workflow.State+" "+countsOf(g.Graph) == want
	})
	return g
}

func (u user) runGraphIs(id, want string) runner.Graph {
	u.t.Helper()
	g := data[runner.Graph](u, 200, "GET", "/api/executions/"+id+"/graph", "")
	if got := countsOf(g); got != want {
		u.t.Fatalf("got %s, want %s", got, want)
	}
	return g
}

func (u user) publishAll(payloads ...string) (last uint64) {
	u.t.Helper()
	for i, payload := range payloads {
		payloads[i] = `{"topic":"In/a/b/c","payload":` + payload + `}`
	}
	return u.publish("[" + strings.Join(payloads, ",") + "]")
}

const reading, writing, ownGraph = `in BUS_TRIGGER {"topic":"In"}`, `out BUS_TERMINAL {"topic":"Out/a/b/c"}`, "sessionId=default&workflowId=w"

func TestABusWorkflowsGraphHasItsCountsAndErrors(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	admin.want(200, "CREATED", "POST", httpapi.ApplyPath, failingWorkflow)
	last := admin.publishAll("1", "0", "2", "0")
	g := admin.graphReaches(ownGraph, "RUNNING in:4>4 map:4>4,failed=2,dead=2 out:2>0")
	mapper := g.Nodes[1]
	if got := fmt.Sprint(mapper.Category, mapper.Ports, g.Edges); got != "PROCESSOR[default error] [{in default map} {map default out}]" ||
		!strings.Contains(string(mapper.Config), "1 / payload") || mapper.LastError.SequenceNumber != last || !strings.Contains(mapper.LastError.Message, "zero") {
		t.Errorf("got %s, %s and %+v", got, mapper.Config, mapper.LastError)
	}
	admin.want(200, "", "POST", httpapi.DropPath, "")
	admin.graphReaches(ownGraph, "RUNNING in:4>4 map:4>4,failed=2 out:2>0")

	path := httpapi.GraphPath + "?" + ownGraph
	admin.withKey(`{"name":"own","role":"VIEWER","sessions":["default"]}`).want(200, "lastError", "GET", path, "")
	admin.withKey(`{"name":"other","role":"VIEWER","sessions":["desk"]}`).want(403, "", "GET", path, "")
	if body := admin.withKey(`{"name":"topics","role":"VIEWER","subscribe":["Out"]}`).want(200, `"failed":2`, "GET", path, "").body; strings.Contains(body, "lastError") {
		t.Errorf("a key that is limited to topics sees %s", body)
	}
	admin.want(404, "no workflow", "GET", path+"x", "")
	admin.want(400, "names no workflow", "GET", httpapi.GraphPath, "")

	admin.want(200, "UPDATED", "POST", httpapi.ApplyPath, strings.Replace(failingWorkflow, "1 / payload", "2 / payload", 1))
	if next := admin.graphReaches(ownGraph, "RUNNING in:0>0 map:0>0 out:0>0"); !next.Since.After(g.Since) || next.Workflow.Version != 2 {
		t.Errorf("version %d counts since %s, and the first since %s", next.Workflow.Version, next.Since, g.Since)
	}
}

func TestWorkThatIsDoneAgainAfterAFailureCountsOnce(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.want(200, "", "POST", httpapi.ApplyPath, chain("w", reading, `some FILTER {"condition":"payload < 9"}`, `map MAPPER {"mapping":{"n":"1 / payload"}}`, writing))
	u.publishAll("9") // which makes no commit
	u.graphReaches(ownGraph, "RUNNING in:1>1 some:1>0 map:0>0 out:0>0")
	last := u.publishAll("1", "2", "0", "3")
	g := u.graphReaches(ownGraph, "STOPPED in:3>3 some:3>2 map:2>2 out:2>0")
	if e := g.Nodes[2].LastError; e == nil || e.SequenceNumber != last-1 || g.Workflow.StoppedAt != last-1 || g.Workflow.Lag == 0 {
		t.Errorf("got %+v and %+v", e, g.Workflow)
	}
	u.want(200, "", "POST", httpapi.SkipPath+"?"+ownGraph, "")
	u.graphReaches(ownGraph, "RUNNING in:5>5 some:5>4 map:4>4,failed=1,dead=1 out:3>0")
}

func TestRunsAreCountedAloneAndTogether(t *testing.T) {
	t.Parallel()
	const graph, splitting = "sessionId=s&workflowId=w", `each SPLITTER {"itemsPath":"payload.all"}`
	u := start(t, server.Options{})
	u.applySession(chain("w", trigger, splitting, `map MAPPER {"mapping":{"n":"6 / payload"},"engine":{"onError":"ROUTE"}}`, asking, console))
	first, second := u.run("w", `{"all":[1,0,2]}`), u.run("w", `{"all":[3]}`)
	u.graphReaches(graph, "READY in:0>2 each:2>4 map:4>4,failed=1,dead=1 wait:3>0,waiting=3 out:0>0")
	u.runGraphIs(first, "in:0>1 each:1>3 map:3>3,failed=1,dead=1 wait:2>0,waiting=2 out:0>0")
	u.want(200, `"nodeId":"map"`, "GET", httpapi.DeadPath+"?executionId="+first, "")
	u.want(200, `"letters":[]`, "GET", httpapi.DeadPath+"?executionId="+second, "")

	u.steer(second, "nodes/wait/signal")
	u.reaches(second, "SUCCESS")
	u.steer(first, "stop?mode=KILL")
	u.graphReaches(graph, "READY in:0>2 each:2>4 map:4>4,failed=1,dead=1 wait:3>1 out:1>0")
	u.want(200, `"payload":{"n":2}`, "GET", "/api/executions/"+second+"/results", "")
	u.want(200, `as a dead letter`, "GET", "/api/executions/"+first+"/log", "")

	u.want(200, "", "POST", httpapi.DropPath, "")
	u.applySession(chain("w", trigger, console))
	u.graphReaches(graph, "READY in:0>0 out:0>0")
	u.runGraphIs(second, "in:0>1 each:1>1 map:1>1 wait:1>1 out:1>0")
	if old := u.runGraphIs(first, "in:0>1 each:1>3 map:3>3,failed=1 wait:2>0 out:0>0"); len(old.Edges) != 4 || !strings.Contains(old.Nodes[2].LastError.Message, "zero") {
		t.Errorf("got %+v", old)
	}
	u.want(404, "no run", "GET", "/api/executions/none/graph", "")

	page := u.want(200, second, "GET", "/api/executions?limit=1", "")
	u.want(200, first, "GET", "/api/executions?limit=1&cursor="+page.header.Get("X-Next-Cursor"), "")
}

func TestAfterARestartOnlyWhatWaitsIsLeftInTheTotals(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir(), Sync: server.SyncInterval}
	before := st.Start(t, options)
	u := user{t: t, address: before.Addr()}
	u.want(200, "", "POST", httpapi.ApplyPath, chain("w", reading, asking, writing))
	u.applySession(chain("w", trigger, asking, console))
	u.publishAll("1")
	id := u.run("w", "{}")
	u.graphReaches(ownGraph, "RUNNING in:1>1 wait:1>0,waiting=1 out:0>0")
	st.Check(t, before.Close())

	u = start(t, options)
	u.graphReaches(ownGraph, "RUNNING in:0>0 wait:0>0,waiting=1 out:0>0")
	u.graphReaches("sessionId=s&workflowId=w", "READY in:0>0 wait:0>0,waiting=1 out:0>0")
	u.runGraphIs(id, "in:0>1 wait:1>0,waiting=1 out:0>0")

	u.want(200, `"executionId":"`+id, "GET", "/api/inputs?sessionId=s", "")
	open := data[[]runs.Input](u, 200, "GET", "/api/inputs", "")
	if len(open) != 2 || open[0].SessionID == open[1].SessionID {
		t.Fatalf("got %+v", open)
	}
	for _, in := range open {
		u.want(200, "", "POST", "/api/executions/"+in.ExecutionID+"/inputs/"+in.ID+"/answer", `{"decision":"approve"}`)
	}
	u.graphReaches(ownGraph, "RUNNING in:0>0 wait:0>1 out:1>0")
	u.graphReaches("sessionId=s&workflowId=w", "READY in:0>0 wait:0>1 out:1>0")
}

func TestAnApprovalShowsNoMessageToAKeyThatIsLimitedToTopics(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	admin.want(200, "", "POST", httpapi.ApplyPath, chain("w", reading, asking, writing))
	admin.publishAll(`"salary"`)
	st.Eventually(t, "it waits", func() bool { return strings.Contains(admin.do("GET", "/api/inputs", "").body, "salary") })
	admin.withKey(`{"name":"own","role":"VIEWER","sessions":["default"]}`).want(200, "salary", "GET", "/api/inputs?sessionId=default", "")

	limited := admin.withKey(`{"name":"topics","role":"OPERATOR","subscribe":["Out"]}`)
	in := data[[]runs.Input](limited, 200, "GET", "/api/inputs", "")[0]
	for _, a := range []answer{
		limited.want(200, in.ID, "GET", "/api/inputs", ""),
		limited.want(200, in.ID, "GET", "/api/sessions/default/inputs", ""),
		limited.want(200, in.ID, "POST", "/api/executions/"+in.ExecutionID+"/inputs/"+in.ID+"/answer", `{"decision":"approve"}`),
	} {
		if strings.Contains(a.body, "salary") {
			t.Errorf("it sees %s", a.body)
		}
	}
}

func TestARunShowsNoMessageToAKeyThatIsLimitedToTopics(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	admin.want(200, "", "POST", httpapi.ApplyPath, chain("w", "in API_TRIGGER", asking, `count KV_STORE {"op":"incr","key":"k"}`, "out CONSOLE_TERMINAL"))
	run := data[httpapi.RunID](admin, 202, "POST", httpapi.StartPath, `{"sessionId":"default","workflowId":"w","payload":{"value":"salary"}}`).ExecutionID
	path, inSession := "/api/executions/"+run, "/api/sessions/default/executions/"+run
	limited := admin.withKey(`{"name":"topics","role":"OPERATOR","subscribe":["Out"]}`)
	answers := []answer{limited.want(200, run, "GET", "/api/inputs", "")}
	admin.want(200, "salary", "GET", "/api/inputs", "")
	admin.want(200, "", "POST", path+"/nodes/wait/signal", "")
	admin.want(200, "salary", "GET", path+"/status/stream", "") // the failure quotes it

	for _, a := range append(answers, limited.want(200, "FAILURE", "GET", path, ""), limited.want(200, "FAILURE", "GET", path+"/status/stream", "")) {
		if strings.Contains(a.body, "salary") {
			t.Errorf("it sees %s", a.body)
		}
	}
	own := admin.withKey(`{"name":"own","role":"VIEWER","sessions":["default"]}`)
	for _, refused := range []string{path + "/log", path + "/results", inSession + "/results", inSession + "/logs", inSession + "/logs/entries"} {
		limited.want(403, "limited to some topics", "GET", refused, "")
		own.want(200, "", "GET", refused, "")
	}
}
