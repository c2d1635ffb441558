package runs

import (
	"context"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

// The names of what is stored as run state start with these.
const enginePrefix, tracePrefix, definitionPrefix = "run-", "trace-", "definition-"

// execution is a run that has not ended. It is the engine's host.
type execution struct {
	heading
	service *Service
	program *program
	done    chan struct{} // closed once it has ended, or been left for the next start

	// turn is full while someone drives the run, from a change until its commit. It guards the fields below.
	turn chan struct{}
	runner.Outlet
	run           *engine.Run // nil while it is queued
	saver, tracer runstate.Saver
	chunks        int  // of the trace, stored
	saved         bool // the engine has stored pieces
	over, watched bool
	waits         bool           // it is counted as waiting for a signal
	outcome       engine.Status  // once it has ended
	last          []engine.Tally // likewise
	drainUntil    time.Time
	asked         map[uint64]time.Time // when each recorded, open input expires

	// These are guarded by the service's lock.
	queued, counted bool
	priority        float64
	alarm           alarm

	// accounted is its tallies as of its last commit. To set it takes both the turn and the program's counting lock.
	accounted []engine.Tally

	mu      sync.Mutex // workers log, and readers do not wait for the turn
	trace   node.Encoder
	stored  int // so much of the trace is in the journal
	used    [kinds]allowance
	cuts    [][2]int      // kind and node
	changed chan struct{} // closed at the next commit; nil while nobody waits
}

func (s *Service) newExecution(h heading, p *program) *execution {
	x := &execution{heading: h, service: s, program: p, done: make(chan struct{}), turn: make(chan struct{}, 1)}
	x.Outlet = s.runner.Outlet(s.ctx, &p.Definition)
	x.Hops = h.hops
	return x
}

func (x *execution) key(prefix string) runstate.Key {
	return runstate.Key{Owner: x.program.owner, Run: prefix + x.id}
}

func (x *execution) lock(ctx context.Context) error {
	select {
	case x.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (x *execution) unlock() { <-x.turn }

// begin makes the engine's run. ready, unless nil, prepares it to go on from earlier work.
func (x *execution) begin(ready func(*engine.Run) error) error {
	x.note(entry{kind: kindBegan})
	x.run = x.program.graph.NewRun(x.options())
	x.run.TrackChanges()
	if ready != nil {
		if err := ready(x.run); err != nil {
			return err
		}
	}
	x.run.Begin()
	return nil
}

// act makes a change, and returns once that is in the journal.
func (x *execution) act(ctx context.Context, change func() error) error {
	if err := x.lock(ctx); err != nil {
		return err
	}
	defer x.unlock()
	if x.over && !x.outcome.Ended() || x.service.ctx.Err() != nil {
		return errClosing
	} else if x.over {
		return errEnded(x.id)
	}
	if err := change(); err != nil {
		return err
	}
	return x.commit()
}

// step lets the run do what it can.
func (x *execution) step() {
	if x.service.runner.AwaitCurrent(x.service.ctx) != nil {
		return
	}
	_ = x.act(x.service.ctx, func() error { // commit deals with its own failures
		if x.run.Step(); !x.drainUntil.IsZero() && !time.Now().Before(x.drainUntil) {
			x.run.Stop(engine.Stopped)
		}
		return nil
	})
}

// watch steps the run for as long as it has workers, or waits for a place in a group.
func (x *execution) watch(wake <-chan struct{}) {
	for x.service.ctx.Err() == nil {
		select {
		case <-wake:
		case <-x.done:
			return
		case <-x.service.ctx.Done():
			return
		}
		if x.step(); x.lock(x.service.ctx) != nil {
			return
		}
		busy := !x.over && x.run.Busy()
		x.watched = busy
		if x.unlock(); !busy {
			return
		}
	}
}

// follow sees to it that the run is stepped when it next needs to be.
func (x *execution) follow() {
	if x.run == nil {
		return
	}
	x.countWaiting(x.run.AwaitsAny())
	if wake := x.run.Wake(); !x.watched && x.run.Busy() {
		x.watched = true
		x.service.spawn(func() { x.watch(wake) })
	}
	due, _ := x.run.NextDue()
	if due.IsZero() || !x.drainUntil.IsZero() && x.drainUntil.Before(due) {
		due = x.drainUntil
	}
	x.service.setAlarm(x, due)
}
