// Package runner is where workflows meet the bus: it keeps their definitions
// in the journal, feeds them from the relay, and commits what they publish.
//
// A workflow's outputs, its read position and the changes to its run are stored
// in one atomic batch, on condition of its previous commit. Whatever goes wrong,
// it goes on from its last commit. So each message has its effects on the bus
// exactly once, wherever the server is stopped.
package runner

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// MaxWorkflows is how many workflows a server may hold.
const MaxWorkflows = 10000

// Options configure a Runner.
type Options struct {
	Catalogue       *node.Catalogue
	MaxPayloadBytes int // 0 is any size
	MaxMessageBytes int
	// StateBytes is the budget of run state and dead letters; 0 is the default.
	StateBytes int64
	Logger     *slog.Logger
	// Groups is shared by bus workflows and runs.
	Groups engine.Groups
	// Tracer, unless nil, gets the spans of both.
	Tracer engine.Tracer
	// Current is set on a cluster's node, and fails unless that is certainly the active one.
	Current func() error
}

// Runner runs one bus's workflows. It is safe for any number of goroutines.
type Runner struct {
	bus     *bus.Bus
	options Options
	ledger  *runstate.Ledger
	store   *runstate.Store

	rereading chan struct{} // full while a workflow rebuilds a past cache, which takes much memory
	deciding  sync.Mutex    // held by whoever takes dead letters out

	runs     Runs // set once attached is closed
	attached chan struct{}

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
	meter    *meter
	broken   error     // why a stored definition no longer compiles
	worker   *worker   // nil unless it reads the bus
	hold     *bus.Hold // likewise, but a broken one has it too
}

// Start loads the stored workflows, and has each go on from its last commit.
func Start(b *bus.Bus, options Options) (*Runner, error) {
	options.Catalogue = options.Catalogue.Journaled()
	r := &Runner{
		bus: b, options: options, ledger: runstate.NewLedger(b, options.StateBytes),
		rereading: make(chan struct{}, 1), attached: make(chan struct{}), workflows: map[name]*workflow{},
	}
	var err error
	if r.store, err = runstate.LoadStore(r.ledger); err != nil {
		return nil, err
	}
	for record := range b.State(wire.TypeWorkflow) {
		stored, err := readState[storedWorkflow](record)
		if err != nil {
			return nil, err
		}
		r.workflows[stored.name] = &workflow{stored: stored, sequence: record.Sequence(), meter: newMeter()}
	}
	runs := runstate.Load(b, func(k runstate.Key) bool { return strings.HasPrefix(k.Run, busRunPrefix) })
	r.mu.Lock() // which keeps the workers from counting the workflows meanwhile
	for n, w := range r.workflows {
		at, version, err := r.loadProgress(n)
		if err == nil {
			w.compiled, err = r.recompile(w.stored)
		}
		if w.broken = err; err != nil {
			options.Logger.Error("a stored workflow cannot run", "workflow", n.String(), "cause", err)
		}
		if version != 0 {
			r.launch(w, outset{at: at, version: version, stored: runs[at.run()]})
			delete(runs, at.run())
		}
		if at.Format != stateFormat && version != 0 {
			maps.DeleteFunc(runs, func(k runstate.Key, _ *runstate.Stored) bool { return k.Owner == n.owner() })
		}
	}
	r.mu.Unlock()
	for _, leftOver := range runs {
		r.erase(leftOver)
	}
	return r, nil
}

// erase removes the state of a workflow that has gone. If it cannot, the next start does.
func (r *Runner) erase(stored *runstate.Stored) {
	if err := r.ledger.Erase(stored); err != nil {
		r.options.Logger.Warn("the state of a removed workflow is still stored", "workflow", stored.Key.Source+"/"+stored.Key.Group, "cause", err)
	}
}

func (r *Runner) find(n name) *workflow {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workflows[n]
}

func (r *Runner) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.workflows)
}

// all returns the workflows, by session and id.
func (r *Runner) all() []*workflow {
	r.mu.Lock()
	workflows := slices.Collect(maps.Values(r.workflows))
	r.mu.Unlock()
	slices.SortFunc(workflows, func(a, b *workflow) int {
		return cmp.Or(cmp.Compare(a.stored.SessionID, b.stored.SessionID), cmp.Compare(a.stored.WorkflowID, b.stored.WorkflowID))
	})
	return workflows
}

// stop ends a workflow's reading, once it has committed what it has done.
func (w *workflow) stop() {
	if w.worker != nil {
		w.worker.stop()
	}
}

func (r *Runner) release(w *workflow) {
	if w.stop(); w.hold != nil {
		w.hold.Release()
	}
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
		// Its hold stays, or retention could overtake it while the server closes.
		held := *w
		held.hold = nil
		stopping.Go(func() { r.release(&held) })
	}
	stopping.Wait()
}
