// Package runs keeps the runs that are started by a request, a webhook, a
// schedule or another run. The journal is its only store.
//
// Invariants:
//   - Nothing about a run is answered, shown or done outside before it is committed.
//   - One commit holds a step's outputs, dead letters, state and trace.
//   - Whoever has a run's turn drives it. Runs do not wait for each other, and
//     the sequencer lets their commits share a sync.
//   - A run that only waits for a time or a signal has no goroutine and no timer of its own.
package runs

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

// StateBytes is what the runner may use of its default budget, once the history
// and the idempotency keys have their parts.
const StateBytes = runstate.DefaultBudget - historyBytes - keyBytes

var errClosing = problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")

func errEnded(id string) error {
	return problem.New(problem.Conflict, "run %s has ended", id).Fix("restart it to run it again")
}

func errUnknown(id string) error {
	return problem.New(problem.NotFound, "there is no run %.100q", id).Fix("see `ordo runs`; old runs leave the history")
}

// Service has one server's runs. It is safe for any number of goroutines.
type Service struct {
	bus             *bus.Bus
	runner          *runner.Runner
	logger          *slog.Logger
	maxPayloadBytes int
	groups          engine.Groups
	tracer          engine.Tracer // nil unless spans are exported
	history         history
	keys            keys

	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup
	setting sync.Mutex // held by whoever stores the limits

	mu       sync.Mutex // taken after a run's turn
	live     map[string]*execution
	programs map[uint64]*program
	admission
	alarms alarms
	timer  *time.Timer

	started atomic.Uint64
	waiting atomic.Int64

	listening atomic.Int32
	listeners sync.Map // of chan Notice
}

// Start has the stored runs go on.
func Start(b *bus.Bus, r *runner.Runner) (*Service, error) {
	s := &Service{
		bus: b, runner: r, logger: r.Options().Logger, maxPayloadBytes: r.Options().MaxPayloadBytes, groups: r.Options().Groups, tracer: r.Options().Tracer,
		history: history{bus: b, byID: map[string]*past{}, shelves: map[[2]string]*shelf{}, ended: map[string]uint64{}},
		keys:    keys{byName: map[string]*startKey{}, bySlot: map[uint64]*startKey{}},
		live:    map[string]*execution{}, programs: map[uint64]*program{},
		admission: admission{bySession: map[string]int{}, byWorkflow: map[[2]string]int{}, scheduled: map[[2]string]*execution{}},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.timer = time.AfterFunc(time.Hour, s.ring)
	if err := s.restore(); err != nil {
		s.Close()
		return nil, err
	}
	r.Attach(s)
	return s, nil
}

// Close leaves every run as of its last commit, for the next start.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.timer.Stop()
	s.mu.Unlock()
	s.working.Wait()
	for _, x := range s.executions("", "") {
		if x.turn <- struct{}{}; !x.over {
			x.leave()
		}
		x.unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.programs {
		p.close(s)
	}
}

func (s *Service) spawn(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spawnLocked(work)
}

func (s *Service) spawnLocked(work func()) {
	if s.ctx.Err() == nil {
		s.working.Go(work)
	}
}

func (s *Service) erase(stored *runstate.Stored) {
	if err := s.runner.Ledger().Erase(stored); err != nil {
		s.logger.Warn("the state of an ended run is still stored", "state", stored.Key.Run, "cause", err)
	}
}

func (s *Service) find(id string) *execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[id]
}

// executions returns the runs that have not ended, oldest first. An empty id picks all.
func (s *Service) executions(sessionID, workflowID string) []*execution {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.live))
	s.mu.Unlock()
	all = slices.DeleteFunc(all, func(x *execution) bool { return !picks(sessionID, x.sessionID) || !picks(workflowID, x.workflowID) })
	slices.SortFunc(all, func(a, b *execution) int { return a.created.Compare(b.created) })
	return all
}

func picks(wanted, id string) bool { return wanted == "" || wanted == id }

// SessionOf returns the session of a run, or of a bus workflow's approvals, or else "".
func (s *Service) SessionOf(id string) string {
	if x := s.find(id); x != nil {
		return x.sessionID
	} else if p := s.history.find(id); p != nil {
		return p.SessionID
	}
	h, _ := s.busWorkflow(id)
	return h.sessionID
}

// Trace returns what is known of a run.
func (s *Service) Trace(id string) (_ *Trace, err error) {
	var data []byte
	if x := s.find(id); x != nil {
		data = x.read()
	} else if data, err = s.history.read(id); err != nil {
		return nil, err
	}
	if data == nil {
		return nil, errUnknown(id)
	}
	return readTrace(data)
}

// Follow calls see with a run's trace, and again whenever that has grown, until the run ends.
// The trace is the same one each time, so that each entry is decoded once.
func (s *Service) Follow(ctx context.Context, id string, see func(*Trace) error) (err error) {
	x := s.find(id)
	if x == nil {
		t, err := s.Trace(id)
		if err != nil {
			return err
		}
		return see(t)
	}
	var t *Trace
	for left, decoded := false, 0; ; {
		next := x.next()
		if data := x.read(); data != nil {
			if t == nil {
				t, err = readTrace(data)
			} else {
				err = t.readOn(new(node.Decoder).Read(data[decoded:]))
			}
			if decoded = len(data); err != nil {
				return err
			}
			if err := see(t); err != nil || t.Ended() {
				return err
			}
		}
		if left {
			return errClosing
		}
		select {
		case <-next:
		case <-x.done:
			left = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// List returns the runs that wanted picks, newest first.
func (s *Service) List(wanted func(*Summary) bool) []Summary {
	found, seen := []Summary{}, map[string]bool{}
	live := s.executions("", "")
	for _, p := range s.history.all() {
		if seen[p.ExecutionID] = true; wanted(&p.Summary) {
			found = append(found, p.Summary)
		}
	}
	for _, x := range live {
		summary := x.summary(engine.Running)
		if s.isQueued(x) {
			summary.Status = engine.Queued.String()
		}
		if !seen[x.id] && x.read() != nil && wanted(&summary) {
			found = append(found, summary)
		}
	}
	slices.SortFunc(found, func(a, b Summary) int {
		return cmp.Or(b.StartTime.Compare(a.StartTime), cmp.Compare(a.ExecutionID, b.ExecutionID))
	})
	return found
}

// Listen returns notices of all runs from now until stop. Those that find the channel full are lost.
func (s *Service) Listen() (_ <-chan Notice, stop func()) {
	notices := make(chan Notice, 256)
	s.listeners.Store(notices, nil)
	s.listening.Add(1)
	return notices, func() {
		s.listening.Add(-1)
		s.listeners.Delete(notices)
	}
}

// announce tells listeners of what a trace has from an offset on.
func (s *Service) announce(h *heading, trace []byte, from int) {
	if s.listening.Load() == 0 {
		return
	}
	if from == 0 {
		from = len(h.append(nil))
	}
	for _, e := range h.readEntries(new(node.Decoder).Read(trace[from:])) {
		if noticeTypes[e.kind] == "" {
			continue
		}
		notice := h.notice(&e)
		for listener := range s.listeners.Range {
			select {
			case listener.(chan Notice) <- notice:
			default:
			}
		}
	}
}
