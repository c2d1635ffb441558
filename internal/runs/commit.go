package runs

import (
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

// commit stores all that has happened since the last one. If it cannot, the run is over.
func (x *execution) commit() (err error) {
	s, first := x.service, x.stored == 0
	x.noteLapses()
	if x.run != nil && x.run.Status().Ended() && !x.outcome.Ended() {
		x.end(x.run.Status(), x.run.Err())
	}
	switch {
	case s.ctx.Err() != nil: // a node may have failed for that reason alone
		err = errClosing
	case x.outcome.Ended():
		if x.saved {
			x.saver.Erase(&x.Batch, x.run)
		}
		for i := range x.chunks {
			x.tracer.Put(&x.Batch, strconv.Itoa(i), nil)
		}
		err = x.archive(!first)
	default:
		err = x.save(!first)
	}
	if err != nil && !first && s.ctx.Err() == nil {
		x.abort(err, runstate.Load(s.bus, func(k runstate.Key) bool { return k == x.key(enginePrefix) || k == x.key(tracePrefix) }))
	}
	if err != nil || x.outcome.Ended() {
		x.leave()
	} else {
		x.follow()
	}
	return err
}

func (x *execution) end(status engine.Status, why error) {
	if x.run != nil {
		x.run.Close() // so that no worker logs after the end
	}
	if status == engine.Success && !x.drainUntil.IsZero() {
		status = engine.Stopped
	}
	// An aborted run has lost all that it did since its last commit.
	if x.last = x.tallies(); status == engine.Aborted {
		x.last = withNoneWaiting(x.accounted)
	}
	e := entry{kind: kindEnded, number: uint64(status), data: encodeTallies(x.last)}
	if x.outcome = status; why != nil {
		e.text = runner.Brief(problem.From(why, problem.NodeFailed).Cause)
	}
	x.note(e)
}

func (x *execution) save(patient bool) error {
	if err := x.program.store(x.service); err != nil {
		return err
	}
	x.saver.Key, x.tracer.Key = x.key(enginePrefix), x.key(tracePrefix)
	if x.run != nil {
		x.saved = true
		x.saver.Save(&x.Batch, x.run)
	}
	trace := x.written()
	if len(trace) > x.stored {
		x.tracer.Put(&x.Batch, strconv.Itoa(x.chunks), trace[x.stored:])
		x.chunks++
	}
	err := x.Commit(patient)
	if err == nil {
		x.account(x.tallies())
		x.show(len(trace))
	}
	return err
}

// archive commits the run's end, with its whole trace as one record of the history.
func (x *execution) archive(patient bool) error {
	summary, trace := x.summary(x.outcome), x.written()
	summary.EndTime = time.Now().UTC()
	settle := x.service.history.add(&x.Batch, summary, trace)
	err := x.Commit(patient)
	if settle(err == nil); err == nil {
		x.recordSpan(summary.EndTime)
		x.account(x.last)
		x.show(len(trace))
	}
	return err
}

// abort ends a run that cannot go on, as of its last commit, and erases its part of stored.
func (x *execution) abort(why error, stored map[runstate.Key]*runstate.Stored) {
	s := x.service
	if x.run != nil {
		x.run.Close()
	}
	x.Discard(false)
	x.mu.Lock()
	x.trace = slices.Clone(x.trace[:x.stored])
	x.mu.Unlock()
	if t, err := readTrace(x.written()); err == nil {
		for i, task := range t.Status().Tasks {
			if task.EndTime.IsZero() {
				x.note(entry{kind: kindTask, node: i + 1, number: uint64(engine.Aborted)})
			}
		}
	}
	x.end(engine.Aborted, why)
	if x.archive(true) != nil {
		x.outcome = engine.Pending // the journal takes nothing, so the next start decides
		return
	}
	s.logger.Error("a run cannot go on", "execution", x.id, "workflow", x.sessionID+"/"+x.workflowID, "cause", why)
	for _, prefix := range []string{enginePrefix, tracePrefix} {
		if pieces := stored[x.key(prefix)]; pieces != nil {
			s.erase(pieces)
		}
	}
}

// leave frees all that the run has in this process.
func (x *execution) leave() {
	if x.run != nil {
		x.run.Close()
	}
	x.Discard(false)
	x.over = true
	x.countWaiting(false)
	if !x.outcome.Ended() {
		x.account(withNoneWaiting(x.accounted))
	}
	x.service.forget(x)
	close(x.done)
}
