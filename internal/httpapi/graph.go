package httpapi

import (
	"net/http"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/runner"
)

// GraphPath takes its workflow in the query, since a path cannot carry an id such as "." or "a;b".
const GraphPath = "/api/bus/graph"

// WorkflowGraph is the answer of GraphPath.
type WorkflowGraph struct {
	Workflow runner.Status `json:"workflow"`
	runner.Graph
}

func (a *API) graphRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: GraphPath, Role: access.Viewer, Session: sessionInQuery, Handle: a.workflowGraph},
		{Method: http.MethodGet, Path: "/api/executions/{e}/graph", Role: access.Viewer, Session: a.sessionOfRun, Handle: a.runGraph},
	}
}

func sessionInQuery(r *http.Request) string { return r.URL.Query().Get("sessionId") }

func (a *API) workflowGraph(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "sessionId", "workflowId")
	sessionID, workflowID := q.workflow()
	if q.err != nil {
		return q.err
	}
	status, graph, err := a.Runner.Graph(sessionID, workflowID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, WorkflowGraph{status, withinReach(r, graph)})
}

func (a *API) runGraph(w http.ResponseWriter, r *http.Request) error {
	if err := a.checkOwner(r); err != nil {
		return err
	}
	graph, err := a.Runs.Graph(r.Context(), r.PathValue("e"))
	if err != nil {
		return err
	}
	return succeed(w, http.StatusOK, withinReach(r, graph))
}

// withinReach keeps errors, which may quote any message, from a key that may not see dead letters.
func withinReach(r *http.Request, g runner.Graph) runner.Graph {
	if !seesWorkflowsMessages(r) {
		for i := range g.Nodes {
			g.Nodes[i].LastError = nil
		}
	}
	return g
}
