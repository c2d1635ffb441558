package runner

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Signal is a message that waits for an answer in a bus workflow.
type Signal struct {
	SessionID, WorkflowID, NodeID string
	// Ticket names it within its workflow, across restarts and versions.
	Ticket uint64
	Name   string
	// Until is when it stops waiting.
	Until time.Time
	// Cause is the sequence number of the message that led to it.
	Cause   uint64
	Message message.Message
}

// Signals lists what the bus workflows of a session, or with "" of all, wait for: by
// workflow and then oldest first. All of it is in the journal. A workflow that has
// stopped takes no answers, and is left out.
func (r *Runner) Signals(ctx context.Context, sessionID string) (all []Signal, _ error) {
	for _, w := range r.all() {
		if sessionID == "" || w.stored.SessionID == sessionID {
			some, err := w.signals(ctx, 0)
			if all = append(all, some...); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// SignalsOf is Signals for one workflow, and unless ticket is 0 for one of its messages.
func (r *Runner) SignalsOf(ctx context.Context, sessionID, workflowID string, ticket uint64) ([]Signal, error) {
	return r.find(name{sessionID, workflowID}).signals(ctx, ticket)
}

func (w *workflow) signals(ctx context.Context, ticket uint64) (all []Signal, _ error) {
	if w == nil || w.worker == nil || w.worker.committed.Load().Unfinished == 0 {
		return nil, nil
	}
	err := w.worker.look(ctx, func(s *shift) error {
		for _, waits := range s.run.AwaitingSignal(ticket) {
			all = append(all, Signal{
				s.name.SessionID, s.name.WorkflowID, waits.NodeID, waits.Ticket, waits.Wait.Signal, waits.Due, waits.Item.Cause, waits.Item.Message,
			})
		}
		return nil
	})
	if err != nil && !w.worker.failed() {
		return nil, err
	}
	return all, nil
}

// Answer ends one message's wait, and returns once that is in the journal. A
// message that is not waiting, as when it has had its answer, is a problem.Conflict.
func (r *Runner) Answer(ctx context.Context, sessionID, workflowID string, ticket uint64, answer waiting.Answer) error {
	n := name{sessionID, workflowID}
	w := r.find(n)
	if err := checkReads(n, w); err != nil {
		return err
	}
	return w.worker.ask(ctx, func(s *shift) error {
		if !s.run.Answer(ticket, answer.Encode()) {
			return problem.New(problem.Conflict, "in workflow %s no message with the ticket %d waits for a signal", n, ticket).
				Fix("list the waiting ones again")
		}
		return nil
	})
}
