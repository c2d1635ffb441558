package runner

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Session is a stored session.
type Session struct {
	ID string
	// Text is its file without the workflows; nil if only bare workflows have joined it.
	Text      json.RawMessage
	Workflows []Definition
}

// Sessions returns every session, by id. One that has only maps left is among them, so that it can be deleted.
func (r *Runner) Sessions() ([]Session, error) {
	byID := map[string]Session{}
	for _, id := range r.store.Sessions() {
		byID[id] = Session{ID: id}
	}
	for record := range r.bus.State(wire.TypeSession) {
		stored, err := readState[storedSession](record)
		var named struct{ SessionID string }
		if err = cmp.Or(err, json.Unmarshal(stored.Definition, &named)); err != nil {
			return nil, err
		}
		byID[named.SessionID] = Session{ID: named.SessionID, Text: stored.Definition}
	}
	for _, d := range r.Definitions() {
		s := byID[d.SessionID]
		byID[d.SessionID] = Session{d.SessionID, s.Text, append(s.Workflows, d)}
	}
	all := make([]Session, 0, len(byID))
	for _, s := range byID {
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

// Delete removes a workflow, or with workflowID "" a session with its workflows and
// maps. It calls endRuns once no more can start. The session goes last, so a call
// that was cut short can be repeated.
func (r *Runner) Delete(sessionID, workflowID string, endRuns func() error) error {
	r.applying.Lock()
	defer r.applying.Unlock()
	if r.closed {
		return errClosed
	}
	var steps []*step
	for _, old := range r.all() {
		if n := old.stored.name; n.SessionID == sessionID && cmp.Or(workflowID, n.WorkflowID) == n.WorkflowID {
			steps = append(steps, &step{Change: Change{SessionID: sessionID, WorkflowID: n.WorkflowID, Change: Removed}, old: old, restart: true})
		}
	}
	if err := r.carryOut(&engine.Session{Definition: &definition.Session{Bare: true}}, steps, false); err != nil {
		return err
	}
	if err := endRuns(); err != nil || workflowID != "" {
		return err
	}
	if err := r.store.Erase(r.ledger, sessionID); err != nil {
		return err
	}
	var batch runstate.Batch
	batch.Add(wire.SystemDraft(wire.TypeSession, wire.SystemApplicationName, runstate.TopicPart(sessionID), nil))
	_, err := r.ledger.Commit(&batch)
	return err
}
