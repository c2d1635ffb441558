package runner

import (
	"context"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Runs is whoever runs the workflows that do not read the bus.
type Runs interface {
	// Applied is called after each apply or removal, before the next.
	Applied(changes []Change)
	// RunChild is node.ChildRunner for a bus workflow.
	RunChild(ctx context.Context, sessionID, parentWorkflowID string, child node.Child) (node.ChildResult, error)
	// Redrive gives a letter to its run, or to a new one, and commits void with that.
	Redrive(ctx context.Context, sessionID, workflowID, executionID string, letter engine.DeadLetter, void *wire.Draft) error
	// Dropped is called once some of a workflow's letters have been given up.
	Dropped(sessionID, workflowID string)
	// Tallies sums the runs of the version with this sequence number, by node. It is nil if there are none.
	Tallies(definition uint64) []engine.Tally
}

// Attach is called once. Until then, SUB_WORKFLOW waits in bus workflows.
func (r *Runner) Attach(runs Runs) {
	r.runs = runs
	close(r.attached)
}

// attachedRuns is nil before Attach.
func (r *Runner) attachedRuns() Runs {
	select {
	case <-r.attached:
		return r.runs
	default:
		return nil
	}
}

// RunChild makes a shift a node.ChildRunner.
func (s *shift) RunChild(ctx context.Context, child node.Child) (node.ChildResult, error) {
	select {
	case <-s.runner.attached:
		return s.runner.runs.RunChild(ctx, s.name.SessionID, s.name.WorkflowID, child)
	case <-ctx.Done():
		return node.ChildResult{}, ctx.Err()
	}
}

// Ledger is through which all run state is committed.
func (r *Runner) Ledger() *runstate.Ledger { return r.ledger }

// Options returns those that the runner works with.
func (r *Runner) Options() Options { return r.options }

func (r *Runner) announce(steps []*step) {
	if runs := r.attachedRuns(); runs != nil {
		changes := make([]Change, len(steps))
		for i, s := range steps {
			changes[i] = s.Change
		}
		runs.Applied(changes)
	}
}
