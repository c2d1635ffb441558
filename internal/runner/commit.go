package runner

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
)

const (
	// A commit is made once this much is waiting, however much input is left.
	commitBytes = 1 << 20
	// Terminals wait while this much is, so one input may span commits.
	mostOutputBytes = 4 * commitBytes
	// The workflow waits while this many commits are being stored.
	mostFlights = 8
)

// outbox gathers one commit while those before it are being stored. Each is conditional
// on the number that the one before was given, so none is stored unless all before it are.
type outbox struct {
	batch       runstate.Batch
	flights     []*flight // oldest first
	version     uint64    // the sequence number of the last commit that has landed
	lastCut     time.Time
	positionDue bool
	// spares are emptied batches, which go once the workflow is quiet. A pool
	// for all workflows would in time leave each with the largest of buffers.
	spares *sync.Pool
}

func newOutbox(version uint64) outbox {
	return outbox{version: version, lastCut: time.Now(), spares: &sync.Pool{New: func() any { return new(runstate.Batch) }}}
}

func (s *shift) full() bool {
	return len(s.batch.Records)+s.run.UnsavedBytes()+s.txn.UnsavedBytes() >= commitBytes
}

func (s *shift) worthCommitting() bool {
	return s.batch.Count > 0 || s.run.UnsavedBytes() > 0 || s.txn.HasTurn() || s.positionDue || len(s.dropped) > 0
}

// notePosition decides whether the position alone is worth a commit. That must
// be seldom: each commit is itself a message, and must not call for the next.
func (s *shift) notePosition(quiet bool) {
	const longestReplay = 1 << 20
	stored := s.committed.Load().Through
	s.positionDue = s.positionDue || s.at.Through-stored > longestReplay
	if !quiet || s.positionDue || s.at.Through == stored {
		return
	}
	// An idle workflow must not hold retention back. More messages than there are workflows cannot all be such commits.
	workflows := s.runner.count()
	s.positionDue = s.taken || s.runner.bus.Journal.Oldest() > stored+1 ||
		s.at.Through-stored > uint64(2*workflows) && time.Since(s.lastCut) > max(10*time.Second, time.Duration(workflows)*10*time.Millisecond)
}

func (s *shift) cutIfFull() error {
	if s.fault != nil || !s.full() {
		return s.fault
	}
	if err := s.cut(); err != nil {
		return err
	}
	return s.ctx.Err()
}

// cut starts to commit all that has been done.
func (s *shift) cut() error {
	for len(s.dropped) > 0 {
		letter := s.dropped[0]
		s.dropped = s.dropped[1:]
		s.run.Discard(letter)
	}
	if err := cmp.Or(s.landWhile(s.mustLand), s.fault); err != nil {
		return err
	}
	s.saver.Save(&s.batch, s.run)
	s.txn.Save(&s.batch)
	s.metering.update(s.run)
	s.at.Unfinished, s.at.Floor = s.run.Unfinished(), s.floor()
	s.taken, s.positionDue, s.lastCut = false, false, time.Now()
	last := s.committed.Load()
	if n := len(s.flights); n > 0 {
		last = &s.flights[n-1].at
	}
	if s.batch.Count == 0 && s.at.Through == last.Through && s.at.Cached == last.Cached && len(s.at.Skips) == len(last.Skips) {
		s.txn.End(false)
		err := s.land()
		if err == nil {
			s.metering.landed(s.metering.inMeter)
		}
		return err
	}
	if s.launch(); !s.txn.HasTurn() {
		return nil
	}
	err := s.land()
	s.txn.End(err == nil)
	return err
}

// mustLand reports whether the oldest flight has ended, or is in the way of another.
func (s *shift) mustLand() bool {
	return len(s.landing()) > 0 || len(s.flights) == mostFlights || s.flights[len(s.flights)-1].counted
}

func (s *shift) launch() {
	f := newFlight(s.name, &s.batch, s.spares.Get().(*runstate.Batch), s.at, s.metering.inMeter)
	var before chan uint64
	if n := len(s.flights); n > 0 {
		before = s.flights[n-1].placed
	}
	s.flights = append(s.flights, f)
	go f.fly(s.runner.ledger, s.version, before)
}

// landing gives the result of the oldest flight, which must be passed to landed. It is nil if there is none.
func (s *shift) landing() <-chan error {
	if len(s.flights) == 0 {
		return nil
	}
	return s.flights[0].result
}

// land waits for all the commits under way.
func (s *shift) land() error { return s.landWhile(func() bool { return true }) }

func (s *shift) landWhile(needed func() bool) (err error) {
	for err == nil && len(s.flights) > 0 && needed() {
		err = s.landed(<-s.landing())
	}
	return err
}

func (s *shift) landed(result error) error {
	if first := s.flights[0]; result == nil {
		s.flights = slices.Delete(s.flights, 0, 1)
		s.arrive(first)
		return nil
	}
	// Those behind it fall with it. None is tried again until all have, since their numbers will be given anew.
	fallen := s.flights
	s.flights = nil
	for _, f := range fallen[1:] {
		result = cmp.Or(result, <-f.result)
	}
	if !problem.Has(result, problem.DiskFull) {
		return s.failCommit(result)
	}
	for _, f := range fallen {
		if err := s.tryAgain(f); err != nil {
			return err
		}
	}
	return nil
}

// tryAgain stores a commit that has no other before it, and waits out a full disk.
func (s *shift) tryAgain(f *flight) error {
	f.follow(s.version)
	err := s.whileDiskFull(func() (err error) {
		f.first, err = s.runner.ledger.Commit(f.batch)
		return err
	})
	if err != nil {
		return s.failCommit(err)
	}
	s.arrive(f)
	return nil
}

func (s *shift) arrive(f *flight) {
	s.version = f.version()
	s.committed.Store(new(f.at))
	s.workflow.hold.Move(f.at.keepFrom())
	s.metering.landed(f.tallies)
	f.batch.Reset()
	s.spares.Put(f.batch)
	s.weigh()
}

func (s *shift) failCommit(err error) error {
	if s.runner.Ousted() {
		s.fault = err // with its code, which tells whoever asked to try another node
	}
	s.fail(err, "", nil)
	return s.fault
}

// flush commits all that has been done, and waits until it is stored.
func (s *shift) flush() error {
	if err := s.cut(); err != nil {
		return err
	}
	return s.land()
}

// whileDiskFull repeats an attempt until there is room for it, or the worker is stopped.
func (k *worker) whileDiskFull(attempt func() error) error {
	for {
		err := attempt()
		if !problem.Has(err, problem.DiskFull) {
			return err
		}
		select {
		case <-k.ctx.Done():
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}
