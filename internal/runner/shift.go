package runner

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// errCaughtUp ends a shift that has come to the message which it was to stop before.
var errCaughtUp = errors.New("the work before the failure is done again")

// shift is one engine run of a worker, from a commit until it ends. Between any
// two calls of the run, at, the outbox and the run agree, and may be committed.
type shift struct {
	*worker
	feed
	outbox
	node.Store // for KV_STORE, which finds the shift as the run's host

	saver      runstate.Saver
	txn        *runstate.Txn
	stopBefore uint64
	metering   metering

	ticking bool // an ordo.tick is on its way
	alarm   *time.Timer
	dropped []engine.DeadLetter // skipped without a letter, and perhaps keeping a split open
}

func (k *worker) workShift(from outset, stopBefore uint64) error {
	if from.snapshot != nil {
		defer from.snapshot.Close()
	}
	s := &shift{
		worker: k, stopBefore: stopBefore, outbox: newOutbox(from.version),
		saver: runstate.Saver{Key: from.at.run()}, txn: k.runner.store.Begin(k.ctx), alarm: time.NewTimer(time.Hour),
	}
	defer s.alarm.Stop()
	defer s.txn.End(false)
	s.Store, s.feed = s.txn.Session(k.name.SessionID), newFeed(binding{k.ctx, k.runner, k.workflow, k.name, k.triggers}, from.at, s)
	if err := s.openRun(&from); err != nil {
		return err
	}
	defer s.run.Close()
	s.shortcuts = newShortcuts(s)
	s.metering.begin(k.workflow.meter, s.run)
	defer s.metering.end()
	s.discardDropped()
	s.weigh()
	err := s.readCache(from.snapshot)
	if err == nil {
		err = s.follow()
	}
	if s.fault == nil {
		err = cmp.Or(s.flush(), err)
	} else {
		err = s.fault
	}
	_ = s.land() // if those commits fail too, the next shift starts earlier
	return err
}

func (s *shift) openRun(from *outset) error {
	options := s.runOptions()
	options.Host, options.Excuse, options.Groups, options.Tracer = s, s.excuse, s.runner.options.Groups, s.runner.options.Tracer
	if from.stored == nil {
		s.run = s.workflow.compiled.NewRun(options)
		s.run.TrackChanges()
		return nil
	}
	saved, saver, err := from.stored.Open()
	if from.stored = nil; err != nil {
		return err
	}
	if from.renew {
		saved.Renew()
	}
	s.saver = saver
	s.run, err = s.workflow.compiled.Reload(options, saved)
	return err
}

// turn commits what is worth it, and then waits for one thing to do. It returns
// what came from input, which may be nil, or else does that thing.
func (s *shift) turn(input <-chan frames) (got frames, err error) {
	if s.fault != nil {
		return got, s.fault
	}
	if len(s.flights) == 0 && s.worthCommitting() || s.txn.HasTurn() || s.full() {
		if err := s.cut(); err != nil {
			return got, err
		}
	}
	s.metering.update(s.run)
	if len(s.flights) == 0 && !s.worthCommitting() {
		s.busy.Store(false)
	}
	requests := s.requests
	if s.stopBefore != math.MaxUint64 {
		requests = nil
	}
	select {
	case got = <-input:
		s.busy.Store(true)
		return got, s.runner.AwaitCurrent(s.ctx)
	case <-s.run.Wake():
		err = s.step()
	case <-s.setAlarm(input != nil):
		err = s.step()
		s.tickIfDue()
	case result := <-s.landing():
		err = s.landed(result)
	case r := <-requests:
		err = s.serve(r)
	case <-s.ctx.Done():
		err = s.ctx.Err()
	}
	return got, cmp.Or(s.fault, err)
}

func (s *shift) awaitRoom() error {
	_, err := s.turn(nil)
	return err
}

func (s *shift) step() error {
	s.busy.Store(true)
	if err := s.runner.AwaitCurrent(s.ctx); err != nil {
		return err
	}
	s.run.Step()
	if s.crowded {
		s.weigh()
	}
	return nil
}

// setAlarm returns a channel for the next time at which the run needs its host.
func (s *shift) setAlarm(reading bool) <-chan time.Time {
	const roomCheck = 100 * time.Millisecond
	wait := time.Duration(math.MaxInt64)
	if at, set := s.run.NextDue(); set {
		wait = time.Until(at)
	}
	if at, set := s.run.NextMessageTime(); set && reading && !s.ticking {
		wait = min(wait, at.Sub(s.runner.bus.Now()))
	}
	if s.crowded {
		wait = min(wait, roomCheck)
	}
	if wait == math.MaxInt64 {
		return nil
	}
	s.alarm.Reset(wait)
	return s.alarm.C
}

// tickIfDue puts the time on the bus when a window waits for it. The window
// closes when the tick is read, so a replay closes it at the same place.
func (s *shift) tickIfDue() {
	if at, set := s.run.NextMessageTime(); set && !s.ticking && !s.runner.bus.Now().Before(at) {
		d := s.name.draft(wire.TypeTick, stamped{stateFormat, s.name})
		d.Header.CacheMode = message.DoNotCache
		s.batch.Add(d)
		s.ticking = true
	}
}

// weigh decides whether to take input. State that only input can release is no reason to wait.
func (s *shift) weigh() {
	state, why := s.runner.ledger.Crowded(s.saver.Key.Owner)
	if why == nil && state != nil && s.run.Moving() > 0 {
		why = state
	}
	if s.crowded || why != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.crowded, s.waiting = why != nil, why
	}
}

// serve returns only an error that ends the shift.
func (s *shift) serve(r request) (err error) {
	s.busy.Store(true)
	settle := s.flush
	if r.onlyLooks && !s.worthCommitting() {
		settle = s.land
	}
	var refusal error
	if err = settle(); err == nil {
		refusal = r.do(s)
		err = settle()
	}
	r.answer <- cmp.Or(err, refusal)
	return err
}
