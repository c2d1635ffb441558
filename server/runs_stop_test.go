package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestStoppingAWorkflowsTreeLeavesNoChild(t *testing.T) {
	t.Parallel()
	slowChildren := strings.Replace(busyRuns, "delayMs: 2", "delayMs: 600000", 1)
	onBus := strings.Replace(slowChildren, "type: API_TRIGGER", "type: BUS_TRIGGER, config: {topic: In}", 1)
	for _, test := range []struct {
		file, method, path string
		cancelled          int
	}{
		{slowChildren, "POST", "/api/workflow/default/parent/stop?mode=CANCEL", 1},
		{slowChildren, "POST", "/api/workflow/default/parent/stop?mode=CANCEL&tree=true", 2},
		{slowChildren, "DELETE", "/api/sessions/default/workflows/parent?force=true", 2},
		{slowChildren, "DELETE", "/api/sessions/default?force=true", 2},
		{onBus, "DELETE", "/api/sessions/default/workflows/parent?force=true", 1},
	} {
		s := newSite(t, server.Options{})
		if s.apply(test.file); test.file == onBus {
			s.publish("In/a/b/c", `{"items":[1]}`)
		} else {
			s.startRun("parent", `{"items":[1]}`)
		}
		st.Eventually(t, "the child runs", func() bool { return len(route[[]runs.Summary](s, "GET", "/api/executions?workflowId=child", "")) == 1 })
		st.Ask(t, test.method, "http://"+s.Addr()+test.path, "", nil)
		if len(s.runsWith("CANCELLED")) != test.cancelled {
			t.Errorf("after %s the runs are %+v", test.path, s.runsWith(""))
		}
	}
}

func TestAStartDoesNotDoubleASchedule(t *testing.T) {
	t.Parallel()
	clock := workflow("clock", []string{"in SCHEDULE_TRIGGER intervalMs: 600000, autoStart: true", "out CONSOLE_TERMINAL "}, "in out")
	s := newSite(t, server.Options{})
	refused := func() {
		t.Helper()
		if status, _ := tryRoute[any](s, "POST", "/api/workflow/start", runRequest("clock", "{}")); status != http.StatusConflict {
			t.Errorf("a second start got %d", status)
		}
	}
	s.apply(clock)
	refused()
	route[any](s, "POST", "/api/workflow/default/clock/stop?mode=KILL", "")
	byHand := s.startRun("clock", "{}")
	s.restart()
	refused()
	s.awaitRun(byHand, "RUNNING")
	s.apply(clock)
	s.awaitRun(byHand, "STOPPED")
	route[any](s, "POST", "/api/executions/"+byHand+"/restart", "")
	if going := s.runsWith("RUNNING"); len(going) != 1 {
		t.Errorf("the runs are %+v", going)
	}
}

func TestAnOldApprovalDoesNotAnswerForANewMessage(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	ask := func() (open []runs.Input) {
		s.apply(workflow("w", []string{"in BUS_TRIGGER topic: In", "wait WAIT_FOR_SIGNAL signal: go", "out CONSOLE_TERMINAL "}, "in wait", "wait out"))
		s.publish("In/a/b/c", "{}")
		st.Eventually(t, "it waits", func() bool {
			open = route[[]runs.Input](s, "GET", "/api/sessions/default/inputs", "")
			return len(open) == 1
		})
		return open
	}
	answer := func(in runs.Input) int {
		status, _ := tryRoute[any](s, "POST", "/api/executions/"+in.ExecutionID+"/inputs/"+in.ID+"/answer", `{"decision":"approve"}`)
		return status
	}
	old := ask()[0]
	st.Ask(t, "DELETE", "http://"+s.Addr()+"/api/sessions/default?force=true", "", nil)
	current := ask()[0]
	s.restart()
	st.Equal(t, "the answers", []int{answer(old), answer(current)}, []int{http.StatusConflict, http.StatusOK})
}

func TestAFailedLineNeverMakesAShorterOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	order := func(timeout string) string {
		return workflow("w", []string{
			"in API_TRIGGER ", "lines SPLITTER itemsPath: payload.lines", `rate BUS_LOOKUP topic: "Rate/a/b/${payload.sku}", into: rate`,
			"price MAPPER mapping: {n: 2 * payload.rate}, engine: {onError: ROUTE}", "join AGGREGATE by: sequence" + timeout,
			"say MAPPER mapping: {count: payload.count, complete: payload.complete}", "out BUS_TERMINAL topic: Out/a/b/c",
		}, "in lines", "lines rate", "rate price", "rate price missing", "price join", "join say", "say out")
	}
	s.publish("Rate/a/b/pen", "3")
	s.apply(order(""))
	allFail, cancelled := s.startRun("w", `{"lines":[{"sku":"ink"}]}`), s.startRun("w", `{"lines":[{"sku":"pen"},{"sku":"ink"}]}`)
	s.restart()
	s.awaitRun(allFail, "RUNNING")
	route[any](s, "POST", "/api/executions/"+cancelled+"/stop?mode=CANCEL", "")
	_, answer := st.Ask(t, "POST", "http://"+s.Addr()+httpapi.RedrivePath, "", nil)
	if text := string(answer); !strings.Contains(text, `"count":1,"refused":1`) || !strings.Contains(text, "rejoined alone") {
		t.Errorf("the redrive got %s", text)
	}
	st.Equal(t, "the orders", st.Payloads(s.log("Out")), nil)

	s.apply(order(", timeoutMs: 1"))
	s.awaitRun(s.startRun("w", `{"lines":[{"sku":"pen"},{"sku":"ink"}]}`), "SUCCESS")
	st.Equal(t, "after a timeout", st.Payloads(s.log("Out")), []string{`{"count":1,"complete":false}`})
}

func TestARunTakesNoLetterAtItsTrigger(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	s.apply(copier("w", "topic: Loop", "topic: Loop/a/b/c"))
	s.publish("Loop/a/b/c", "{}")
	st.Eventually(t, "the loop is cut off", func() bool { return st.Status(t, s.Addr()).Workflows[0].DeadLetters == 1 })
	s.apply(workflow("w", []string{"in API_TRIGGER ", "out CONSOLE_TERMINAL "}, "in out"))
	if _, answer := st.Ask(t, "POST", "http://"+s.Addr()+httpapi.RedrivePath, "", nil); !strings.Contains(string(answer), "start a run with its payload") {
		t.Errorf("the redrive got %s", answer)
	}
}
