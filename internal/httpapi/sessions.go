package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/ordo-bus/ordo/internal/access"
	files "github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
)

func (a *API) sessionRoutes() []Route {
	const get, session = http.MethodGet, "/api/sessions/{s}"
	return []Route{
		{Method: http.MethodPost, Path: "/api/sessions", Role: access.Admin, Handle: a.applySession},
		{Method: http.MethodPost, Path: "/api/sessions/validate", Role: access.Admin, Handle: a.validate},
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

func (a *API) applySession(w http.ResponseWriter, r *http.Request) error {
	text, err := a.readBody(w, r)
	if err != nil {
		return err
	}
	applied, err := a.Runner.Apply("body", text, false)
	if err != nil {
		return err
	}
	a.audit(r, "applied a session", "workflows", len(applied.Workflows))
	return succeed[any](w, http.StatusOK, nil)
}

func (a *API) validate(w http.ResponseWriter, r *http.Request) error {
	text, err := a.readBody(w, r)
	if err == nil {
		_, err = checkJSON(text)
	}
	if err != nil {
		return err
	}
	verdict := struct {
		Valid       bool                `json:"valid"`
		Message     string              `json:"message,omitempty"`
		OutputPorts map[string][]string `json:"outputPorts"`
		Problems    problem.List        `json:"problems,omitempty"`
		Warnings    problem.List        `json:"warnings,omitempty"`
	}{OutputPorts: map[string][]string{}}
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

func (a *API) withSession(handle func(http.ResponseWriter, *http.Request, *runner.Session) error) func(http.ResponseWriter, *http.Request) error {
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
	workflows := expr.Map()
	for _, d := range s.Workflows {
		workflow := expr.FromJSON(d.Text)
		if description, _ := workflow.Field("description"); description.IsNull() { // a bare one may lack it
			workflow = workflow.WithField("description", expr.String(d.WorkflowID))
		}
		workflows = workflows.WithField(d.WorkflowID, workflow)
	}
	return succeed(w, http.StatusOK, json.RawMessage(headOf(s).WithField("workflows", workflows).AppendJSON(nil)))
}

func (a *API) listWorkflows(w http.ResponseWriter, _ *http.Request, s *runner.Session) error {
	type row struct {
		WorkflowID  string `json:"workflowId"`
		Description string `json:"description"`
		NodeCount   int    `json:"nodeCount"`
		EdgeCount   int    `json:"edgeCount"`
		Status      string `json:"status,omitempty"`
	}
	statuses := map[string]string{}
	for _, run := range slices.Backward(a.Runs.List(func(run *runs.Summary) bool { return run.SessionID == s.ID })) {
		statuses[run.WorkflowID] = run.Status
	}
	for _, status := range a.Runner.Workflows() {
		if status.SessionID == s.ID && status.State != runner.Ready {
			statuses[status.WorkflowID] = status.State
		}
	}
	rows := []row{}
	for _, d := range s.Workflows {
		var shape struct {
			Description  string
			Nodes, Edges []struct{}
		}
		if err := json.Unmarshal(d.Text, &shape); err != nil {
			return err
		}
		rows = append(rows, row{d.WorkflowID, shape.Description, len(shape.Nodes), len(shape.Edges), statuses[d.WorkflowID]})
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

func (a *API) listNodeTypes(w http.ResponseWriter, _ *http.Request) error {
	type row struct {
		Type       string        `json:"type"`
		Category   node.Category `json:"category"`
		Tier       string        `json:"tier"`
		Restricted bool          `json:"restricted"`
		Enabled    bool          `json:"enabled"`
	}
	var rows []row
	catalogue := a.Runner.Options().Catalogue
	for _, t := range catalogue.Types() {
		enabled := catalogue.Resolve(&files.Value{Kind: files.String, Text: t.Name}, new(files.Report)) != nil
		rows = append(rows, row{t.Name, t.Category, "CORE", t.Restricted, enabled})
	}
	return succeed(w, http.StatusOK, rows)
}

func (a *API) getNodeType(w http.ResponseWriter, r *http.Request) error {
	catalogue := a.Runner.Options().Catalogue
	t := catalogue.Lookup(r.PathValue("type"))
	if t == nil {
		return problem.New(problem.NotFound, "%.80q is not a node type", r.PathValue("type")).Fix("/api/plugins lists them")
	}
	type option struct {
		Name         string   `json:"name"`
		Type         string   `json:"type"`
		Required     bool     `json:"required"`
		DefaultValue any      `json:"defaultValue"`
		Options      []string `json:"options"`
		Description  string   `json:"description"`
	}
	options, usage := []option{}, "{}"
	for _, o := range t.Options() {
		options = append(options, option{o.Name, o.Type, o.IsRequired, o.DefaultValue, append([]string{}, o.Choices...), o.Help})
	}
	if len(t.Examples) > 0 {
		usage = t.Examples[0].Config
	}
	return succeed(w, http.StatusOK, map[string]any{
		"type": t.Name, "category": t.Category, "description": t.Summary, "usagePattern": usage, "outputPorts": usualPorts(t, usage, catalogue), "configSchema": options,
	})
}

// usualPorts are those of a type's first example, since ports depend on options.
func usualPorts(t *node.Type, config string, catalogue *node.Catalogue) []string {
	if t.Category == node.Terminal {
		return []string{}
	}
	var report files.Report
	if root := files.Parse(t.Name, []byte(config), &report); root != nil {
		plan, _, ok := t.Build(node.Setup{NodeID: t.Name, Config: root, Catalogue: catalogue, Report: &report})
		if plan.Close != nil {
			_ = plan.Close() // it has done no work
		}
		if ok {
			return plan.Ports
		}
	}
	return []string{node.DefaultPort}
}
