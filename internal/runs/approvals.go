package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
)

// maxAnswerBytes bounds an answer, which is kept with the run.
const maxAnswerBytes = 4 << 10

// busHeading gives a bus workflow the execution id under which its approvals are answered.
func busHeading(sessionID, workflowID string) heading {
	return heading{id: node.NewSeed("bus", sessionID, workflowID).UUID(), sessionID: sessionID, workflowID: workflowID}
}

func (s *Service) busWorkflow(id string) (_ heading, found bool) {
	for _, d := range s.runner.Definitions() {
		if !d.ReadsBus {
			continue
		}
		if h := busHeading(d.SessionID, d.WorkflowID); h.id == id {
			return h, true
		}
	}
	return heading{}, false
}

func busInputs(signals []runner.Signal, err error) (all []Input, _ error) {
	for _, w := range signals {
		h := busHeading(w.SessionID, w.WorkflowID)
		in := h.input(w.Ticket, w.NodeID, w.Name, jsonOf(w.Message.Payload()), w.Message.Envelope().Timestamp)
		// Tickets start again when a workflow is deleted and applied anew, and an old id must not answer for a new message.
		in.ID += "-" + strconv.FormatUint(w.Cause, 10)
		all = append(all, in)
	}
	return all, err
}

// inputs needs the turn. The engine knows of open ones that the trace had no room for;
// of those, a ticket other than 0 picks one, since there may be very many.
func (x *execution) inputs(ticket uint64) ([]Input, error) {
	t, err := readTrace(x.written())
	if err != nil {
		return nil, err
	}
	all := t.inputs()
	if x.run != nil && t.cut(kindAsked, 0) {
		for _, w := range x.run.AwaitingSignal(ticket) {
			if _, recorded := x.asked[w.Ticket]; !recorded {
				all = append(all, x.input(w.Ticket, w.NodeID, w.Wait.Signal, jsonOf(w.Item.Message.Payload()), w.Item.Message.Envelope().Timestamp))
			}
		}
	}
	return all, nil
}

// Inputs returns those of a session, or with "" of all, oldest first. Unless settled is set, it leaves out the runs that have none open.
func (s *Service) Inputs(ctx context.Context, sessionID string, settled bool) ([]Input, error) {
	all, err := busInputs(s.runner.Signals(ctx, sessionID))
	seen := map[string]bool{}
	for _, x := range s.executions(sessionID, "") {
		if err = cmp.Or(err, ctx.Err()); err != nil || x.lock(ctx) != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		if !x.over && (x.waits || settled) {
			var some []Input
			some, err = x.inputs(0)
			all, seen[x.id] = append(all, some...), true
		}
		x.unlock()
	}
	if settled {
		for _, ended := range s.List(func(r *Summary) bool { return picks(sessionID, r.SessionID) && !seen[r.ExecutionID] }) {
			if t, err := s.Trace(ended.ExecutionID); err == nil { // or else it has just left the history
				all = append(all, t.inputs()...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Input) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return all, err
}

// Answer is a person's decision.
type Answer struct {
	Decision string `json:"decision"`
	// Text becomes the label signal.data; without it, Data does.
	Text      string          `json:"text,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	Rationale string          `json:"rationale,omitempty"`
	// ExpectedVersion, unless nil, must be the input's.
	ExpectedVersion *int `json:"expectedVersion,omitempty"`
}

// Answer settles one input of a run, or of a bus workflow, and returns it.
func (s *Service) Answer(ctx context.Context, id, inputID string, a Answer) (Input, error) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(inputID, id+"."), "-")
	ticket, _ := strconv.ParseUint(digits, 10, 64) // an id that has none is not found
	return s.answer(ctx, id, ticket, a, func(all []Input) (Input, error) {
		i := len(all) - 1
		for i >= 0 && all[i].ID != inputID {
			i--
		}
		switch {
		case i < 0 && s.find(id) == nil && s.history.find(id) == nil: // a bus workflow keeps no settled ones
			return Input{}, problem.New(problem.Conflict, "the input %.100q is not open", inputID).Fix("list the open ones again")
		case i < 0:
			return Input{}, problem.New(problem.NotFound, "run %s has no input %.100q", id, inputID).Fix("list the open ones again")
		case all[i].State != Open:
			return Input{}, problem.New(problem.Conflict, "the input %s is %s", inputID, all[i].State)
		case a.ExpectedVersion != nil && *a.ExpectedVersion != all[i].Version:
			return Input{}, problem.New(problem.Conflict, "the input %s is at version %d", inputID, all[i].Version).Fix("read it again")
		}
		return all[i], nil
	})
}

// Signal answers for the message that has waited longest at a node. An empty name is any.
func (s *Service) Signal(ctx context.Context, id, nodeID, name string, a Answer) (Input, error) {
	return s.answer(ctx, id, 0, a, func(all []Input) (Input, error) {
		for _, in := range all {
			if in.State == Open && in.NodeID == nodeID && picks(name, in.Context.Signal) {
				return in, nil
			}
		}
		return Input{}, problem.New(problem.Conflict, "node %.300q of run %s is not waiting for that signal", nodeID, id).
			Fix("if its message has yet to come, send it again then; `ordo signal --list` shows what waits")
	})
}

func (s *Service) answer(ctx context.Context, id string, ticket uint64, a Answer, choose func([]Input) (Input, error)) (in Input, err error) {
	a.ExpectedVersion = nil
	record, err := json.Marshal(a)
	if err != nil || len(record) > maxAnswerBytes || a.Decision == "" {
		return in, problem.New(problem.Rejected, "an answer needs a decision, and may have %d bytes", maxAnswerBytes).Fix(`send a decision such as "approve" or "reject"`)
	}
	signal := waiting.Answer{Decision: a.Decision, Data: cmp.Or(a.Text, string(a.Data))}
	pick := func(all []Input, err error) (Input, error) {
		if err != nil {
			return Input{}, err
		}
		return choose(all)
	}
	if x := s.find(id); x != nil {
		err = x.act(ctx, func() (err error) {
			if in, err = pick(x.inputs(ticket)); err == nil {
				x.take(in.ticket, signal, record)
			}
			return err
		})
	} else if h, onBus := s.busWorkflow(id); onBus {
		if in, err = pick(busInputs(s.runner.SignalsOf(ctx, h.sessionID, h.workflowID, ticket))); err == nil {
			err = s.runner.Answer(ctx, h.sessionID, h.workflowID, in.ticket, signal)
		}
	} else {
		var t *Trace
		if t, err = s.Trace(id); err == nil {
			_, err = choose(t.inputs())
			err = cmp.Or(err, errEnded(id))
		}
	}
	in.settle(Answered, record, time.Now().UTC())
	return in, err
}

func (x *execution) take(ticket uint64, signal waiting.Answer, record []byte) {
	if _, recorded := x.asked[ticket]; recorded {
		x.note(entry{kind: kindSettled, number: ticket, text: Answered, data: record})
		delete(x.asked, ticket)
	}
	x.run.Answer(ticket, signal.Encode())
}
