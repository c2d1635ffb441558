package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
)

// The routes for what has gone wrong in bus workflows. All they take is in the query.
const (
	DeadPath    = "/api/bus/dead"
	RedrivePath = DeadPath + "/redrive"
	DropPath    = DeadPath + "/drop"
	SkipPath    = "/api/bus/skip"
)

func (a *API) deadRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: DeadPath, Role: access.Viewer, Session: sessionInQuery, Handle: a.listDead},
		{Method: http.MethodPost, Path: RedrivePath, Role: access.Operator, Session: sessionInQuery, Handle: a.redrive},
		{Method: http.MethodPost, Path: DropPath, Role: access.Operator, Session: sessionInQuery, Handle: a.dropDead},
		{Method: http.MethodPost, Path: SkipPath, Role: access.Operator, Session: sessionInQuery, Handle: a.skip},
	}
}

// seesWorkflowsMessages is false for a key that may read only some topics. The gate has checked a key's sessions.
func seesWorkflowsMessages(r *http.Request) bool {
	grant := access.From(r.Context())
	return grant.LimitedToSessions() || grant.ReadsAll()
}

// checkReach refuses a key that is limited to topics: a letter, a log or a result may hold what was
// read from any topic, and may lead to a message on any.
func checkReach(r *http.Request) error {
	grant := access.From(r.Context())
	if grant.LimitedToSessions() || grant.ReadsAll() && (r.Method != http.MethodPost || grant.PublishesAll()) {
		return nil
	}
	return problem.New(problem.Forbidden, "the key %s is limited to some topics, and a workflow's messages may be of any", grant.Key().Name).
		Fix("use a key without filters, or one for the workflow's session")
}

func readSelection(r *http.Request, more ...string) (runner.Selection, *query) {
	q := readQuery(r, append(more, "sessionId", "workflowId", "nodeId", "executionId", "id", "after", "through")...)
	picks := runner.Selection{
		SessionID: q.Get("sessionId"), WorkflowID: q.Get("workflowId"), NodeID: q.Get("nodeId"),
		ExecutionID: q.Get("executionId"), After: q.number("after"), Through: q.number("through"),
	}
	// An empty value is more likely a script's unset variable than a wish for every letter.
	for _, name := range []string{"sessionId", "workflowId", "nodeId", "executionId", "id"} {
		if q.Has(name) && q.Get(name) == "" {
			q.fail(name, problem.New(problem.Usage, "it is empty").Fix("give it a value, or leave it out"))
		}
	}
	if q.Has("id") {
		picks.IDs = strings.Split(q.Get("id"), ",")
	}
	return picks, q
}

func (a *API) listDead(w http.ResponseWriter, r *http.Request) error {
	picks, q := readSelection(r, "limit")
	limit := min(q.number("limit"), runner.MaxLettersListed)
	if err := cmp.Or(checkReach(r), q.err); err != nil {
		return err
	}
	page, err := a.Runner.DeadLetters(picks, int(limit))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, page)
}

func (a *API) redrive(w http.ResponseWriter, r *http.Request) error {
	return a.decide(w, r, "redrove dead letters", a.Runner.Redrive)
}

func (a *API) dropDead(w http.ResponseWriter, r *http.Request) error {
	return a.decide(w, r, "dropped dead letters", a.Runner.Drop)
}

func (a *API) decide(w http.ResponseWriter, r *http.Request, what string, do func(context.Context, runner.Selection) (runner.Decided, error)) error {
	picks, q := readSelection(r)
	if err := cmp.Or(checkReach(r), q.err); err != nil {
		return err
	}
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	done, err := do(ctx, picks)
	if done.Count > 0 {
		a.audit(r, what, "count", done.Count)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return writeJSON(w, http.StatusOK, done)
}

func (a *API) skip(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "sessionId", "workflowId", "sequenceNumber", "drop")
	request := runner.Skipping{Sequence: q.number("sequenceNumber"), Drop: q.flag("drop")}
	request.SessionID, request.WorkflowID = q.workflow()
	if err := cmp.Or(checkReach(r), q.err); err != nil {
		return err
	}
	skipped, err := a.Runner.Skip(request)
	if err != nil {
		return err
	}
	a.audit(r, "had a workflow skip what stopped it", "session", request.SessionID, "workflow", request.WorkflowID, "message", skipped.Sequence)
	return writeJSON(w, http.StatusOK, skipped)
}
