package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/message"
)

func (a *API) sessionRoutes() []Route {
	const get, session = http.MethodGet, "/api/sessions/{s}"
	return []Route{
		{Method: http.MethodPost, Path: "/api/sessions", Role: access.Admin, Handle: a.takesFile(a.applySession)},
		{Method: http.MethodPost, Path: "/api/sessions/validate", Role: access.Admin, Handle: a.takesFile(a.validate)},
		{Method: get, Path: "/api/sessions", Role: access.Viewer, Handle: a.listSessions},
		{Method: get, Path: "/api/sessions/summaries", Role: access.Viewer, Handle: a.summarizeSessions},
		{Method: get, Path: session, Role: access.Viewer, Session: sessionInPath, Handle: a.withSession(describeSession)},
		{Method: get, Path: session + "/config", Role: access.Viewer, Session: sessionInPath, Handle: a.withSession(sendSessionFile)},
		{Method: get, Path: session + "/workflows", Role: access.Viewer, Session: sessionInPath, Handle: a.withSession(a.listWorkflows)},
		{Method: get, Path: session + "/workflows/{w}", Role: access.Viewer, Session: sessionInPath, Handle: a.getWorkflow},
		{Method: http.MethodDelete, Path: session, Role: access.Admin, Session: sessionInPath, Handle: a.withSession(a.delete)},
		{Method: http.MethodDelete, Path: session + "/workflows/{w}", Role: access.Admin, Session: sessionInPath, Handle: a.withSession(a.delete)},
		{Method: get, Path: "/api/plugins", Role: access.Viewer, Handle: a.listNodeTypes},
		{Method: get, Path: "/api/plugins/{type}", Role: access.Viewer, Handle: a.getNodeType},
	}
}

func (a *API) apply(w http.ResponseWriter, r *http.Request, text []byte) error {
	q := readQuery(r, "file", "dryRun")
	file, dryRun := cmp.Or(q.Get("file"), "body"), q.flag("dryRun")
	if q.err != nil {
		return q.err
	}
	applied, err := a.Runner.Apply(file, text, dryRun)
	if err != nil {
		return err
	}
	if !dryRun {
		a.audit(r, "applied a file", "file", file, "workflows", len(applied.Workflows))
	}
	return writeJSON(w, http.StatusOK, applied)
}

func (a *API) applySession(w http.ResponseWriter, r *http.Request, text []byte) error {
	applied, err := a.Runner.Apply("body", text, false)
	if err != nil {
		return err
	}
	a.audit(r, "applied a session", "workflows", len(applied.Workflows))
	return succeed[any](w, http.StatusOK, nil)
}

type validation struct {
	Valid       bool                `json:"valid"`
	Message     string              `json:"message,omitempty"`
	OutputPorts map[string][]string `json:"outputPorts"`
	Problems    problem.List        `json:"problems,omitempty"`
	Warnings    problem.List        `json:"warnings,omitempty"`
}

func (a *API) validate(w http.ResponseWriter, _ *http.Request, text []byte) error {
	if _, err := checkJSON(text); err != nil {
		return err
	}
	verdict := validation{OutputPorts: map[string][]string{}}
	session, err := a.Runner.Check("body", text)
	if verdict.Valid = err == nil; err != nil {
		verdict.Message, verdict.Problems = err.Error(), problemsOf(err)
		return succeed(w, http.StatusOK, verdict)
	}
	defer session.Close()
	for _, workflow := range session.Workflows {
		for _, n := range workflow.Nodes {
			verdict.OutputPorts[n.ID] = append([]string{}, n.Ports()...)
		}
	}
	verdict.Warnings = session.Warnings
	return succeed(w, http.StatusOK, verdict)
}

func (a *API) listSessions(w http.ResponseWriter, r *http.Request) error {
	sessions, err := a.Runner.Sessions()
	if err != nil {
		return err
	}
	ids := make([]string, len(sessions))
	for i, s := range sessions {
		ids[i] = s.ID
	}
	return succeedPaged(w, looseQuery(r), ids, func(id string) string { return id })
}

type sessionRow struct {
	SessionID     string   `json:"sessionId"`
	Name          string   `json:"name"`
	Description   string   `json:"description"`
	Initiator     string   `json:"initiator"`
	Tags          []string `json:"tags"`
	ProjectPath   string   `json:"projectPath"`
	WorkflowCount int      `json:"workflowCount"`
	WorkflowIDs   []string `json:"workflowIds,omitzero"`
}

// headOf returns a session's file without its workflows. One that only bare workflows have joined is given one.
func headOf(s *runner.Session) expr.Value {
	if s.Text != nil {
		return expr.FromJSON(s.Text)
	}
	head := expr.Map()
	for _, field := range [][2]string{{"sessionId", s.ID}, {"name", s.ID}, {"description", "Workflows applied by themselves"}, {"initiator", "ordo"}, {"projectPath", "."}} {
		head = head.WithField(field[0], expr.String(field[1]))
	}
	return head
}

func rowOf(s *runner.Session) sessionRow {
	var head struct {
		sessionRow
		Tags map[string]string `json:"tags"`
	}
	_ = json.Unmarshal(headOf(s).AppendJSON(nil), &head) // it was checked when it was applied
	row := head.sessionRow
	row.Tags, row.WorkflowCount = append([]string{}, slices.Sorted(maps.Keys(head.Tags))...), len(s.Workflows)
	return row
}

func (a *API) summarizeSessions(w http.ResponseWriter, r *http.Request) error {
	sessions, err := a.Runner.Sessions()
	if err != nil {
		return err
	}
	rows := make([]sessionRow, len(sessions))
	for i := range sessions {
		rows[i] = rowOf(&sessions[i])
	}
	return succeedPaged(w, looseQuery(r), rows, func(row sessionRow) string { return row.SessionID })
}

func (a *API) withSession(handle func(http.ResponseWriter, *http.Request, *runner.Session) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		sessions, err := a.Runner.Sessions()
		if i := slices.IndexFunc(sessions, func(s runner.Session) bool { return s.ID == sessionInPath(r) }); i >= 0 {
			return handle(w, r, &sessions[i])
		}
		return cmp.Or(err, errNoSession(r))
	}
}

func errNoSession(r *http.Request) error {
	return problem.New(problem.NotFound, "there is no session %.300q", sessionInPath(r)).Fix("see `ordo status` for the names")
}

func describeSession(w http.ResponseWriter, _ *http.Request, s *runner.Session) error {
	row := rowOf(s)
	row.WorkflowIDs = []string{}
	for _, d := range s.Workflows {
		row.WorkflowIDs = append(row.WorkflowIDs, d.WorkflowID)
	}
	return succeed(w, http.StatusOK, row)
}

func sendSessionFile(w http.ResponseWriter, _ *http.Request, s *runner.Session) error {
	workflows := map[string]json.RawMessage{}
	for _, d := range s.Workflows {
		workflow := expr.FromJSON(d.Text)
		if description, _ := workflow.Field("description"); description.IsNull() { // a bare one may lack it
			workflow = workflow.WithField("description", expr.String(d.WorkflowID))
		}
		workflows[d.WorkflowID] = workflow.AppendJSON(nil)
	}
	text, err := message.Marshal(workflows)
	if err != nil {
		return err
	}
	return succeed(w, http.StatusOK, json.RawMessage(headOf(s).WithField("workflows", expr.FromJSON(text.Bytes())).AppendJSON(nil)))
}

type workflowRow struct {
	WorkflowID  string `json:"workflowId"`
	Description string `json:"description"`
	NodeCount   int    `json:"nodeCount"`
	EdgeCount   int    `json:"edgeCount"`
	Status      string `json:"status,omitempty"`
}

func (a *API) listWorkflows(w http.ResponseWriter, _ *http.Request, s *runner.Session) error {
	statuses := map[string]string{}
	for _, run := range slices.Backward(a.Runs.List(func(run *runs.Summary) bool { return run.SessionID == s.ID })) {
		statuses[run.WorkflowID] = run.Status
	}
	for _, status := range a.Runner.Workflows() {
		if status.SessionID == s.ID && status.State != runner.Ready {
			statuses[status.WorkflowID] = status.State
		}
	}
	rows := []workflowRow{}
	for _, d := range s.Workflows {
		var shape struct {
			Description  string
			Nodes, Edges []struct{}
		}
		if err := json.Unmarshal(d.Text, &shape); err != nil {
			return err
		}
		rows = append(rows, workflowRow{d.WorkflowID, shape.Description, len(shape.Nodes), len(shape.Edges), statuses[d.WorkflowID]})
	}
	return succeed(w, http.StatusOK, rows)
}

func (a *API) getWorkflow(w http.ResponseWriter, r *http.Request) error {
	d, err := a.Runner.Definition(sessionInPath(r), r.PathValue("w"))
	if err != nil {
		return err
	}
	return succeed(w, http.StatusOK, d.Text)
}

func (a *API) delete(w http.ResponseWriter, r *http.Request, s *runner.Session) (err error) {
	q, workflowID := looseQuery(r), r.PathValue("w")
	if workflowID != "" {
		_, err = a.Runner.Definition(s.ID, workflowID)
	}
	force := q.flag("force")
	if err = cmp.Or(err, q.err); err == nil {
		err = a.Runs.Delete(r.Context(), s.ID, workflowID, force)
	}
	if err == nil {
		a.audit(r, "deleted workflows", "session", s.ID, "workflow", workflowID)
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
