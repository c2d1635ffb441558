package runner

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	builtin "github.com/ordo-bus/ordo/internal/nodes/trigger"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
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
	// Held says what becomes of the messages and keys that the old version held.
	Held engine.Handover `json:"held,omitzero"`
	// Dropped counts the unfinished messages of one that will no longer read the bus.
	Dropped int `json:"dropped,omitempty"`
}

// step is one workflow's part in an apply.
type step struct {
	Change
	old, next *workflow // either may be nil
	restart   bool
	outset
	reads bool // the next version has a BUS_TRIGGER
	// Where its ordo.workflow record and its first commit lie in the batch.
	index, commitIndex uint64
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
	result := Applied{Warnings: slices.Concat(session.Warnings, r.uncapped(session))}
	for _, s := range steps {
		result.Workflows = append(result.Workflows, s.Change)
		if s.next != nil && (err != nil || dryRun || !s.restart) {
			r.release(s.next)
		}
	}
	return result, err
}

// uncapped warns of each concurrencyGroup that would have no effect, as when it is misspelt.
func (r *Runner) uncapped(session *engine.Session) (warnings problem.List) {
	seen := map[string]bool{"": true}
	for _, w := range session.Workflows {
		for _, n := range w.Nodes {
			if group := n.Policy.ConcurrencyGroup; !seen[group] && !r.options.Groups.Caps(group) {
				seen[group] = true
				warnings = append(warnings, problem.New(problem.InvalidWorkflow, "the server has no cap for the concurrencyGroup %.80q", group).
					In("%s", n.Definition.Source.At).Fix("give it one in the setting engine.concurrency-groups"))
			}
		}
	}
	return warnings
}

func (r *Runner) plan(session *engine.Session) (steps []*step, _ error) {
	count := len(r.workflows)
	for _, compiled := range session.Workflows {
		n := name{compiled.SessionID, compiled.ID}
		next := &workflow{compiled: compiled, meter: newMeter(), stored: storedWorkflow{stamped{stateFormat, n}, 1, compiled.Definition.Source.JSON()}}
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
		return steps, errClosed
	case count > MaxWorkflows:
		return steps, problem.New(problem.LimitReached, "the server would have %d workflows", count).Fix("keep to %d", MaxWorkflows)
	}
	return steps, r.checkHooks(session)
}

// checkHooks refuses two webhooks of one session with one path, since a request could start only one.
func (r *Runner) checkHooks(session *engine.Session) error {
	var all []*engine.Workflow
	for n, w := range r.workflows {
		if session.Definition.Bare && n.SessionID == session.Definition.ID && session.Workflow(n.WorkflowID) == nil && w.compiled != nil {
			all = append(all, w.compiled)
		}
	}
	owners := map[string]string{}
	for _, w := range append(all, session.Workflows...) {
		for _, n := range w.Triggers() {
			hook, isHook := n.Options.(*builtin.WebhookOptions)
			if !isHook {
				continue
			}
			if owner, taken := owners[hook.Path]; taken {
				return problem.New(problem.InvalidWorkflow, "workflow %q already has a webhook with the path %q", owner, hook.Path).
					In("%s", n.Definition.Source.At).Fix("give node %q another path", n.ID)
			}
			owners[hook.Path] = w.ID
		}
	}
	return nil
}

func (r *Runner) carryOut(session *engine.Session, steps []*step, dryRun bool) (err error) {
	var batch runstate.Batch
	for _, s := range steps {
		if s.old != nil && s.restart && !dryRun {
			s.old.stop()
		}
		if err == nil {
			err = r.prepare(s, &batch)
		}
	}
	if err == nil {
		err = r.weighState(steps)
	}
	if def := session.Definition; !def.Bare {
		stored := storedSession{stateFormat, def.Source.Without("workflows").JSON()}
		batch.Add(wire.SystemDraft(wire.TypeSession, wire.SystemApplicationName, runstate.TopicPart(def.ID), stored))
	}
	var first uint64
	if err == nil && !dryRun && batch.Count > 0 {
		first, err = r.ledger.Commit(&batch)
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
			r.relaunch(s.old)
		}
	}
	if err == nil && !dryRun {
		r.announce(steps)
	}
	return err
}

// prepare adds a step's records to the batch, and works out where its workflow starts.
func (r *Runner) prepare(s *step, batch *runstate.Batch) (err error) {
	n := name{s.SessionID, s.WorkflowID}
	if s.at, s.version, err = r.loadProgress(n); err != nil {
		return err
	}
	var triggers []*trigger
	if s.next == nil {
		batch.Add(n.draft(wire.TypeWorkflow, nil))
	} else if triggers = triggersOf(s.next.compiled); s.Change.Change != Unchanged {
		s.index = batch.Count
		batch.Add(n.draft(wire.TypeWorkflow, s.next.stored))
	}
	if s.reads = len(triggers) > 0; !s.reads {
		if s.version != 0 {
			batch.Add(n.draft(wire.TypeCommit, nil))
		}
		return nil
	}
	if s.version == 0 {
		s.at, s.snapshot = r.firstProgress(n, triggers)
		s.commitIndex = batch.Count
		batch.Add(n.draft(wire.TypeCommit, s.at).If(0))
	}
	s.From, s.Cache = s.at.Through+1, s.at.Cached < s.at.Start
	return nil
}

// weighState loads what the old versions held, and says what will become of it.
func (r *Runner) weighState(steps []*step) error {
	byRun := map[runstate.Key]*step{}
	for _, s := range steps {
		if s.restart && s.version != 0 {
			byRun[s.at.run()] = s
		}
	}
	if len(byRun) == 0 {
		return nil
	}
	for key, stored := range runstate.Load(r.bus, func(k runstate.Key) bool { return byRun[k] != nil }) {
		s := byRun[key]
		s.stored, s.renew = stored, true
		switch saved, _, err := stored.Open(); {
		case s.reads && err != nil:
			return problem.From(err, problem.Corrupt).In("workflow %s/%s", s.SessionID, s.WorkflowID)
		case s.reads:
			s.Held = saved.Handover(s.next.compiled)
		case err == nil:
			s.Dropped = saved.Handover(nil).Stranded
		}
	}
	return nil
}

func (r *Runner) firstProgress(n name, triggers []*trigger) (at progress, snapshot *cache.Snapshot) {
	r.bus.Relay.View(func(c *cache.Cache, head uint64) {
		at = progress{stamped: stamped{stateFormat, n}, Start: head, Cached: head, Through: head}
		if startsFrom(triggers, fromCache) {
			at.Cached, snapshot = 0, c.Snapshot(head)
		}
	})
	if startsFrom(triggers, fromStart) {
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
	if s.next != nil && s.Change.Change != Unchanged {
		s.next.sequence = first + s.index
	}
	if s.reads {
		s.version = cmp.Or(s.version, first+s.commitIndex)
		r.launch(s.next, s.outset)
	} else if s.stored != nil {
		r.erase(s.stored)
	}
	r.put(name{s.SessionID, s.WorkflowID}, s.next)
	// Last, so that retention is held back all the while.
	if s.old != nil {
		r.release(s.old)
	}
}

// relaunch has a workflow whose worker has ended go on from its last commit.
func (r *Runner) relaunch(old *workflow) {
	next := *old
	from, err := r.loadOutset(next.stored.name)
	if from.renew = true; err != nil {
		next.worker, next.broken = nil, err
	} else {
		r.launch(&next, from)
		old.hold.Release()
	}
	r.put(next.stored.name, &next)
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
