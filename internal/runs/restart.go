package runs

import (
	"context"
	"errors"
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/wire"
)

func (t *Trace) again() *launch {
	return &launch{
		Request: Request{SessionID: t.sessionID, WorkflowID: t.workflowID, Payload: t.start, Initiator: t.initiator, Trace: t.inTrace()},
		id:      newID(), restartOf: t.id, sources: t.sources,
	}
}

// Restart stops a run, and starts another with its payload under the current
// definition. From a node, unless nodeID is "", the nodes before it do not work
// again. With retry that node must have failed.
func (s *Service) Restart(ctx context.Context, id, nodeID string, retry bool) (string, error) {
	t, err := s.Trace(id)
	if err != nil {
		return "", err
	}
	// What is going to be refused must not cost the old run its life.
	p, err := s.acquire(t.sessionID, t.workflowID, 0)
	if err != nil {
		return "", err
	}
	defer s.release(p)
	l := t.again()
	if nodeID != "" {
		if t.place(nodeID) == 0 || p.graph.Node(nodeID) == nil {
			return "", errNoNode(id, nodeID)
		}
		if status := t.Status().Tasks[t.place(nodeID)-1].Status; retry && status != engine.Failed.String() && status != engine.TimedOut.String() {
			return "", problem.New(problem.Usage, "node %q is %s, and only one that failed or timed out is retried", nodeID, status).Fix("restart from it instead")
		}
		l.prepare = func(w *engine.Workflow) (func(*engine.Run) error, error) { return t.replay(w, nodeID) }
		if _, err := l.prepare(p.graph); err != nil {
			return "", err
		}
	}
	if p.autoStart {
		s.stopAutomatic(t.sessionID, t.workflowID)
	}
	if err := s.Stop(ctx, id, Cancel, true); err != nil && !problem.Has(err, problem.Conflict) {
		return "", err
	}
	_, err = s.launch(l)
	return l.id, err
}

// Recover goes on with an ABORTED run as a new one, from the nodes that had not finished.
func (s *Service) Recover(id string) (string, error) {
	t, err := s.Trace(id)
	if err != nil {
		return "", err
	}
	status := t.Status()
	current, err := s.runner.Definition(t.sessionID, t.workflowID)
	switch {
	case status.Status != engine.Aborted.String():
		return "", problem.New(problem.Conflict, "run %s is %s, and only an ABORTED one is recovered", id, status.Status).Fix("restart it instead")
	case err != nil || current.Sequence != t.definition:
		return "", problem.New(problem.Conflict, "the workflow has changed since run %s", id).Fix("restart it instead")
	case !slices.ContainsFunc(status.Tasks, func(task Task) bool { return task.Status == engine.Aborted.String() }):
		return "", problem.New(problem.Conflict, "every node of run %s had finished", id)
	}
	l := t.again()
	l.id = node.NewSeed("recover", id).UUID() // so that it happens once
	l.prepare = func(w *engine.Workflow) (func(*engine.Run) error, error) { return t.replay(w, "") }
	if _, err = s.launch(l); errors.Is(err, errExists) {
		err = problem.New(problem.Conflict, "run %s has been recovered, as run %s", id, l.id)
	}
	return l.id, err
}

// replay returns how a new run goes on from this one. A node works again if it is
// the one named, had not finished, or comes after such a node.
func (t *Trace) replay(w *engine.Workflow, nodeID string) (func(*engine.Run) error, error) {
	ends := map[nodeName]engine.Status{}
	for e := range t.of(kindTask) {
		ends[t.nodeAt(e.node)] = engine.Status(e.number)
	}
	finished := map[*engine.Node]engine.Status{}
	unfinished := func(n *engine.Node) bool { _, done := finished[n]; return !done }
	for _, n := range w.Nodes {
		status, waitsFor := ends[nodeName{n.ID, n.Type.Name}], slices.IndexFunc(n.Parents(), unfinished)
		if n.ID == nodeID && waitsFor >= 0 {
			return nil, problem.New(problem.Usage, "node %q comes before %q, and had not finished in run %s", n.Parents()[waitsFor].ID, nodeID, t.id).
				Fix("restart from an earlier node, or the whole run")
		} else if n.ID != nodeID && waitsFor < 0 && (status == engine.Success || status == engine.Skipped) {
			finished[n] = status
		}
	}
	for _, n := range w.Nodes {
		for _, parent := range n.Parents() {
			lost := parent.Policy.Checkpoint == engine.KeepNone || t.cut(kindOutput, t.place(parent.ID))
			if lost && unfinished(n) && finished[parent] == engine.Success {
				return nil, problem.New(problem.Usage, "the outputs of node %q were not kept in run %s", parent.ID, t.id).
					Fix("restart from an earlier node, or the whole run")
			}
		}
	}
	var outputs []engine.Recorded
	var d node.Decoder
	for e := range t.of(kindOutput) {
		if from := w.Node(t.nodeAt(e.node).id); !unfinished(from) {
			if from.Policy.Checkpoint == engine.KeepLast {
				outputs = slices.DeleteFunc(outputs, func(earlier engine.Recorded) bool { return earlier.From == from })
			}
			outputs = append(outputs, engine.Recorded{From: from, Port: e.text, Item: d.Read(e.data).Item()})
		}
	}
	return func(run *engine.Run) error {
		run.Replay(finished, outputs)
		return nil
	}, d.Err()
}

// Redrive gives a dead letter to its run. If that has ended, or its definition has been replaced,
// a new run takes the letter on from its node, under the current definition. A part
// of a split stays with its run while that lasts, since the other parts are there.
func (s *Service) Redrive(ctx context.Context, sessionID, workflowID, id string, letter engine.DeadLetter, void *wire.Draft) error {
	current, _ := s.runner.Definition(sessionID, workflowID) // one that has gone has no sequence number
	if x := s.find(id); x != nil && (x.definition == current.Sequence || letter.Input.Split != nil) {
		err := x.act(ctx, func() error {
			err := x.run.Requeue(letter, node.DefaultPort)
			if err == nil {
				x.Batch.Add(void)
			}
			return err
		})
		if errors.Is(err, engine.ErrBusy) {
			return problem.From(err, problem.Unavailable)
		} else if !problem.Has(err, problem.Conflict) && !problem.Has(err, problem.Closed) {
			return err
		}
	}
	l := &launch{Request: Request{SessionID: sessionID, WorkflowID: workflowID}, id: newID(), restartOf: id, with: void, redrive: true}
	l.Trace = traceid.Of(&letter.Input.Message)
	var earlier *Status
	if t, err := s.Trace(id); err == nil {
		l.Payload, l.Initiator, earlier = t.start, t.initiator, t.Status()
	}
	l.prepare = func(w *engine.Workflow) (func(*engine.Run) error, error) {
		if at := w.Node(letter.NodeID); at != nil && at.Type.Category == node.Trigger {
			return nil, problem.New(problem.Conflict, "the letter is at the trigger %q, and workflow %s/%s no longer reads the bus", at.ID, sessionID, workflowID).
				Fix("start a run with its payload, and drop the letter")
		} else if earlier != nil && earlier.lostGroupOf(w, &letter) {
			return nil, problem.New(problem.Conflict, "run %s ended %s with the other parts of the letter's split, so it would be rejoined alone", id, earlier.Status).
				Fix("start or restart the run, and drop the letter")
		}
		return func(run *engine.Run) error {
			skipped := map[*engine.Node]engine.Status{}
			for _, n := range w.Triggers() {
				skipped[n] = engine.Skipped
			}
			run.Replay(skipped, nil)
			err := run.Requeue(letter, node.DefaultPort)
			run.Pause() // the letter must be out of the journal before it can fail again
			return err
		}, nil
	}
	x, err := s.launch(l)
	if err != nil {
		return err
	}
	_ = x.act(s.ctx, func() error { x.run.Resume(); return nil }) // or else the next start resumes it
	return nil
}

// lostGroupOf reports whether a letter's split was cut short before it had been rejoined.
func (s *Status) lostGroupOf(w *engine.Workflow, letter *engine.DeadLetter) bool {
	at := w.Node(letter.NodeID)
	return letter.Input.Split != nil && at != nil && slices.ContainsFunc(s.Tasks, func(task Task) bool {
		later := w.Node(task.NodeID)
		return later != nil && later.RejoinsAfter(at) && !task.EndTime.IsZero() && task.Status != engine.Success.String()
	})
}

// Dropped lets splits close that wait for letters which are no longer stored.
func (s *Service) Dropped(sessionID, workflowID string) {
	for _, x := range s.executions(sessionID, workflowID) {
		_ = x.act(s.ctx, func() error { x.discardDropped(); return nil }) // or else the next start does it
	}
}

func (x *execution) discardDropped() {
	if x.run == nil {
		return
	}
	for _, letter := range x.run.KeptLetters() {
		if !x.Keeps(&letter) {
			x.run.Discard(letter)
		}
	}
}
