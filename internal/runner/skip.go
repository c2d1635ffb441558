package runner

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// mostSkips is how many skipped messages a workflow remembers. More than one is
// needed only while several that have failed are all unfinished.
const mostSkips = 32

// skip lets a workflow go on past the failures of one message, or past one
// failure of a node that had no message in hand.
type skip struct {
	Sequence uint64 `json:"sequence,omitempty"`
	NodeID   string `json:"nodeId,omitempty"`
	Drop     bool   `json:"drop,omitempty"` // keep no dead letter
}

func (p *progress) skipOf(sequence uint64) *skip {
	if i := slices.IndexFunc(p.Skips, func(s skip) bool { return s.Sequence == sequence }); i >= 0 && sequence != 0 {
		return &p.Skips[i]
	}
	return nil
}

func (s *shift) excuse(at *engine.Node, input *node.Item) bool {
	if s.fault != nil || s.ctx.Err() != nil {
		return false
	} else if input != nil {
		return s.at.skipOf(input.Cause) != nil
	}
	i := slices.IndexFunc(s.at.Skips, func(skipped skip) bool { return skipped.Sequence == 0 && skipped.NodeID == at.ID })
	if i >= 0 {
		s.at.Skips, s.positionDue = slices.Delete(slices.Clone(s.at.Skips), i, i+1), true
	}
	return i >= 0
}

// Skipping asks a stopped workflow to go on past what stopped it.
type Skipping struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	// Sequence, unless 0, must be the message that it stopped at. That makes the request safe to repeat.
	Sequence uint64 `json:"sequenceNumber,omitempty"`
	// Drop gives the message up. Otherwise it is kept as a dead letter.
	Drop bool `json:"drop,omitempty"`
}

// Skipped says what a workflow has gone past: a message, the messages First to
// Last that retention had taken, or else a group that a node could not close.
type Skipped struct {
	Skipping
	NodeID string `json:"nodeId,omitempty"`
	First  uint64 `json:"first,omitempty"`
	Last   uint64 `json:"last,omitempty"`
}

// Skip has a stopped workflow go on. The message is tried once more, and wherever it fails it becomes a dead letter.
func (r *Runner) Skip(request Skipping) (Skipped, error) {
	r.applying.Lock()
	defer r.applying.Unlock()
	n, done := name{request.SessionID, request.WorkflowID}, Skipped{Skipping: request}
	w := r.find(n)
	if err := checkReads(n, w); err != nil {
		return done, err
	}
	failure := w.worker.halted()
	at, version, err := r.loadProgress(n)
	same := failure != nil && failure.sequence == request.Sequence
	switch {
	case err != nil:
		return done, err
	case r.closed:
		return done, errClosed
	case !same && at.skipOf(request.Sequence) != nil:
		return done, nil
	case failure == nil:
		return done, problem.New(problem.Conflict, "workflow %s has not stopped, so there is nothing to skip", n)
	case !same && request.Sequence != 0:
		return done, problem.New(problem.Conflict, "workflow %s has not stopped at message %d", n, request.Sequence).Fix("see `ordo status`")
	case failure.lost:
		done.Sequence, done.First, done.Last = 0, at.keepFrom(), r.bus.Journal.Oldest()-1
		if at.Through, at.Lenient, at.Floor = max(at.Through, done.Last), done.Last, 0; at.Start < done.Last {
			at.Cached = at.Start
		}
	case failure.sequence == 0 && failure.nodeID == "":
		return done, problem.New(problem.Conflict, "no message is at fault in workflow %s (%w)", n, failure).Fix("mend that, and apply the file again")
	default:
		done.Sequence, done.NodeID = failure.sequence, failure.nodeID
		at.Skips = slices.DeleteFunc(at.Skips, func(s skip) bool { return s.Sequence == done.Sequence })
		at.Skips = append(at.Skips[max(0, len(at.Skips)+1-mostSkips):], skip{done.Sequence, done.NodeID, request.Drop})
	}
	var batch runstate.Batch
	batch.Add(n.draft(wire.TypeCommit, at).If(version))
	if _, err := r.ledger.Commit(&batch); err != nil {
		return done, err
	}
	w.stop()
	r.relaunch(w)
	return done, nil
}

var errClosed = problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")

// checkReads says why a workflow, which may be nil, has no worker.
func checkReads(n name, w *workflow) error {
	switch {
	case w == nil:
		return problem.New(problem.NotFound, "there is no workflow %s", n).Fix("see `ordo status` for the names")
	case w.broken != nil:
		return problem.New(problem.Conflict, "workflow %s cannot run (%v)", n, w.broken).Fix("apply a mended file")
	case w.worker == nil:
		return problem.New(problem.Conflict, "workflow %s has no BUS_TRIGGER", n)
	}
	return nil
}
