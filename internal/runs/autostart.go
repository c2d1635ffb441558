package runs

import (
	"errors"
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// autoStarted records that a definition has had its run, which may since have ended.
type autoStarted struct {
	Format     int    `json:"format"`
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	Definition uint64 `json:"definition"`
}

var errScheduled = errors.New("a schedule with autoStart has one run")

func errHasRun(x *execution) error {
	return problem.New(problem.Conflict, "workflow %s/%s is going as run %s, and %w", x.sessionID, x.workflowID, x.id, errScheduled).Fix("stop that run first")
}

func autoDraft(sessionID, workflowID string, state any) *wire.Draft {
	return wire.SystemDraft(wire.TypeRun, autoSource, node.NewSeed(sessionID, workflowID).String(), state)
}

func startsItself(d runner.Definition) bool {
	return d.Graph != nil && !d.ReadsBus && hasAutoStart(d.Graph)
}

func hasAutoStart(w *engine.Workflow) bool {
	return slices.ContainsFunc(w.Nodes, func(n *engine.Node) bool {
		schedule, is := n.Options.(*trigger.ScheduleOptions)
		return is && schedule.AutoStart
	})
}

// Applied replaces the runs that autoStart keeps.
func (s *Service) Applied(changes []runner.Change) {
	for _, c := range changes {
		s.renewAutomatic(c.SessionID, c.WorkflowID)
	}
	s.sweep()
}

// restoreAutomatic finishes what a crash kept Applied from doing.
func (s *Service) restoreAutomatic(started []autoStarted) {
	marks := map[[2]string]uint64{}
	for _, mark := range started {
		marks[[2]string{mark.SessionID, mark.WorkflowID}] = mark.Definition
	}
	for _, x := range s.executions("", "") {
		if x.automatic {
			marks[[2]string{x.sessionID, x.workflowID}] += 0
		}
	}
	for _, d := range s.runner.Definitions() {
		if startsItself(d) {
			marks[[2]string{d.SessionID, d.WorkflowID}] += 0
		}
	}
	for name, sequence := range marks {
		if d, err := s.runner.Definition(name[0], name[1]); err != nil || d.Sequence != sequence {
			s.renewAutomatic(name[0], name[1])
		}
	}
}

// renewAutomatic takes the mark away first, so that the next start does it again if this is cut short.
func (s *Service) renewAutomatic(sessionID, workflowID string) {
	var err error
	void := autoDraft(sessionID, workflowID, nil)
	if s.bus.Relay.Value(wire.AppendKey(nil, wire.TypeRun, &void.Header.Topic)).Sequence != 0 {
		var batch runstate.Batch
		batch.Add(void)
		_, err = s.runner.Ledger().Commit(&batch)
	}
	s.stopAutomatic(sessionID, workflowID)
	if d, gone := s.runner.Definition(sessionID, workflowID); gone == nil && err == nil && startsItself(d) {
		_, err = s.launch(&launch{
			Request: Request{SessionID: sessionID, WorkflowID: workflowID, Initiator: "autoStart"}, id: newID(),
			with: autoDraft(sessionID, workflowID, autoStarted{format, sessionID, workflowID, d.Sequence}),
		})
	}
	if err != nil && !errors.Is(err, errScheduled) && !s.runner.Ousted() { // someone has started it, or the next start does
		s.logger.Error("a schedule has not started; apply it again", "workflow", sessionID+"/"+workflowID, "cause", err)
	}
}

func (s *Service) stopAutomatic(sessionID, workflowID string) {
	s.mu.Lock()
	x := s.scheduled[[2]string{sessionID, workflowID}]
	if s.mu.Unlock(); x != nil {
		_ = s.Stop(s.ctx, x.id, Kill, true) // it may have ended meanwhile
	}
}
