// Package steering starts, reads and answers a server's runs for the commands.
package steering

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runs"
)

const pageRows = 1000

// Server is one server's runs. It rides out a restart once it has been reached.
type Server struct{ caller *admin.Caller }

// New returns a Server for one goroutine.
func New(options client.Options) Server { return Server{admin.New(options)} }

// Workflow names one on a server.
type Workflow struct{ SessionID, WorkflowID string }

// ParseWorkflow reads SESSION/WORKFLOW, or the id of a bare workflow.
func ParseWorkflow(text string) (Workflow, error) {
	session, id, both := strings.Cut(text, "/")
	if !both {
		session, id = definition.DefaultSession, text
	}
	if session == "" || id == "" || strings.Contains(id, "/") {
		return Workflow{}, problem.New(problem.Usage, "%.100q does not name a workflow", text).Fix("write SESSION/WORKFLOW, or a bare workflow's id")
	}
	return Workflow{session, id}, nil
}

func (w Workflow) String() string { return w.SessionID + "/" + w.WorkflowID }

// Query names the workflow to a route.
func (w Workflow) Query() url.Values {
	return url.Values{"sessionId": {w.SessionID}, "workflowId": {w.WorkflowID}}
}

// IsRunID reports whether text has the shape of an execution id.
func IsRunID(text string) bool {
	return len(text) == 36 && strings.Count(text, "-") == 4 && strings.Trim(text, "0123456789abcdef-") == ""
}

func call[T any](ctx context.Context, s Server, request admin.Request) (T, error) {
	var answer httpapi.Success[T]
	request.Method = cmp.Or(request.Method, http.MethodGet)
	err := s.caller.Call(ctx, request, &answer)
	return answer.Data, err
}

// Start returns the new run's id. Without a key it makes one, since the call may be repeated.
func (s Server) Start(ctx context.Context, start httpapi.Start, key string) (string, error) {
	body, err := json.Marshal(start)
	if err != nil {
		return "", problem.From(err, problem.Usage)
	}
	run, err := call[httpapi.RunID](ctx, s, admin.Request{Method: http.MethodPost, Path: httpapi.StartPath, Body: body, IdempotencyKey: cmp.Or(key, rand.Text())})
	return run.ExecutionID, err
}

// Status returns a run with its nodes.
func (s Server) Status(ctx context.Context, id string) (runs.Status, error) {
	return call[runs.Status](ctx, s, admin.Request{Path: "/api/executions/" + id})
}

// Wait hands over a run's results as they come, and returns the last page.
func (s Server) Wait(ctx context.Context, sessionID, id string, take func(*httpapi.Results) error) (page httpapi.Results, _ error) {
	request := admin.Request{Method: http.MethodGet, Path: "/api/sessions/" + sessionID + "/executions/" + id + "/results"}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		page = httpapi.Results{}
		if err := s.caller.Call(ctx, request, &page); err != nil {
			return page, err
		}
		if err := take(&page); err != nil || page.Complete {
			return page, err
		}
		request.Query = url.Values{"afterCursor": {strconv.Itoa(page.NextCursor)}}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return page, ctx.Err()
		}
	}
}

// List returns runs, newest first. Either part of the workflow may be empty.
func (s Server) List(ctx context.Context, of Workflow, status string, limit uint64) ([]runs.Summary, error) {
	request := admin.Request{Path: "/api/executions", Query: url.Values{"workflowId": {of.WorkflowID}, "status": {status}, "limit": {strconv.FormatUint(limit, 10)}}}
	if of.SessionID != "" {
		request.Path = "/api/workflow/" + of.SessionID + "/history"
	}
	found, err := call[[]runs.Summary](ctx, s, request)
	if len(found) == 0 && err == nil {
		err = s.checkKnown(ctx, of)
	}
	return found, err
}

// checkKnown tells a misspelt workflow from one that has nothing to list.
func (s Server) checkKnown(ctx context.Context, w Workflow) error {
	if w.WorkflowID == "" {
		return nil
	}
	ever, err := call[[]runs.Summary](ctx, s, admin.Request{Path: "/api/workflow/" + w.SessionID + "/history", Query: url.Values{"workflowId": {w.WorkflowID}, "limit": {"1"}}})
	if len(ever) == 0 && err == nil { // the history outlasts its workflow
		_, err = call[any](ctx, s, admin.Request{Path: "/api/sessions/" + w.SessionID + "/workflows/" + w.WorkflowID})
	}
	return err
}

// OpenInputs returns the open inputs of a run, an input's id, a workflow or with "" all, oldest first.
func (s Server) OpenInputs(ctx context.Context, of string) ([]runs.Input, error) {
	query := url.Values{}
	id, ticket, _ := strings.Cut(of, ".")
	if IsRunID(id) {
		query.Set("executionId", id)
		if run, err := s.Status(ctx, id); err == nil { // a bus workflow's id names no run
			query.Set("sessionId", run.SessionID)
		}
	} else if ticket = ""; of != "" {
		w, err := ParseWorkflow(of)
		if err != nil {
			return nil, err
		}
		if err := s.checkKnown(ctx, w); err != nil {
			return nil, err
		}
		query = w.Query()
	}
	all, err := s.inputs(ctx, query)
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(in runs.Input) bool { return ticket != "" && in.ID != of }), err
}

func (s Server) inputs(ctx context.Context, query url.Values) (all []runs.Input, _ error) {
	query.Set("limit", strconv.Itoa(pageRows))
	for seen := map[string]bool{}; ; {
		page, err := call[[]runs.Input](ctx, s, admin.Request{Path: "/api/inputs", Query: query})
		for _, in := range page {
			if !seen[in.ID] { // a cursor that has gone starts the list again
				seen[in.ID], all = true, append(all, in)
			}
		}
		if err != nil || len(page) < pageRows {
			return all, err
		}
		query.Set("cursor", page[pageRows-1].ID)
	}
}

// Answer settles an input, unless it has changed since it was read.
func (s Server) Answer(ctx context.Context, in *runs.Input, decision, text string) (runs.Input, error) {
	body, _ := json.Marshal(runs.Answer{Decision: decision, Text: text, ExpectedVersion: &in.Version}) // strings always encode
	return call[runs.Input](ctx, s, admin.Request{Method: http.MethodPost, Path: "/api/executions/" + in.ExecutionID + "/inputs/" + in.ID + "/answer", Body: body})
}

// Stop stops a run, or all of a workflow's, and returns their ids.
func (s Server) Stop(ctx context.Context, what, mode string, tree bool) ([]string, error) {
	request := admin.Request{Method: http.MethodPost, Path: "/api/executions/" + what + "/stop", Query: url.Values{"mode": {mode}, "tree": {strconv.FormatBool(tree)}}}
	if IsRunID(what) {
		_, err := call[httpapi.RunID](ctx, s, request)
		return []string{what}, err
	}
	w, err := ParseWorkflow(what)
	if err != nil {
		return nil, err
	}
	request.Path = "/api/workflow/" + w.String() + "/stop"
	stopped, err := call[httpapi.RunIDs](ctx, s, request)
	return stopped.ExecutionIDs, err
}

// Delete removes a workflow, or a session if the workflow's id is empty.
func (s Server) Delete(ctx context.Context, w Workflow, force bool) error {
	request := admin.Request{Method: http.MethodDelete, Path: "/api/sessions/" + w.SessionID, Query: url.Values{"force": {strconv.FormatBool(force)}}}
	if w.WorkflowID != "" {
		request.Path += "/workflows/" + w.WorkflowID
	}
	_, err := call[any](ctx, s, request)
	return err
}
