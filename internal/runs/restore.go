package runs

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// restore reads all that is stored, and has the unfinished runs go on.
func (s *Service) restore() error {
	started, err := s.readRecords()
	if err != nil {
		return err
	}
	stored := runstate.Load(s.bus, func(k runstate.Key) bool {
		return strings.HasPrefix(k.Run, enginePrefix) || strings.HasPrefix(k.Run, tracePrefix) || strings.HasPrefix(k.Run, definitionPrefix)
	})
	for key, pieces := range stored {
		if strings.HasPrefix(key.Run, definitionPrefix) {
			if err := s.readProgram(pieces); err != nil {
				return err
			}
		}
	}
	faults, pausedRuns, leftOvers := map[*execution]error{}, map[*execution]bool{}, maps.Clone(stored)
	for key, pieces := range stored {
		if id, is := strings.CutPrefix(key.Run, tracePrefix); is && s.history.find(id) == nil {
			x, t, err := s.readExecution(pieces)
			if err != nil {
				return err
			}
			s.enter(x)
			pausedRuns[x] = t.Status().ControlState == paused
			faults[x] = x.reload(t, stored[x.key(enginePrefix)])
			delete(leftOvers, key)
			delete(leftOvers, x.key(enginePrefix))
		}
	}
	for key, leftOver := range leftOvers {
		if !strings.HasPrefix(key.Run, definitionPrefix) {
			s.erase(leftOver)
		}
	}
	// Only now that all are counted may any go on, or one could start out of its order.
	slices.SortFunc(s.queue, func(a, b *execution) int { return a.created.Compare(b.created) })
	all := s.executions("", "")
	for _, x := range all {
		x.turn <- struct{}{}
	}
	for _, x := range all {
		if err := faults[x]; err != nil {
			x.abort(err, stored)
			x.leave()
		} else {
			x.takeUp(pausedRuns[x])
		}
		x.unlock()
	}
	s.mu.Lock()
	s.promote()
	s.mu.Unlock()
	s.sweep()
	s.restoreAutomatic(started)
	return nil
}

// readRecords reads the ordo.run records, and returns what autoStart has started.
func (s *Service) readRecords() (started []autoStarted, _ error) {
	for r := range s.bus.State(wire.TypeRun) {
		topic := r.Topic("")
		slot, _ := strconv.ParseUint(topic.ID, 10, 64) // only some have one
		stamp, err := wire.ReadFormat[storedLimits](r, format)
		switch {
		case err != nil:
		case topic.Source == historySource:
			err = s.history.load(r, slot)
		case topic.Source == limitsSource:
			s.limits = stamp.Limits
		case topic.Source == keySource:
			var key startKey
			key, err = wire.ReadState[startKey](r)
			key.slot = slot
			s.keys.put(&key)
		case topic.Source == autoSource:
			var mark autoStarted
			mark, err = wire.ReadState[autoStarted](r)
			started = append(started, mark)
		}
		if err != nil {
			return nil, err
		}
	}
	return started, nil
}

func (s *Service) readProgram(stored *runstate.Stored) error {
	pieces, saver, err := stored.Pieces()
	var d runner.Definition
	if err = cmp.Or(err, json.Unmarshal(pieces[definitionPiece], &d)); err != nil {
		return problem.From(err, problem.Corrupt).In("%s", stored.Key.Run)
	}
	p := newProgram(d)
	p.saver, s.programs[d.Sequence] = saver, p
	return nil
}

func (s *Service) readExecution(stored *runstate.Stored) (*execution, *Trace, error) {
	pieces, tracer, err := stored.Pieces()
	if err != nil {
		return nil, nil, err
	}
	var data []byte
	for i := range len(pieces) {
		data = append(data, pieces[strconv.Itoa(i)]...)
	}
	t, err := readTrace(data)
	if err != nil {
		return nil, nil, err
	}
	p := s.programs[t.definition]
	if p == nil { // it cannot compile, so the run is aborted
		p = newProgram(runner.Definition{SessionID: t.sessionID, WorkflowID: t.workflowID, Sequence: t.definition})
		s.programs[t.definition] = p
	}
	p.users++
	x := s.newExecution(t.heading, p)
	x.trace, x.stored, x.tracer, x.chunks = data, len(data), tracer, len(pieces)
	return x, t, nil
}

// reload puts the run back where its last commit left it.
func (x *execution) reload(t *Trace, stored *runstate.Stored) error {
	s := x.service
	for i := range t.entries {
		if x.count(&t.entries[i]); t.entries[i].kind == kindPriority {
			x.priority = math.Float64frombits(t.entries[i].number)
		}
	}
	if err := x.program.compile(s); err != nil {
		return err
	} else if !slices.Equal(x.nodes, x.program.nodes) {
		return problem.New(problem.Conflict, "the run's nodes are not those of its definition")
	}
	if x.nodes = x.program.nodes; stored == nil {
		x.queued, s.queue = true, append(s.queue, x)
		return nil
	}
	saved, saver, err := stored.Open()
	if err != nil {
		return err
	}
	if x.run, err = x.program.graph.Reload(x.options(), saved); err != nil {
		return err
	}
	x.accounted = withNoneWaiting(x.tallies()) // so the totals get only what waits, and what it does from now on
	if x.saver, x.saved = saver, true; x.takesPlace() {
		s.count(x, +1)
	}
	for e := range t.of(kindControl) {
		if e.text == draining {
			x.drainUntil = e.at.Add(drainTime)
		} else if e.node > 0 {
			x.run.Hold(x.program.graph.Nodes[e.node-1], e.text == paused)
		}
	}
	open := map[uint64]bool{}
	for _, in := range t.inputs() {
		open[in.ticket] = in.State == Open
	}
	for _, waits := range x.run.AwaitingSignals() {
		if open[waits.Ticket] {
			x.expect(waits.Ticket, waits.Due)
		}
	}
	return nil
}

// takeUp makes a reloaded run's first step, so that one which only waits needs no goroutine for it.
func (x *execution) takeUp(isPaused bool) {
	if x.run != nil {
		select {
		case <-x.run.Wake():
		default:
		}
		// A redrive pauses its new run for one commit, and may have been cut short.
		if x.discardDropped(); !isPaused {
			x.run.Resume()
		}
		x.run.Step()
	}
	_ = x.commit() // it deals with its own failures
}
