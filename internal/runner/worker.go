package runner

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

// outset is the last commit of a workflow, from which a worker goes on.
type outset struct {
	at       progress
	version  uint64           // the commit's sequence number
	stored   *runstate.Stored // nil if nothing of the run is saved
	snapshot *cache.Snapshot  // for a new workflow that starts with the cache; the worker closes it
	renew    bool             // a person has it go on, so its nodes get new deadlines and failure budgets
}

func (r *Runner) loadOutset(n name) (from outset, err error) {
	if from.at, from.version, err = r.loadProgress(n); err == nil {
		key := from.at.run()
		from.stored = runstate.Load(r.bus, func(k runstate.Key) bool { return k == key })[key]
	}
	return from, err
}

// worker is the goroutine that runs one version of a workflow, until it is stopped or fails.
type worker struct {
	runner   *Runner
	workflow *workflow
	name     name
	triggers []*trigger
	ctx      context.Context
	cancel   context.CancelFunc
	done     chan struct{}
	requests chan request

	committed atomic.Pointer[progress]
	// busy is false only while all that the subscription has handed over is committed, or had no effect.
	busy atomic.Bool

	mu           sync.Mutex
	subscription *relay.Subscription // while it follows the stream
	shown        uint64              // the position last reported
	waiting      error
	failure      *halt
}

// halt is why a workflow has stopped.
type halt struct {
	error
	sequence uint64 // the message at fault, if any
	nodeID   string // the node at fault, if any
	lost     bool   // retention has passed what it needs
	at       time.Time
}

func (h *halt) Unwrap() error { return h.error }

// request is work that must be done on the worker's goroutine, between two commits.
type request struct {
	do        func(*shift) error
	onlyLooks bool
	answer    chan error
}

// launch holds retention back for a workflow, and starts its worker if it has a definition to run.
func (r *Runner) launch(w *workflow, from outset) {
	n := w.stored.name
	if w.hold = r.bus.Hold("workflow "+n.String(), from.at.keepFrom()); w.broken != nil {
		return
	}
	k := &worker{runner: r, workflow: w, name: n, triggers: triggersOf(w.compiled), done: make(chan struct{}), requests: make(chan request)}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	k.committed.Store(new(from.at))
	k.busy.Store(true)
	letAnswersOvertake(w.compiled)
	w.worker = k
	go k.live(from)
}

// letAnswersOvertake keeps a slow answer from outside from holding back the others.
func letAnswersOvertake(w *engine.Workflow) {
	for _, n := range w.Nodes {
		if !n.Plan.Unordered && (n.Type.Restricted || n.Type.Name == "SUB_WORKFLOW") {
			n.Plan.Unordered = true
		}
	}
}

// live works until the worker is stopped or fails. A failure takes back all that
// was not committed. That is then done again, up to the message at fault, so
// that the workflow stops just before it.
func (k *worker) live(from outset) {
	defer close(k.done)
	var failure *halt
	for stopBefore := uint64(math.MaxUint64); ; {
		for _, t := range k.triggers {
			t.begin(k.runner.bus.Journal.Bus(), k.name)
		}
		err := k.workShift(from, stopBefore)
		if k.ctx.Err() != nil || k.runner.Ousted() {
			return
		} else if errors.Is(err, errCaughtUp) {
			break
		}
		if failure, _ = errors.AsType[*halt](err); failure == nil {
			failure = &halt{error: err, lost: problem.Has(err, problem.PositionLost)}
		}
		if failure.sequence >= stopBefore || failure.sequence <= k.committed.Load().reading()+1 {
			break
		}
		renew := from.renew
		if from, err = k.runner.loadOutset(k.name); err != nil {
			break
		}
		stopBefore, from.renew = failure.sequence, renew
	}
	k.runner.options.Logger.Error("a workflow has stopped; apply a mended file, or skip the message", "workflow", k.name.String(), "cause", failure)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.failure, failure.at = failure, time.Now().UTC()
}

// reading is how far the workflow is through what it reads now: the cache, or else the stream.
func (p *progress) reading() uint64 {
	if p.Cached < p.Start {
		return p.Cached
	}
	return p.Through
}

func (k *worker) stop() {
	k.cancel()
	<-k.done
}

func (k *worker) halted() *halt {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure
}

func (k *worker) failed() bool { return k.halted() != nil }

// ask has the worker commit, call do, and commit what that changed.
func (k *worker) ask(ctx context.Context, do func(*shift) error) error {
	return k.submit(ctx, request{do: do})
}

// look is ask for a function that changes nothing. The position alone is not
// committed for it, so that asking again and again adds nothing to the journal.
func (k *worker) look(ctx context.Context, see func(*shift) error) error {
	return k.submit(ctx, request{do: see, onlyLooks: true})
}

func (k *worker) submit(ctx context.Context, r request) error {
	r.answer = make(chan error, 1)
	select {
	case k.requests <- r:
	case <-ctx.Done():
		return ctx.Err()
	case <-k.done:
		if failure := k.halted(); failure != nil {
			return problem.New(problem.Conflict, "workflow %s has stopped", k.name).Fix("apply a mended file, or skip the message; `ordo status` says which")
		}
		return problem.New(problem.Unavailable, "workflow %s is being replaced or closed", k.name).Fix("try again")
	}
	return <-r.answer
}

func (k *worker) describe(s *Status) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.subscription != nil {
		// In this order: the worker is marked busy before it comes back for more.
		if reached, _ := k.subscription.Reached(); !k.busy.Load() {
			k.shown = max(k.shown, reached)
		}
	}
	committed := k.committed.Load()
	s.State, s.Position, s.Outputs, s.Unfinished = Running, max(k.shown, committed.Through), committed.Outputs, committed.Unfinished
	switch {
	case k.failure != nil:
		s.State, s.Error, s.StoppedAt, s.Position = Stopped, k.failure.Error(), k.failure.sequence, committed.Through
	case k.waiting != nil:
		s.State, s.Error = Waiting, k.waiting.Error()
	}
}
