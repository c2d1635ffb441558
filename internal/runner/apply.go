package runner

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// What applying a file does to a workflow.
const (
	Created   = "CREATED"
	Updated   = "UPDATED"
	Unchanged = "UNCHANGED"
	Removed   = "REMOVED" // its session's file no longer has it
)

// Applied is the result of applying a file.
type Applied struct {
	Workflows []Change     `json:"workflows"`
	Warnings  problem.List `json:"warnings,omitempty"`
}

// Change says what became of one workflow.
type Change struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId"`
	Change     string `json:"change"`
	Version    int    `json:"version"`
	// From is the first sequence number that it will read; 0 if it has no BUS_TRIGGER.
	From uint64 `json:"from,omitempty"`
	// Cache says that it has yet to read the cache as it was when first applied.
	Cache bool `json:"cache,omitempty"`
}

// step is one workflow's part in an apply.
type step struct {
	Change
	old, next *workflow // either may be nil
	restart   bool
	snapshot  *cache.Snapshot // for a new workflow that starts with the cache
	index     uint64          // of its ordo.workflow record in the batch
}

// Apply stores a file's workflows, all or none. A session's file replaces the
// whole session. A changed workflow goes on from where the old one stopped,
// and one that had stopped on an error tries again. With dryRun nothing changes.
func (r *Runner) Apply(fileName string, text []byte, dryRun bool) (Applied, error) {
	session, err := engine.Load(fileName, text, r.options.Catalogue)
	if err != nil {
		return Applied{}, err
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	steps, err := r.plan(session)
	if err == nil {
		err = r.carryOut(session, steps, dryRun)
	}
	result := Applied{Warnings: session.Warnings}
	for _, s := range steps {
		result.Workflows = append(result.Workflows, s.Change)
		if s.next != nil && (err != nil || dryRun || !s.restart) {
			r.release(s.next)
		}
	}
	return result, err
}

func (r *Runner) plan(session *engine.Session) (steps []*step, _ error) {
	count := len(r.workflows)
	for _, compiled := range session.Workflows {
		n := name{compiled.SessionID, compiled.ID}
		next := &workflow{compiled: compiled, stored: storedWorkflow{stamped{stateFormat, n}, 1, compiled.Definition.Source.JSON()}}
		s := &step{Change: Change{Change: Created}, old: r.workflows[n], next: next, restart: true}
		switch {
		case s.old == nil:
			count++
		case bytes.Equal(s.old.stored.Definition, next.stored.Definition):
			s.Change.Change, next.stored.Version, next.sequence = Unchanged, s.old.stored.Version, s.old.sequence
			s.restart = s.old.broken != nil || s.old.worker != nil && s.old.worker.failed()
		default:
			s.Change.Change, next.stored.Version = Updated, s.old.stored.Version+1
		}
		s.SessionID, s.WorkflowID, s.Version = n.SessionID, n.WorkflowID, next.stored.Version
		steps = append(steps, s)
	}
	kept := len(steps)
	for n, old := range r.workflows {
		if n.SessionID == session.Definition.ID && !session.Definition.Bare && session.Workflow(n.WorkflowID) == nil {
			steps = append(steps, &step{Change: Change{SessionID: n.SessionID, WorkflowID: n.WorkflowID, Change: Removed, Version: old.stored.Version}, old: old, restart: true})
			count--
		}
	}
	slices.SortFunc(steps[kept:], func(a, b *step) int { return strings.Compare(a.WorkflowID, b.WorkflowID) })
	switch {
	case r.closed:
		return steps, problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")
	case count > MaxWorkflows:
		return steps, problem.New(problem.LimitReached, "the server would have %d workflows", count).Fix("keep to %d", MaxWorkflows)
	}
	return steps, nil
}

func (r *Runner) carryOut(session *engine.Session, steps []*step, dryRun bool) (err error) {
	var batch stateBatch
	for _, s := range steps {
		if s.old != nil && s.restart && !dryRun {
			s.old.stop()
		}
		if err == nil {
			err = r.prepare(s, &batch)
		}
	}
	if def := session.Definition; !def.Bare {
		stored := storedSession{stateFormat, def.Source.Without("workflows").JSON()}
		batch.add(wire.SystemDraft(wire.TypeSession, wire.SystemApplicationName, topicPart(def.ID), stored))
	}
	var first uint64
	if err == nil && !dryRun && batch.count > 0 {
		first, err = r.bus.Sequencer.Commit(wire.Atomic(batch.records))
	}
	for _, s := range steps {
		if (err != nil || dryRun) && s.snapshot != nil {
			s.snapshot.Close()
		}
		switch {
		case dryRun || !s.restart:
		case err == nil:
			r.replace(s, first)
		case s.old != nil && s.old.worker != nil:
			resumed := *s.old
			resumed.worker = r.startWorker(&resumed, nil)
			r.put(resumed.stored.name, &resumed)
		}
	}
	return err
}

type stateBatch struct {
	records []byte
	count   uint64
}

func (b *stateBatch) add(d *wire.Draft) {
	b.records = wire.AppendRecord(b.records, d)
	b.count++
}

// prepare adds a step's records to the batch, and works out where its workflow starts.
func (r *Runner) prepare(s *step, batch *stateBatch) error {
	n := name{s.SessionID, s.WorkflowID}
	at, version, err := r.loadProgress(n)
	if err != nil {
		return err
	}
	var triggers []*trigger
	if s.next == nil {
		batch.add(n.draft(wire.TypeWorkflow, nil))
	} else if triggers = triggersOf(s.next.compiled); s.Change.Change != Unchanged {
		s.index = batch.count
		batch.add(n.draft(wire.TypeWorkflow, s.next.stored))
	}
	if len(triggers) == 0 {
		if version != 0 {
			batch.add(n.draft(wire.TypeCommit, nil))
		}
		return nil
	}
	if version == 0 {
		at, s.snapshot = r.firstProgress(n, triggers)
		batch.add(n.draft(wire.TypeCommit, at).If(0))
	}
	s.From, s.Cache = at.Through+1, at.Cached < at.Start
	return nil
}

func (r *Runner) firstProgress(n name, triggers []*trigger) (at progress, snapshot *cache.Snapshot) {
	has := func(from string) bool {
		return slices.ContainsFunc(triggers, func(t *trigger) bool { return t.from == from })
	}
	r.bus.Relay.View(func(c *cache.Cache, head uint64) {
		at = progress{stamped: stamped{stateFormat, n}, Start: head, Cached: head, Through: head}
		if has(fromCache) {
			at.Cached, snapshot = 0, c.Snapshot(head)
		}
	})
	if has(fromStart) {
		at.Through = r.bus.Journal.Oldest() - 1
	}
	return at, snapshot
}

// loadProgress returns a workflow's last commit and its sequence number, which is 0 if there is none.
func (r *Runner) loadProgress(n name) (at progress, version uint64, err error) {
	key := wire.AppendKey(nil, wire.TypeCommit, &n.draft(wire.TypeCommit, nil).Header.Topic)
	r.bus.Relay.View(func(c *cache.Cache, _ uint64) {
		if record := c.Get(key); record != nil {
			version = record.Sequence()
			at, err = readState[progress](record)
		}
	})
	return at, version, err
}

func (r *Runner) replace(s *step, first uint64) {
	if s.old != nil {
		r.release(s.old)
	}
	if s.next != nil {
		if s.Change.Change != Unchanged {
			s.next.sequence = first + s.index
		}
		s.next.worker = r.startWorker(s.next, s.snapshot)
	}
	r.put(name{s.SessionID, s.WorkflowID}, s.next)
}

func (r *Runner) put(n name, w *workflow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w == nil {
		delete(r.workflows, n)
	} else {
		r.workflows[n] = w
	}
}
