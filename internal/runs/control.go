package runs

import (
	"context"
	"slices"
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
	_, err = s.stopDescendants(ctx, s.SessionOf(id), []string{id}, mode)
	return err
}

func (s *Service) stopDescendants(ctx context.Context, sessionID string, ancestors []string, mode Mode) ([]string, error) {
	family := map[string]bool{}
	for _, id := range ancestors {
		family[id] = true
	}
	var found []*execution
	for _, x := range s.executions(sessionID, "") { // a parent is older than its children
		if family[x.parentID] || family[x.rootID] {
			family[x.id], found = true, append(found, x)
		}
	}
	return s.stopEach(ctx, found, mode)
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

// StopAll stops a workflow's runs, or with workflowID "" a session's, and returns
// their ids. With tree it stops their children and theirs, or a bus workflow's.
func (s *Service) StopAll(ctx context.Context, sessionID, workflowID string, mode Mode, tree bool) ([]string, error) {
	ids, err := s.stopEach(ctx, s.executions(sessionID, workflowID), mode)
	if err != nil || !tree {
		return ids, err
	}
	more, err := s.stopDescendants(ctx, sessionID, slices.Concat(ids, []string{busHeading(sessionID, workflowID).id}), mode)
	return append(ids, more...), err
}

// stopEach takes those that wait first, or they would begin as the others end,
// and parents before their children, whose ends would fail them. all is oldest first.
func (s *Service) stopEach(ctx context.Context, all []*execution, mode Mode) (ids []string, err error) {
	var rounds [][]*execution
	roundOf := map[string]int{}
	for _, x := range all {
		round := 0
		if !s.isQueued(x) {
			round = roundOf[x.parentID] + 1
		}
		for roundOf[x.id] = round; len(rounds) <= round; {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], x)
	}
	for _, round := range rounds {
		var stopping sync.WaitGroup
		errs, room := make([]error, len(round)), make(chan struct{}, 256) // side by side, so that they share syncs
		for i, x := range round {
			room <- struct{}{}
			stopping.Go(func() {
				errs[i] = x.act(ctx, func() error { return x.stop(mode) })
				<-room
			})
		}
		stopping.Wait()
		for i, stopErr := range errs {
			if stopErr == nil {
				ids = append(ids, round[i].id)
			} else if !problem.Has(stopErr, problem.Conflict) {
				err = stopErr
			}
		}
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
// with unfinished work, unless force, which cancels that and its child runs. The history stays.
func (s *Service) Delete(ctx context.Context, sessionID, workflowID string, force bool) error {
	runs, messages := len(s.executions(sessionID, workflowID)), 0
	for _, w := range s.runner.Workflows() {
		if w.SessionID == sessionID && picks(workflowID, w.WorkflowID) {
			messages += w.Unfinished
		}
	}
	if runs+messages > 0 && !force {
		what := "session " + sessionID
		if workflowID != "" {
			what = "workflow " + sessionID + "/" + workflowID
		}
		return problem.New(problem.Conflict, "%s has unfinished work (runs: %d, bus messages: %d)", what, runs, messages).
			Fix("let it finish, or delete with force to give it up")
	}
	return s.runner.Delete(sessionID, workflowID, func() error {
		_, err := s.StopAll(context.WithoutCancel(ctx), sessionID, workflowID, Cancel, true)
		return err
	})
}
