package runner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

func shapeOf(g runner.Graph) string {
	var nodes []string
	for _, n := range g.Nodes {
		nodes = append(nodes, fmt.Sprintf("%s %s %d", n.NodeID, n.Type, n.In))
	}
	return fmt.Sprint(nodes, g.Edges)
}

func TestAWorkflowThatNoLongerCompilesIsStillDrawn(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "call SERVICE"))
	s.options.Catalogue = runner.Catalogue()
	s.restart()
	status, g, err := s.Graph("default", "w")
	st.Check(t, err)
	if got := shapeOf(g); status.State != runner.Stopped || got != "[in BUS_TRIGGER 0 call SERVICE 0 out BUS_TERMINAL 0] [{in default call} {call default out}]" {
		t.Errorf("got %s and %+v", got, status)
	}
}

func TestARunKeepsItsCountsWhenRetentionTakesItsDefinition(t *testing.T) {
	const file = "{workflowId: w, nodes: [{nodeId: in, type: API_TRIGGER}, {nodeId: %s, type: CONSOLE_TERMINAL}], edges: [{source: in, target: %[1]s}]}"
	s := newSite(t, func(s *site) { s.busOptions.JournalMaxBytes, s.busOptions.JournalMaxAge = 1<<20, time.Hour })
	service, err := runs.Start(s.bus, s.Runner)
	st.Check(t, err)
	defer service.Close()
	s.apply(fmt.Sprintf(file, "old"))
	id, err := service.Start(s.ctx, runs.Request{SessionID: "default", WorkflowID: "w"})
	st.Check(t, err)
	s.apply(fmt.Sprintf(file, "new"))
	for _, edges := range []string{"[{in default old}]", "[]"} {
		g, err := service.Graph(s.ctx, id)
		st.Check(t, err)
		if got := shapeOf(g); got != "[in API_TRIGGER 0 old CONSOLE_TERMINAL 1] "+edges {
			t.Errorf("got %s, want the edges %s", got, edges)
		}
		s.fillAndTrim(1024)
	}
}

func BenchmarkGraphWithManyDeadLetters(b *testing.B) {
	const count = 10_000
	s := newSite(b)
	s.apply(chain("w", "map MAPPER mapping: {n: payload.n / 0}, engine: {onError: ROUTE}"))
	s.publish("In/a/b/c", numbers(count, `{"n":%d}`)...)
	s.await("all have failed", func(w runner.Status) bool { return w.DeadLetters == count })
	for b.Loop() {
		if _, g, err := s.Graph("default", "w"); err != nil || g.Nodes[1].DeadLetters != count {
			b.Fatal(g, err)
		}
	}
}
