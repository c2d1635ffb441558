package runs

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

const (
	// QueueCapacity is how many runs may wait for a place.
	QueueCapacity = 100
	// MaxActive is how many runs may be unfinished, whatever the limits.
	MaxActive = 100_000
)

// Limits are how many runs may go on at once; 0 is any number.
type Limits struct {
	MaxConcurrent  int `json:"maxConcurrent"`
	MaxPerWorkflow int `json:"maxPerWorkflow"`
}

type storedLimits struct {
	Format int `json:"format"`
	Limits
}

// Load is the limits, and how the runs stand with them.
type Load struct {
	Limits
	Running       int `json:"running"`
	Queued        int `json:"queued"`
	QueueCapacity int `json:"queueCapacity"`
	// Ended counts runs by status, since the server started.
	Ended map[string]uint64 `json:"ended"`
}

// admission decides which runs go on. It is guarded by the service's lock.
type admission struct {
	limits     Limits
	running    int
	bySession  map[string]int
	byWorkflow map[[2]string]int
	scheduled  map[[2]string]*execution // by workflow, the runs that are automatic
	queue      []*execution             // in order of arrival
}

func (a *admission) hasRoom(x *execution) bool {
	return a.running < cmp.Or(a.limits.MaxConcurrent, math.MaxInt) &&
		a.byWorkflow[x.name()] < cmp.Or(a.limits.MaxPerWorkflow, math.MaxInt)
}

func (a *admission) count(x *execution, by int) {
	x.counted, a.running = by > 0, a.running+by
	addTo(a.bySession, x.sessionID, by)
	addTo(a.byWorkflow, x.name(), by)
}

func addTo[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

func (h *heading) name() [2]string { return [2]string{h.sessionID, h.workflowID} }

// takesPlace is false for a child, which has its parent's, and for a schedule that must always run.
func (h *heading) takesPlace() bool { return h.parentID == "" && !h.automatic }

var errExists = problem.New(problem.Conflict, "the run has been started already")

// admit enters a new run, and reports whether it has to wait.
func (s *Service) admit(x *execution, mayWait bool) (queued bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch _, gone := s.runner.Definition(x.sessionID, x.workflowID); {
	case s.ctx.Err() != nil:
		return false, errClosing
	case gone != nil: // a deletion has overtaken the start, and would not find the run
		return false, gone
	case s.live[x.id] != nil || s.history.find(x.id) != nil:
		return false, errExists
	case len(s.live) >= MaxActive:
		return false, problem.New(problem.LimitReached, "the server has %d unfinished runs", MaxActive).Fix("wait for some to end, or stop them")
	case x.automatic && s.scheduled[x.name()] != nil:
		return false, errHasRun(s.scheduled[x.name()])
	case !x.takesPlace():
	case !mayWait || s.hasRoom(x):
		s.count(x, +1)
	case len(s.queue) >= QueueCapacity:
		return false, problem.New(problem.LimitReached, "%d runs already wait for a place", QueueCapacity).Fix("try again later, or raise the scheduler's limits")
	default:
		x.queued, s.queue = true, append(s.queue, x)
	}
	s.enter(x)
	return x.queued, nil
}

// enter needs the lock.
func (s *Service) enter(x *execution) {
	if s.live[x.id] = x; x.automatic {
		s.scheduled[x.name()] = x
	}
}

func (s *Service) forget(x *execution) {
	s.mu.Lock()
	if delete(s.live, x.id); s.scheduled[x.name()] == x {
		delete(s.scheduled, x.name())
	}
	if s.alarms.remove(x); x.counted {
		s.count(x, -1)
	} else if x.queued {
		s.queue = slices.DeleteFunc(s.queue, func(other *execution) bool { return other == x })
	}
	s.promote()
	s.mu.Unlock()
	s.release(x.program)
}

// promote begins waiting runs while there is room: by priority, then for the
// session with the fewest running, then by arrival. It needs the lock.
func (s *Service) promote() {
	for s.ctx.Err() == nil {
		var best *execution
		for _, x := range s.queue {
			if s.hasRoom(x) && (best == nil || cmp.Or(cmp.Compare(x.priority, best.priority), s.bySession[best.sessionID]-s.bySession[x.sessionID]) > 0) {
				best = x
			}
		}
		if best == nil {
			return
		}
		best.queued, s.queue = false, slices.DeleteFunc(s.queue, func(x *execution) bool { return x == best })
		s.count(best, +1)
		s.spawnLocked(func() { _ = best.act(s.ctx, best.beginAfterWait) }) // it may have been stopped since
	}
}

func (s *Service) isQueued(x *execution) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return x.queued
}

// Load returns the limits, and how the runs stand with them.
func (s *Service) Load() Load {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	return Load{s.limits, s.running, len(s.queue), QueueCapacity, maps.Clone(s.history.ended)}
}

// SetLimits stores what change makes of the limits. Runs that have begun go on.
func (s *Service) SetLimits(change func(*Limits)) error {
	s.setting.Lock()
	defer s.setting.Unlock()
	limits := s.Load().Limits
	change(&limits)
	var batch runstate.Batch
	batch.Add(slotDraft(limitsSource, 0, storedLimits{format, limits}))
	if _, err := s.runner.Ledger().Commit(&batch); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limits = limits
	s.promote()
	return nil
}

// SetPriority changes a waiting run's place in the queue.
func (s *Service) SetPriority(ctx context.Context, id string, priority float64) error {
	notQueued := problem.New(problem.Usage, "run %s is not queued", id).Fix("a priority orders only runs that wait for a place")
	err := s.control(ctx, id, func(x *execution) error {
		if !s.isQueued(x) {
			return notQueued
		} else if !x.note(entry{kind: kindPriority, number: math.Float64bits(priority)}) {
			return errOversteered(id)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		x.priority = priority
		return nil
	})
	if problem.Has(err, problem.Conflict) {
		return notQueued
	}
	return err
}
