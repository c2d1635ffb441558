package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestRunsAndBusWorkflowsShareAConcurrencyGroup(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	answers := make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		select {
		case <-answers:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(service.Close)
	s := newSite(t, server.Options{Settings: map[string]string{"plugins.enabled": "HTTP_REQUEST", "engine.concurrency-groups": "mail=9, db=2"}})
	for id, trigger := range map[string]string{"bus": "in BUS_TRIGGER topic: In", "w": "in API_TRIGGER "} {
		s.apply(workflow(id, []string{
			trigger, fmt.Sprintf("call HTTP_REQUEST url: %q, engine: {concurrencyGroup: db}", service.URL), "out BUS_TERMINAL topic: Out/a/b/c",
		}, "in call", "call out"))
	}
	s.publish("In/a/b/c", "{}")
	st.Eventually(t, "the bus workflow calls", func() bool { return calls.Load() == 1 })
	var ids, statuses []string
	for range 4 {
		ids = append(ids, s.startRun("w", "{}"))
		statuses = append(statuses, route[runs.Status](s, "GET", "/api/executions/"+ids[len(ids)-1], "").Tasks[1].Status)
	}
	st.Equal(t, "the nodes", statuses, []string{"RUNNING", "QUEUED", "QUEUED", "QUEUED"})
	s.restart()
	close(answers)
	for _, id := range ids {
		s.awaitRun(id, "SUCCESS")
	}
	st.Eventually(t, "every message is out", func() bool { return len(s.log("Out")) == 5 })
}

func (s *site) wantMetrics(want ...string) {
	s.t.Helper()
	_, text := st.Ask(s.t, "GET", "http://"+s.Addr()+"/metrics", "", nil)
	for _, line := range want {
		if !slices.Contains(strings.Split(string(text), "\n"), "ordo_"+line) {
			s.t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestMetricsCountRunsAndDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	s.apply(waitingWorkflow(1),
		workflow("slow", []string{"in API_TRIGGER ", "nap DELAY delayMs: 600000", "out CONSOLE_TERMINAL "}, "in nap", "nap out"),
		workflow("bad", []string{"in API_TRIGGER ", "map MAPPER mapping: {n: 1 / payload.n}, engine: {onError: ROUTE}", "out CONSOLE_TERMINAL "}, "in map", "map out"))
	s.wantMetrics(`runs_started_total 0`, `runs_ended_total{status="FAILURE"} 0`, `dead_letters 0`)
	route[any](s, "POST", "/api/scheduler/limits?maxPerWorkflow=2", "")
	first := s.startRun("w", `{"seconds":600}`)
	for _, id := range []string{"w", "w", "slow", "bad"} {
		s.startRun(id, `{"seconds":600,"n":0}`)
	}
	s.wantMetrics(`runs_started_total 5`, `runs_ended_total{status="SUCCESS"} 1`, `runs_queued 1`, `runs_running 3`, `runs_waiting 2`, `dead_letters 1`)
	st.Ask(t, "DELETE", "http://"+s.Addr()+"/api/sessions/default/workflows/bad", "", nil)
	s.restart()
	s.wantMetrics(`runs_started_total 0`, `runs_queued 1`, `runs_running 3`, `runs_waiting 2`, `dead_letters 1`)
	route[any](s, "POST", "/api/scheduler/limits?maxPerWorkflow=1", "")
	route[any](s, "POST", "/api/executions/"+first+"/nodes/wait/signal", "")
	route[any](s, "POST", "/api/workflow/default/w/stop?mode=CANCEL", "")
	s.wantMetrics(`runs_ended_total{status="SUCCESS"} 1`, `runs_ended_total{status="CANCELLED"} 2`, `runs_queued 0`, `runs_running 1`, `runs_waiting 0`)
}

func TestDeletingASessionErasesItsMapsAlone(t *testing.T) {
	t.Parallel()
	const keys = 9000 // more than one commit erases
	counter := func(session string) string {
		return `{sessionId: ` + session + `, name: n, description: d, initiator: i, projectPath: ., workflows: {w: {workflowId: w, description: d, nodes: [
{nodeId: in, type: API_TRIGGER}, {nodeId: each, type: SPLITTER, config: {itemsPath: payload.keys}},
{nodeId: count, type: KV_STORE, config: {op: incr}}, {nodeId: again, type: FILTER, config: {condition: payload.value > 1}},
{nodeId: out, type: BUS_TERMINAL, config: {topic: Again/` + session + `/b/c}}],
edges: [{source: in, target: each}, {source: each, target: count}, {source: count, target: again}, {source: again, target: out}]}}}`
	}
	s := newSite(t, server.Options{})
	count := func(session string, keys int) {
		s.apply(counter(session))
		items := make([]string, keys)
		for i := range items {
			items[i] = fmt.Sprintf(`{"key":%d}`, i)
		}
		body := fmt.Sprintf(`{"sessionId":%q,"workflowId":"w","payload":{"keys":[%s]}}`, session, strings.Join(items, ","))
		s.awaitRun(route[runs.Summary](s, "POST", "/api/workflow/start", body).ExecutionID, "SUCCESS")
	}
	remove := func(path string) {
		t.Helper()
		if status, answer := st.Ask(t, "DELETE", "http://"+s.Addr()+"/api/sessions/"+path, "", nil); status != http.StatusNoContent {
			t.Fatalf("deleting %s got %d %s", path, status, answer)
		}
	}
	count("kept", 1)
	for _, restart := range []bool{false, true, false} {
		count("gone", keys)
		if remove("gone"); restart {
			s.restart()
		}
	}
	remove("kept/workflows/w")
	count("kept", 1)
	if again := s.log("Again"); len(again) != 1 || again[0].Topic().Source != "kept" {
		t.Errorf("%d keys were there already", len(again))
	}
	remove("kept")

	// A session of bare workflows has no file to keep it listed.
	s.apply(workflow("w", []string{"in API_TRIGGER ", "count KV_STORE op: incr, key: k", "out CONSOLE_TERMINAL "}, "in count", "count out"))
	s.awaitRun(s.startRun("w", "{}"), "SUCCESS")
	remove("default/workflows/w")
	remove("default")
	st.Equal(t, "the sessions", route[[]string](s, "GET", "/api/sessions", ""), nil)
	s.wantMetrics("workflow_state_bytes 0")
}
