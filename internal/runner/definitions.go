package runner

import (
	"encoding/json"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	webhooks "github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/problem"
)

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

func (r *Runner) recompile(stored storedWorkflow) (*engine.Workflow, error) {
	var report document.Report
	root := document.Parse(stored.String(), stored.Definition, &report)
	if root == nil {
		return nil, report.Err()
	}
	def := definition.Read(root, &report)
	// The definition lacks its session, and the key that it was listed under there.
	def.ID = stored.SessionID
	for _, w := range def.Workflows {
		w.ID = stored.WorkflowID
	}
	def.Workflows = append(def.Workflows, calledWorkflows(def)...)
	session, err := engine.Compile(def, r.options.Catalogue, &report)
	if err != nil {
		return nil, err
	}
	return session.Workflows[0], nil
}
