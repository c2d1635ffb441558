package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/message"
)

// StartPath takes a [Start].
const StartPath = "/api/workflow/start"

// Start is the body of a request for a run.
type Start struct {
	SessionID  string          `json:"sessionId"`
	WorkflowID string          `json:"workflowId"`
	Payload    json.RawMessage `json:"payload,omitempty"`
	Initiator  string          `json:"initiator,omitempty"`
	Options    struct {
		Priority *float64 `json:"priority,omitempty"`
		Version  *int     `json:"version,omitempty"`
	} `json:"options,omitzero"`
}

// RunID names the run that a request has started or steered.
type RunID struct {
	ExecutionID string `json:"executionId"`
}

// RunIDs names the runs that a request has stopped.
type RunIDs struct {
	ExecutionIDs []string `json:"executionIds"`
}

func (a *API) runRoutes() []Route {
	const get, post, run = http.MethodGet, http.MethodPost, "/api/executions/{e}"
	steer := func(path string, do func(r *http.Request, q *query, id string) (string, error)) Route {
		return Route{Method: post, Path: run + path, Role: access.Operator, Session: a.sessionOfRun, Handle: func(w http.ResponseWriter, r *http.Request) error {
			id, err := do(r, looseQuery(r), r.PathValue("e"))
			if err != nil {
				return err
			}
			a.audit(r, "steered a run", "action", path, "execution", r.PathValue("e"))
			return succeed(w, http.StatusOK, RunID{id})
		}}
	}
	pause := func(pause bool) func(*http.Request, *query, string) (string, error) {
		return func(r *http.Request, _ *query, id string) (string, error) {
			return id, a.Runs.Pause(r.Context(), id, r.PathValue("n"), pause)
		}
	}
	restart := func(retry bool) func(*http.Request, *query, string) (string, error) {
		return func(r *http.Request, _ *query, id string) (string, error) {
			return a.Runs.Restart(r.Context(), id, r.PathValue("n"), retry)
		}
	}
	return []Route{
		{Method: post, Path: StartPath, Role: access.Operator, Handle: a.startRun},
		{Method: post, Path: "/hooks/{s}/{path...}", Public: true, Handle: a.webhook},
		{Method: get, Path: "/api/executions", Role: access.Viewer, Handle: a.listRuns},
		{Method: get, Path: "/api/workflow/{s}/history", Role: access.Viewer, Session: sessionInPath, Handle: a.listSessionRuns},
		{Method: post, Path: "/api/workflow/{s}/{w}/stop", Role: access.Operator, Session: sessionInPath, Handle: a.stopWorkflow},
		{Method: get, Path: run, Role: access.Viewer, Session: a.sessionOfRun, Handle: a.getRun},
		{Method: get, Path: run + "/log", Role: access.Viewer, Session: a.sessionOfRun, Handle: a.getLog},
		steer("/stop", a.stopRun), steer("/priority", a.setPriority), steer("/nodes/{n}/signal", a.signal),
		steer("/pause", pause(true)), steer("/resume", pause(false)), steer("/nodes/{n}/pause", pause(true)), steer("/nodes/{n}/resume", pause(false)),
		steer("/restart", restart(false)), steer("/restart/{n}", restart(false)), steer("/nodes/{n}/retry", restart(true)),
		steer("/recover", func(_ *http.Request, _ *query, id string) (string, error) { return a.Runs.Recover(id) }),
		{Method: post, Path: run + "/inputs/{id}/answer", Role: access.Operator, Session: a.sessionOfRun, Handle: a.answerInput},
		{Method: get, Path: "/api/sessions/{s}/inputs", Role: access.Viewer, Session: sessionInPath, Handle: a.withSession(a.listSessionInputs)},
		{Method: get, Path: "/api/inputs", Role: access.Viewer, Session: sessionInQuery, Handle: a.listInputs},
		{Method: get, Path: "/api/sessions/{s}/approvals", Role: access.Viewer, Session: sessionInPath, Handle: a.withSession(a.listApprovals)},
		{Method: get, Path: "/api/scheduler/limits", Role: access.Viewer, Handle: a.getLimits},
		{Method: post, Path: "/api/scheduler/limits", Role: access.Admin, Handle: a.setLimits},
	}
}

func (a *API) startRun(w http.ResponseWriter, r *http.Request) error {
	var body Start
	if err := a.readJSON(w, r, &body); err != nil {
		return err
	}
	request, privileged, err := body.request()
	if grant := access.From(r.Context()); privileged && !grant.Has(access.Admin) {
		a.gate.refuse(w.(*response), r, http.StatusForbidden,
			problem.New(problem.Forbidden, "the key %s has the role %s, and a priority or a version needs ADMIN", grant.Key().Name, grant.Key().Role).
				Fix("leave it out, or use a key with that role"))
		return nil
	} else if err != nil {
		return err
	}
	request.IdempotencyKey = r.Header.Get(headerIdempotencyKey)
	return a.start(w, r, request)
}

// request checks the body, and takes any priority out of its payload.
func (b *Start) request() (r runs.Request, privileged bool, err error) {
	const longestInitiator = 256
	r = runs.Request{SessionID: b.SessionID, WorkflowID: b.WorkflowID, Initiator: b.Initiator}
	if string(b.Payload) != "null" {
		r.Payload = b.Payload
	}
	var problems problem.List
	refuse := func(field, cause, mend string) {
		problems = append(problems, problem.New(problem.Usage, "%s", cause).In("%s", field).Fix("%s", mend))
	}
	if r.Payload != nil && r.Payload[0] != '{' {
		refuse("payload", "it is not an object", "put it in a field of one")
	} else if bytes.Contains(r.Payload, []byte(".priority")) || bytes.Contains(r.Payload, []byte(`\u`)) {
		// Metadata is a JSON object that keeps its order and its digits.
		fields, _ := message.ParseMetadata(r.Payload)
		for _, name := range []string{"yukta.priority", "ordo.priority"} {
			if text, found := fields.JSON(name); found {
				var bad error
				if r.Priority, bad = strconv.ParseFloat(text, 64); bad != nil {
					refuse(name, "it is not a number", "give one; higher goes first")
				}
				fields, privileged = fields.Without(name), true
				r.Payload = fields.AppendJSON(nil)
			}
		}
	}
	if b.Options.Priority != nil {
		r.Priority, privileged = *b.Options.Priority, true
	}
	if b.Options.Version != nil {
		if r.Version, privileged = *b.Options.Version, true; r.Version < 1 {
			refuse("options.version", "versions count from 1", "leave it out for the current one")
		}
	}
	if strings.TrimSpace(b.SessionID) == "" {
		refuse("sessionId", "it is missing", `a bare workflow is in the session "default"`)
	}
	if strings.TrimSpace(b.WorkflowID) == "" {
		refuse("workflowId", "it is missing", "name the workflow to run")
	}
	if len(b.Initiator) > longestInitiator {
		refuse("initiator", "it is over 256 bytes", "shorten it")
	}
	if problems != nil {
		err = problems
	}
	return r, privileged, err
}

func (a *API) start(w http.ResponseWriter, r *http.Request, request runs.Request) error {
	if err := context.Cause(a.draining); err != nil {
		w.Header().Set("Retry-After", "1")
		return writeFailure(w, r, http.StatusTooManyRequests, problemsOf(err))
	}
	request.Trace = callersTrace(r)
	id, err := a.Runs.Start(r.Context(), request)
	if err != nil {
		return err
	}
	return succeed(w, http.StatusAccepted, RunID{id})
}

func (a *API) webhook(w http.ResponseWriter, r *http.Request) error {
	sessionID := sessionInPath(r)
	workflowID, hook := a.Runner.Webhook(sessionID, strings.Trim(r.PathValue("path"), "/"))
	if hook == nil {
		return problem.New(problem.NotFound, "there is no such webhook").Fix("check the session and the path")
	}
	// The signature stands in for a key.
	body, err := a.readBody(w, r.WithContext(access.With(r.Context(), access.Owner())))
	if err != nil {
		return err
	}
	if !hook.Verify(&expr.Scope{Run: expr.Run{SessionID: sessionID, WorkflowID: workflowID}}, r.Header.Get, body) {
		why := problem.New(problem.Forbidden, "the signature is wrong, or the server lacks the hook's secret").Fix("sign the body with HMAC-SHA256")
		defer a.gate.warn(w.(*response), r, why) // once the answer has its status
		return writeFailure(w, r, http.StatusUnauthorized, problem.List{why})
	}
	return a.start(w, r, runs.Request{
		SessionID: sessionID, WorkflowID: workflowID, Payload: hook.Payload(r.Header.Get, body).Bytes(),
		Initiator: "webhook", IdempotencyKey: r.Header.Get(hook.IdempotencyHeader),
	})
}

// checkOwner answers for a run of another session as for one that does not exist.
func (a *API) checkOwner(r *http.Request) error {
	owner := a.sessionOfRun(r)
	if named := cmp.Or(sessionInPath(r), r.URL.Query().Get("sessionId"), owner); owner == "" || named != owner {
		return problem.New(problem.NotFound, "there is no run %.100q", r.PathValue("e")).Fix("see `ordo runs`; old runs leave the history")
	}
	return nil
}

func (a *API) trace(r *http.Request) (*runs.Trace, error) {
	if err := a.checkOwner(r); err != nil {
		return nil, err
	}
	return a.Runs.Trace(r.PathValue("e"))
}

func (a *API) getRun(w http.ResponseWriter, r *http.Request) error {
	t, err := a.trace(r)
	if err != nil {
		return err
	}
	return succeed(w, http.StatusOK, statusWithinReach(r, t.Status()))
}

func statusWithinReach(r *http.Request, status *runs.Status) *runs.Status {
	if seesWorkflowsMessages(r) {
		return status
	}
	return status.Bare()
}

func (a *API) getLog(w http.ResponseWriter, r *http.Request) error {
	t, err := a.trace(r)
	if err = cmp.Or(checkReach(r), err); err != nil {
		return err
	}
	return succeed(w, http.StatusOK, append([]runs.Line{}, t.Log()...))
}

func (a *API) findRuns(q *query, sessionID string) []runs.Summary {
	workflowID, statuses, text := q.Get("workflowId"), q.choices("status"), strings.ToLower(q.Get("text"))
	since, until := q.instant("since"), q.instant("until")
	mentions := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return a.Runs.List(func(run *runs.Summary) bool {
		return cmp.Or(sessionID, run.SessionID) == run.SessionID && cmp.Or(workflowID, run.WorkflowID) == run.WorkflowID && statuses.has(run.Status) &&
			!run.StartTime.Before(since) && (until.IsZero() || !run.StartTime.After(until)) &&
			(text == "" || slices.ContainsFunc([]string{run.ExecutionID, run.SessionID, run.WorkflowID, run.Status, run.Initiator}, mentions))
	})
}

func (a *API) listRuns(w http.ResponseWriter, r *http.Request) error {
	const usual = 100
	q := looseQuery(r)
	q.Set("limit", strconv.Itoa(q.limit(usual)))
	return succeedPaged(w, q, a.findRuns(q, q.Get("sessionId")), func(run runs.Summary) string { return run.ExecutionID })
}

func (a *API) listSessionRuns(w http.ResponseWriter, r *http.Request) error {
	q := looseQuery(r)
	found := a.findRuns(q, sessionInPath(r))
	answer := func(w http.ResponseWriter, _ *http.Request, _ *runner.Session) error {
		return succeedPaged(w, q, found, func(run runs.Summary) string { return run.ExecutionID })
	}
	if len(found) > 0 { // the history outlasts its session
		return answer(w, r, nil)
	}
	return a.withSession(answer)(w, r)
}

func (q *query) mode() runs.Mode {
	mode := runs.Mode(strings.ToUpper(cmp.Or(q.Get("mode"), string(runs.Drain))))
	if mode != runs.Drain && mode != runs.Cancel && mode != runs.Kill {
		q.fail("mode", problem.New(problem.Usage, "it is %.40q", q.Get("mode")).Fix("write DRAIN, CANCEL or KILL"))
	}
	return mode
}

func (a *API) stopRun(r *http.Request, q *query, id string) (string, error) {
	mode, tree := q.mode(), q.flag("tree")
	if q.err != nil {
		return "", q.err
	}
	return id, a.Runs.Stop(r.Context(), id, mode, tree)
}

func (a *API) stopWorkflow(w http.ResponseWriter, r *http.Request) error {
	q, sessionID, workflowID := looseQuery(r), sessionInPath(r), r.PathValue("w")
	mode, tree := q.mode(), q.flag("tree")
	if q.err != nil {
		return q.err
	}
	d, gone := a.Runner.Definition(sessionID, workflowID)
	ids, err := a.Runs.StopAll(r.Context(), sessionID, workflowID, mode, tree)
	if len(ids) == 0 && d.ReadsBus && err == nil {
		err = problem.New(problem.Usage, "workflow %s/%s has a BUS_TRIGGER, so it has no runs to stop", sessionID, workflowID).Fix("delete it to end its reading")
	} else if len(ids) == 0 {
		err = cmp.Or(err, gone)
	}
	if err != nil {
		return err
	}
	a.audit(r, "stopped a workflow's runs", "workflow", sessionID+"/"+workflowID, "runs", len(ids))
	return succeed(w, http.StatusOK, RunIDs{append([]string{}, ids...)})
}

func (a *API) setPriority(r *http.Request, q *query, id string) (string, error) {
	priority, err := strconv.ParseFloat(q.Get("priority"), 64)
	if err != nil || math.IsNaN(priority) || math.IsInf(priority, 0) {
		return "", problem.New(problem.Usage, "%.40q is not a number", q.Get("priority")).In("priority").Fix("give one; higher goes first")
	}
	return id, a.Runs.SetPriority(r.Context(), id, priority)
}

func (a *API) getLimits(w http.ResponseWriter, _ *http.Request) error {
	return succeed(w, http.StatusOK, a.Runs.Load())
}

func (a *API) setLimits(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "maxConcurrent", "maxPerWorkflow")
	all, each := int(min(q.number("maxConcurrent"), math.MaxInt32)), int(min(q.number("maxPerWorkflow"), math.MaxInt32))
	if q.err != nil {
		return q.err
	}
	err := a.Runs.SetLimits(func(l *runs.Limits) {
		if q.Has("maxConcurrent") {
			l.MaxConcurrent = all
		}
		if q.Has("maxPerWorkflow") {
			l.MaxPerWorkflow = each
		}
	})
	if err != nil {
		return err
	}
	a.audit(r, "set the limits of runs", "limits", r.URL.RawQuery)
	return a.getLimits(w, r)
}
