package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
)

func (a *API) listSessionInputs(w http.ResponseWriter, r *http.Request, _ *runner.Session) error {
	return a.listInputs(w, r)
}

func (a *API) listInputs(w http.ResponseWriter, r *http.Request) error {
	q := looseQuery(r)
	q.Set("state", cmp.Or(q.Get("state"), runs.Open))
	states, workflowID, executionID := q.choices("state"), q.Get("workflowId"), q.Get("executionId")
	inputs, err := a.Runs.Inputs(r.Context(), cmp.Or(sessionInPath(r), q.Get("sessionId")), states.has(runs.Answered) || states.has(runs.Expired) || states.has(runs.Cancelled))
	if err != nil {
		return err
	}
	inputs = slices.DeleteFunc(inputs, func(in runs.Input) bool {
		return !states.has(in.State) || cmp.Or(workflowID, in.WorkflowID) != in.WorkflowID || cmp.Or(executionID, in.ExecutionID) != in.ExecutionID
	})
	for i := range inputs {
		withholdPayload(r, &inputs[i])
	}
	slices.Reverse(inputs)
	return succeedPaged(w, q, inputs, func(in runs.Input) string { return in.ID })
}

// withholdPayload keeps a workflow's message, which may be of any topic, from a key that reads only some.
func withholdPayload(r *http.Request, in *runs.Input) {
	if !seesWorkflowsMessages(r) {
		in.Context.Payload = nil
	}
}

type approvalRow struct {
	ExecutionID string    `json:"executionId"`
	WorkflowID  string    `json:"workflowId"`
	NodeID      string    `json:"nodeId"`
	Name        string    `json:"name"`
	Since       time.Time `json:"since"`
}

func (a *API) listApprovals(w http.ResponseWriter, r *http.Request, s *runner.Session) error {
	inputs, err := a.Runs.Inputs(r.Context(), s.ID, false)
	if err != nil {
		return err
	}
	rows := []approvalRow{}
	for _, in := range inputs {
		if in.State == runs.Open {
			rows = append(rows, approvalRow{in.ExecutionID, in.WorkflowID, in.NodeID, in.Context.Signal, in.CreatedAt})
		}
	}
	return succeed(w, http.StatusOK, rows)
}

func (a *API) answerInput(w http.ResponseWriter, r *http.Request) error {
	var answer runs.Answer
	if err := a.readJSON(w, r, &answer); err != nil {
		return err
	}
	in, err := a.Runs.Answer(r.Context(), r.PathValue("e"), r.PathValue("id"), answer)
	if err != nil {
		return err
	}
	a.audit(r, "answered an input", "input", in.ID, "decision", answer.Decision)
	withholdPayload(r, &in)
	return succeed(w, http.StatusOK, in)
}

func (a *API) signal(r *http.Request, q *query, id string) (string, error) {
	if q.err != nil {
		return "", q.err
	}
	_, err := a.Runs.Signal(r.Context(), id, r.PathValue("n"), q.Get("name"), runs.Answer{Decision: cmp.Or(q.Get("decision"), "approve"), Text: q.Get("data")})
	return id, err
}
