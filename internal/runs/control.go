package runs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Mode is how a run is stopped.
type Mode string

// The modes.
const (
	Drain  Mode = "DRAIN"  // its triggers end, and its messages get drainTime to finish
	Cancel Mode = "CANCEL" // now, as CANCELLED
	Kill   Mode = "KILL"   // now, as STOPPED
)

const drainTime = 30 * time.Second

// The control states.
const paused, resumed, draining = "PAUSED", "RESUMED", "DRAINING"

func errOversteered(id string) error {
	return problem.New(problem.LimitReached, "run %s has been steered %d times", id, allowances[kindControl].count).Fix("stop it with the mode CANCEL, or restart it")
}

func errNoNode(id, nodeID string) error {
	return problem.New(problem.NotFound, "run %s has no node %.300q", id, nodeID).Fix("see `ordo runs %s`", id)
}

// control changes a run that has not ended, and returns once that is in the journal.
func (s *Service) control(ctx context.Context, id string, change func(*execution) error) error {
	if x := s.find(id); x != nil {
		return x.act(ctx, func() error { return change(x) })
	} else if s.history.find(id) != nil {
		return errEnded(id)
	}
	return errUnknown(id)
}

// Stop stops a run, and with tree its children and theirs.
func (s *Service) Stop(ctx context.Context, id string, mode Mode, tree bool) error {
	err := s.control(ctx, id, func(x *execution) error { return x.stop(mode) })
	if err != nil || !tree {
		return err
	}
	family := map[string]bool{id: true}
	for _, x := range s.executions(s.SessionOf(id), "") { // a parent is older than its children
		if family[x.parentID] {
			family[x.id] = true
			if stopErr := s.Stop(ctx, x.id, mode, false); !problem.Has(stopErr, problem.Conflict) {
				err = errors.Join(err, stopErr)
			}
		}
	}
	return err
}

func (x *execution) stop(mode Mode) error {
	status := engine.Stopped
	if mode == Cancel {
		status = engine.Cancelled
	}
	switch {
	case x.run == nil:
		x.end(status, nil)
	case mode != Drain:
		x.run.Stop(status)
	case x.drainUntil.IsZero():
		if !x.note(entry{kind: kindControl, text: draining}) {
			return errOversteered(x.id)
		}
		x.drainUntil = time.Now().Add(drainTime)
		x.run.Drain()
		x.run.Resume()
		x.run.Step()
	}
	return nil
}

// StopAll stops a workflow's runs, or with workflowID "" a session's, and returns their ids.
func (s *Service) StopAll(ctx context.Context, sessionID, workflowID string, mode Mode) (ids []string, err error) {
	all := s.executions(sessionID, workflowID)
	// Those that wait go first, or they would begin as the others end.
	for _, waiting := range []bool{true, false} {
		var stopping sync.WaitGroup
		errs, room := make([]error, len(all)), make(chan struct{}, 256) // side by side, so that they share syncs
		var rest []*execution
		for i, x := range all {
			if waiting && !s.isQueued(x) {
				rest, errs[i] = append(rest, x), errEnded(x.id)
				continue
			}
			room <- struct{}{}
			stopping.Go(func() {
				errs[i] = x.act(ctx, func() error { return x.stop(mode) })
				<-room
			})
		}
		stopping.Wait()
		for i, stopErr := range errs {
			if stopErr == nil {
				ids = append(ids, all[i].id)
			} else if !problem.Has(stopErr, problem.Conflict) {
				err = stopErr
			}
		}
		all = rest
	}
	return ids, err
}

// Pause pauses or resumes a run, or one of its nodes unless nodeID is "".
func (s *Service) Pause(ctx context.Context, id, nodeID string, pause bool) error {
	return s.control(ctx, id, func(x *execution) error {
		e := entry{kind: kindControl, node: x.place(nodeID), text: resumed}
		if pause {
			e.text = paused
		}
		switch {
		case nodeID != "" && e.node == 0:
			return errNoNode(id, nodeID)
		case x.run == nil || !x.drainUntil.IsZero():
			return problem.New(problem.Conflict, "run %s is queued or being stopped", id).Fix("only a running one can be paused or resumed")
		case !x.note(e):
			return errOversteered(id)
		case nodeID != "":
			x.run.Hold(x.program.graph.Node(nodeID), pause)
		case pause:
			x.run.Pause()
		default:
			x.run.Resume()
		}
		return nil
	})
}

// Delete removes a workflow, or with workflowID "" a session. It refuses one
// with unfinished work, unless force, which cancels that. The history stays.
func (s *Service) Delete(ctx context.Context, sessionID, workflowID string, force bool) error {
	unfinished := len(s.executions(sessionID, workflowID))
	for _, w := range s.runner.Workflows() {
		if w.SessionID == sessionID && picks(workflowID, w.WorkflowID) {
			unfinished += w.Unfinished
		}
	}
	if unfinished > 0 && !force {
		return problem.New(problem.Conflict, "it has %d unfinished runs or messages", unfinished).Fix("stop them, or delete it with force")
	}
	return s.runner.Delete(sessionID, workflowID, func() error {
		_, err := s.StopAll(context.WithoutCancel(ctx), sessionID, workflowID, Cancel)
		return err
	})
}
