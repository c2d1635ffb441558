// Package runner is where workflows meet the bus: it keeps their definitions
// in the journal, feeds them from the relay, and commits what they publish.
//
// A workflow's outputs and its read position are stored in one atomic batch,
// on condition of its previous commit. So each message has its effects on the
// bus exactly once, wherever the server is stopped.
package runner

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/wire"
)

// MaxWorkflows is how many workflows a server may hold.
const MaxWorkflows = 10000

// Options configure a Runner.
type Options struct {
	Catalogue       *node.Catalogue
	MaxPayloadBytes int // 0 is any size
	MaxMessageBytes int
	Logger          *slog.Logger
}

// Runner runs one bus's workflows. It is safe for any number of goroutines.
type Runner struct {
	bus     *bus.Bus
	options Options

	applying  sync.Mutex // held by whoever changes workflows; taken before mu
	closed    bool
	mu        sync.Mutex
	workflows map[name]*workflow
}

// workflow is one applied definition. Its fields are set before it is put in the runner's map.
type workflow struct {
	stored   storedWorkflow
	sequence uint64 // of its ordo.workflow message
	compiled *engine.Workflow
	broken   error   // why a stored definition no longer compiles
	worker   *worker // nil unless it reads the bus
}

// Start loads the stored workflows, and has each go on from its last commit.
func Start(b *bus.Bus, options Options) (*Runner, error) {
	r := &Runner{bus: b, options: options, workflows: map[name]*workflow{}}
	for record := range b.State(wire.TypeWorkflow) {
		stored, err := readState[storedWorkflow](record)
		if err != nil {
			return nil, err
		}
		r.workflows[stored.name] = &workflow{stored: stored, sequence: record.Sequence()}
	}
	for _, w := range r.workflows {
		if w.compiled, w.broken = r.recompile(w.stored); w.broken != nil {
			options.Logger.Error("a stored workflow cannot run", "workflow", w.stored.String(), "cause", w.broken)
		} else {
			w.worker = r.startWorker(w, nil)
		}
	}
	return r, nil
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
	session, err := engine.Compile(def, r.options.Catalogue, &report)
	if err != nil {
		return nil, err
	}
	return session.Workflows[0], nil
}

// stop ends a workflow's reading, once it has committed what it has done.
func (w *workflow) stop() {
	if w.worker != nil {
		w.worker.stop()
	}
}

func (r *Runner) release(w *workflow) {
	w.stop()
	if w.compiled == nil {
		return
	}
	if err := w.compiled.Close(); err != nil {
		r.options.Logger.Warn("a workflow's nodes did not close cleanly", "workflow", w.stored.String(), "cause", err)
	}
}

// Close stops every workflow.
func (r *Runner) Close() {
	r.applying.Lock()
	defer r.applying.Unlock()
	r.closed = true
	var stopping sync.WaitGroup
	for _, w := range r.workflows {
		stopping.Go(func() { r.release(w) })
	}
	stopping.Wait()
}

// The states of a workflow.
const (
	Running = "RUNNING" // it reads the bus
	Stopped = "STOPPED" // on an error, with its position kept
	Ready   = "READY"   // it has no BUS_TRIGGER
)

// Status describes a workflow.
type Status struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	Version    int    `json:"version"`
	State      string `json:"state"`
	// Position is how far its outputs are on the bus, and Lag how much of the journal lies beyond.
	Position uint64 `json:"position"`
	Lag      uint64 `json:"lag"`
	Outputs  uint64 `json:"outputs"`
	Error    string `json:"error,omitempty"`
}

// Workflows describes every workflow, by session and id.
func (r *Runner) Workflows() []Status {
	r.mu.Lock()
	workflows := slices.Collect(maps.Values(r.workflows))
	r.mu.Unlock()
	all := make([]Status, len(workflows))
	for i, w := range workflows {
		all[i] = Status{SessionID: w.stored.SessionID, WorkflowID: w.stored.WorkflowID, Version: w.stored.Version, State: Ready}
		if w.broken != nil {
			all[i].State, all[i].Error = Stopped, w.broken.Error()
		} else if w.worker != nil {
			w.worker.describe(&all[i])
		}
	}
	slices.SortFunc(all, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.SessionID, b.SessionID), cmp.Compare(a.WorkflowID, b.WorkflowID))
	})
	return all
}
