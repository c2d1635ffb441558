package runs

import (
	"cmp"
	"context"
	"errors"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// RunChild is node.ChildRunner.
func (x *execution) RunChild(ctx context.Context, child node.Child) (node.ChildResult, error) {
	return x.service.runChild(ctx, &x.heading, child)
}

// RunChild runs a child of a bus workflow.
func (s *Service) RunChild(ctx context.Context, sessionID, parentWorkflowID string, child node.Child) (node.ChildResult, error) {
	parent := busHeading(sessionID, parentWorkflowID)
	return s.runChild(ctx, &parent, child)
}

// runChild starts the child, unless a parent that has since been restored did, and waits for its end.
func (s *Service) runChild(ctx context.Context, parent *heading, child node.Child) (result node.ChildResult, err error) {
	var trace *Trace
	x, err := s.launch(&launch{
		Request: Request{SessionID: parent.sessionID, WorkflowID: child.WorkflowID, Payload: child.Start.Bytes(), Initiator: parent.initiator, Trace: child.Trace},
		id:      child.ExecutionID, parentID: parent.id, rootID: cmp.Or(parent.rootID, parent.id), hops: parent.hops + child.Hops, sources: child.Sources,
	})
	if err == nil && isClosed(x.done) && x.outcome.Ended() {
		trace, err = readTrace(x.read())
	} else if err == nil || errors.Is(err, errExists) {
		err = s.Follow(ctx, child.ExecutionID, func(t *Trace) error { trace = t; return nil })
	}
	switch {
	case err == nil:
		return trace.childResult()
	case s.ctx.Err() != nil || s.runner.Ousted():
		<-ctx.Done() // a shutdown or a takeover is no failure of the parent's message
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		_ = s.Stop(s.ctx, child.ExecutionID, Cancel, true) // it may have ended meanwhile
	}
	return result, err
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (t *Trace) childResult() (result node.ChildResult, _ error) {
	status := t.Status()
	result.Status, result.Error = status.Status, status.Error
	if _, truncated := t.Results(); truncated {
		return result, node.PayloadTooLarge.Errorf("the results of run %s are not JSON, or pass the limit of %d results and %d bytes", t.id, childResults.count, childResults.bytes)
	}
	for e := range t.of(kindResult) {
		result.Results = append(result.Results, message.JSON(e.data))
		if e.text != "" {
			result.Lookups = append(result.Lookups, new(node.Decoder).Read([]byte(e.text)).Numbers()...)
		}
	}
	for _, task := range status.Tasks {
		notes, _ := message.ParseMetadata(task.Metadata) // the engine wrote them
		if outcome, reached := notes.Text("outcome"); reached && task.Module == "OUTCOME_TERMINAL" && result.Outcome == "" {
			result.Outcome = outcome
			result.Reason, _ = notes.Text("reason")
		}
	}
	return result, nil
}
