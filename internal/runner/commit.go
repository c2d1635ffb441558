package runner

import (
	"cmp"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// A commit is made once this much is waiting, however much input is left.
	commitBytes = 1 << 20
	// Terminals wait while this much is, so one input may span commits.
	mostOutputBytes = 4 * commitBytes
)

// outbox gathers one commit while the one before is being stored.
type outbox struct {
	batch, spare runstate.Batch
	landing      chan landing // nil unless a commit is under way
	version      uint64       // the last commit's sequence number
	lastCut      time.Time
	positionDue  bool
}

// landing is how a commit ended.
type landing struct {
	version uint64
	err     error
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

// cut starts to commit all that has been done, once the last commit has landed.
func (s *shift) cut() error {
	for len(s.dropped) > 0 {
		letter := s.dropped[0]
		s.dropped = s.dropped[1:]
		s.run.Discard(letter)
	}
	if err := cmp.Or(s.land(), s.fault); err != nil {
		return err
	}
	s.saver.Save(&s.batch, s.run)
	s.txn.Save(&s.batch)
	s.metering.cut(s.run)
	s.at.Unfinished, s.at.Floor = s.run.Unfinished(), s.floor()
	s.taken, s.positionDue, s.lastCut = false, false, time.Now()
	last := s.committed.Load()
	if s.batch.Count == 0 && s.at.Through == last.Through && s.at.Cached == last.Cached && len(s.at.Skips) == len(last.Skips) {
		s.txn.End(false)
		s.metering.landed()
		return nil
	}
	s.batch.Add(s.name.draft(wire.TypeCommit, s.at).If(s.version))
	s.batch, s.spare = s.spare, s.batch
	s.landing = make(chan landing, 1)
	go s.store(&s.spare, s.at, s.landing)
	if s.txn.HasTurn() {
		err := s.land()
		s.txn.End(err == nil)
		return err
	}
	return nil
}

// store runs beside the worker, which leaves the batch alone meanwhile.
func (k *worker) store(batch *runstate.Batch, at progress, done chan<- landing) {
	// Outputs are published now, and one look at the clock serves them all.
	now := time.Now().UnixNano()
	for r := range wire.Records(batch.Records) {
		if !r.Type().System() {
			r.SetPublished(now)
		}
	}
	var first uint64
	err := k.whileDiskFull(func() (err error) {
		first, err = k.runner.ledger.Commit(batch)
		return err
	})
	if err == nil {
		k.committed.Store(&at)
		k.workflow.hold.Move(at.keepFrom())
	}
	done <- landing{first + batch.Count - 1, err}
}

// land waits for the commit under way, if any.
func (s *shift) land() error {
	if s.landing == nil {
		return nil
	}
	return s.landed(<-s.landing)
}

func (s *shift) landed(l landing) error {
	s.landing, s.version = nil, l.version
	s.spare.Reset()
	if l.err != nil && s.runner.Ousted() {
		s.fault = l.err // with its code, which tells whoever asked to try another node
	}
	if l.err != nil {
		s.fail(l.err, "", nil)
		return s.fault
	}
	s.metering.landed()
	s.weigh()
	return nil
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
