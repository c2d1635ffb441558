package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
	webhooks "github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/problem"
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

// Definition is one stored version of a workflow.
type Definition struct {
	SessionID  string          `json:"sessionId"`
	WorkflowID string          `json:"workflowId"`
	Version    int             `json:"version"`
	Sequence   uint64          `json:"sequence"` // of its ordo.workflow message
	Text       json.RawMessage `json:"definition"`

	ReadsBus bool `json:"-"`
	// Graph is only to be looked at, and is nil if the definition no longer compiles.
	Graph *engine.Workflow `json:"-"`
}

func (w *workflow) definition() Definition {
	return Definition{w.stored.SessionID, w.stored.WorkflowID, w.stored.Version, w.sequence, w.stored.Definition, w.hold != nil, w.compiled}
}

// Definition returns the current version of a workflow.
func (r *Runner) Definition(sessionID, workflowID string) (Definition, error) {
	if w := r.find(name{sessionID, workflowID}); w != nil {
		return w.definition(), nil
	}
	return Definition{}, errNoWorkflow(sessionID, workflowID)
}

func errNoWorkflow(sessionID, workflowID string) error {
	return problem.New(problem.NotFound, "the session %.300q has no workflow %.300q", sessionID, workflowID).Fix("see `ordo status` for the names")
}

// Definitions returns the current versions, by session and id.
func (r *Runner) Definitions() (all []Definition) {
	for _, w := range r.all() {
		all = append(all, w.definition())
	}
	return all
}

// Compile returns a graph of the caller's own, which it must close.
func (r *Runner) Compile(d Definition) (*engine.Workflow, error) {
	return r.recompile(storedWorkflow{stamped{stateFormat, name{d.SessionID, d.WorkflowID}}, d.Version, d.Text})
}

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

func (r *Runner) announce(steps []*step) {
	if runs := r.attachedRuns(); runs != nil {
		changes := make([]Change, len(steps))
		for i, s := range steps {
			changes[i] = s.Change
		}
		runs.Applied(changes)
	}
}

// Webhook finds the workflow whose WEBHOOK_TRIGGER has a path. The options are nil if none has.
func (r *Runner) Webhook(sessionID, path string) (workflowID string, _ *webhooks.WebhookOptions) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n, w := range r.workflows {
		if n.SessionID != sessionID || w.compiled == nil {
			continue
		}
		for _, step := range w.compiled.Nodes {
			if hook, is := step.Options.(*webhooks.WebhookOptions); is && hook.Path == path {
				return n.WorkflowID, hook
			}
		}
	}
	return "", nil
}

// redriveInRuns is redriveSome for a workflow that does not read the bus.
func (r *Runner) redriveInRuns(ctx context.Context, runs Runs, n name, addresses []address, done *Decided) (left []address) {
	const mostAtOnce = 64 // each is a commit
	some := addresses[:min(mostAtOnce, len(addresses))]
	for _, at := range some {
		record := r.letterAt(n, at)
		if record == nil {
			continue
		}
		stored, err := readLetter(record)
		var letter engine.DeadLetter
		if err == nil {
			letter, err = stored.forEngine()
		}
		if err == nil {
			err = runs.Redrive(ctx, n.SessionID, n.WorkflowID, stored.ExecutionID, letter, n.letterDraft(at.id, nil))
		}
		if problem.Has(err, problem.Unavailable) || err != nil && ctx.Err() != nil {
			left = append(left, at)
		} else if err != nil {
			done.refuse(1, err)
		} else {
			done.Count++
		}
	}
	return slices.Concat(addresses[len(some):], left)
}

// Check compiles a file and stores nothing. The caller must close the session. A
// bare workflow may call others, since it is checked apart from its session.
func (r *Runner) Check(fileName string, text []byte) (*engine.Session, error) {
	var report document.Report
	root := document.Parse(fileName, text, &report)
	if root == nil {
		return nil, report.Err()
	}
	def := definition.Read(root, &report)
	if def.Bare {
		def.Workflows = append(def.Workflows, calledWorkflows(def)...)
	}
	return engine.Compile(def, r.options.Catalogue, &report)
}

// calledWorkflows returns empty stand-ins for those that SUB_WORKFLOW names,
// which were checked when the whole session was applied.
func calledWorkflows(def *definition.Session) (called []*definition.Workflow) {
	for _, w := range def.Workflows {
		for _, n := range w.Nodes {
			for config := n.Config; config != nil; config = config.Get("targetConfig") {
				if id := config.Get("workflowId"); id != nil {
					called = append(called, &definition.Workflow{ID: id.Text, Source: w.Source, Partial: true})
				}
			}
		}
	}
	return called
}
