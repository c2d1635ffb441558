// Package sequencer puts every message in one order.
//
// What always holds:
//   - Sequence numbers rise by one, and their times never fall.
//   - A publisher's records keep their order, and each is decided once: a
//     resend is told the first decision.
//   - Nobody hears of a decision, by answer or by delivery, before the journal has it.
//
// Proposals gather in an open batch while the one before is being stored, so
// a sync is shared by all that arrived during the last, and no timer is needed.
package sequencer

import (
	"cmp"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Proposals wait while the open batch has this many bytes, by default, or this many answers.
// The frame that passes it still fits in two huge pages.
const fullBatchBytes, fullBatchReplies = 3584 << 10, 1 << 16

// Journal stores batches.
type Journal interface {
	// Append fails with disk.ErrFull, having stored nothing, or else for good.
	Append(*journal.Draft) (journal.Batch, error)
	HasRoom() bool
}

// Config is what a Sequencer starts from.
type Config struct {
	Journal Journal
	// Expect, if set, is told which empty draft will follow the one that is about to be appended.
	Expect func(empty, next *journal.Draft)
	// Fold brings Values and Ledger up to date with a stored batch, and the draft that it was. An error is final.
	Fold   func(*journal.Draft, journal.Batch) error
	Values Values
	Ledger *Ledger

	Last         uint64 // the latest stored sequence number
	LastTime     int64
	ForeverLimit int64 // bytes of CACHE_FOREVER values
	BatchBytes   int
	Now          func() time.Time
}

// Sequencer is safe for any number of goroutines.
type Sequencer struct {
	config Config

	mu         sync.Mutex
	settled    sync.Cond // a batch was taken or stored, or the sequencer stopped
	core       core
	publishers map[uint64]*Publisher
	appending  bool // some goroutine has the storing batch, or is about to take the open one
	folding    bool
	stored     uint64 // the last sequence number that was appended
	failure    error
	stopped    error
	exclusive  bool // CommitAlone keeps proposals waiting

	outcomes []wire.Outcome // belongs to whoever is answering

	work    chan job // has room for one of each kind, so sending never waits
	failed  chan struct{}
	running sync.WaitGroup
}

// New starts a sequencer.
func New(config Config) *Sequencer {
	config.BatchBytes = cmp.Or(config.BatchBytes, fullBatchBytes)
	s := &Sequencer{
		config: config, stored: config.Last, work: make(chan job, 2), failed: make(chan struct{}),
		core: core{
			values: config.Values, foreverLimit: config.ForeverLimit, last: config.Last, lastTime: config.LastTime,
			usage: config.Values.Usage(), open: &batch{}, storing: &batch{}, folding: &batch{},
		},
	}
	s.settled.L = &s.mu
	s.loadPublishers()
	for range 2 { // one to append while the other folds
		s.running.Go(s.doJobs)
	}
	return s
}

// Propose decides a frame's records, waiting while the open batch is full. A
// caller with nothing else to do says that it is idle, and may then be the one
// to store the batch, which saves waking another goroutine.
func (s *Sequencer) Propose(p *Proposal, idle bool) error {
	now, room := s.config.Now().UnixNano(), s.config.Journal.HasRoom()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitRoom(); err != nil {
		return err
	}
	if err := s.core.step(now, p, room); err != nil {
		return err
	}
	s.kick(idle)
	return nil
}

// Commit stores records that Ordo itself made, all or none, and returns the
// first one's number once they are folded. On a full disk only records of the
// ordo. types are tried.
func (s *Sequencer) Commit(records []byte) (first uint64, err error) {
	return s.CommitAs(Author{Application: wire.SystemApplication}, records)
}

// Author is who a commit is stored for.
type Author struct {
	Application uint32
	Fence       Fence
}

// CommitAs is Commit on behalf of an application, for records that have been screened.
func (s *Sequencer) CommitAs(author Author, records []byte) (first uint64, err error) {
	stateOnly := true
	for r := range wire.Records(records) {
		if stateOnly = r.Type().System(); !stateOnly {
			break
		}
	}
	if !stateOnly && !s.config.Journal.HasRoom() {
		return 0, verdict{reason: diskFull}.problem()
	}
	var v verdict
	decide := func() { v = s.core.decide(s.config.Now().UnixNano(), author, records) }
	// A write that fills the disk frees the reserve, which state may then use.
	if err = s.settle(decide); stateOnly && problem.Has(err, problem.DiskFull) {
		err = s.settle(decide)
	}
	return v.result(err)
}

// CommitAlone is CommitAs for records that depend on the whole cache. It calls
// build with everything so far folded, and nothing comes between that and the
// records, so every publisher waits meanwhile. If there are none it returns 0.
func (s *Sequencer) CommitAlone(author Author, build func() ([]byte, error)) (first uint64, err error) {
	if !s.config.Journal.HasRoom() {
		return 0, verdict{reason: diskFull}.problem()
	}
	s.mu.Lock()
	if err := s.awaitRoom(); err != nil {
		s.mu.Unlock()
		return 0, err
	}
	for s.exclusive = true; s.committing(); {
		s.settled.Wait()
	}
	s.mu.Unlock()
	records, err := build()
	s.mu.Lock()
	s.exclusive = false
	s.settled.Broadcast()
	if err != nil || len(records) == 0 {
		s.mu.Unlock()
		return 0, err
	}
	var v verdict
	err = s.settleLocked(func() { v = s.core.decide(s.config.Now().UnixNano(), author, records) })
	return v.result(err)
}

// LastNumber returns an application's last applicationSequenceNumber, counting all proposed so far.
func (s *Sequencer) LastNumber(application uint32) (uint64, error) {
	if err := s.settle(func() {}); err != nil && !problem.Has(err, problem.DiskFull) {
		return 0, err
	}
	return s.config.Ledger.LastNumber(application), nil
}

// settle runs decide under the lock, and waits until the open batch is stored.
func (s *Sequencer) settle(decide func()) error {
	s.mu.Lock()
	return s.settleLocked(decide)
}

// settleLocked is settle for a caller that has the lock, which it gives up.
func (s *Sequencer) settleLocked(decide func()) error {
	done := make(chan error, 1)
	if err := s.awaitRoom(); err != nil {
		s.mu.Unlock()
		return err
	}
	decide()
	s.core.open.waiters = append(s.core.open.waiters, done)
	s.kick(true)
	s.mu.Unlock()
	return <-done
}

func (s *Sequencer) awaitRoom() error {
	for s.stopped == nil && (s.exclusive || s.core.open.draft.Size() >= s.config.BatchBytes || len(s.core.open.replies) >= fullBatchReplies) {
		s.settled.Wait()
	}
	return s.stopped
}

// Failed is closed once a batch has failed for good; Err says why.
func (s *Sequencer) Failed() <-chan struct{} { return s.failed }

// Err returns what stopped the sequencer, or nil.
func (s *Sequencer) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopped
}

// Close settles what was proposed and refuses anything more.
func (s *Sequencer) Close() {
	s.mu.Lock()
	if s.stopped == nil {
		s.stopped = problem.New(problem.Unavailable, "the server is shutting down").Fix("try again once it is back")
	}
	s.settled.Broadcast()
	for s.committing() {
		s.settled.Wait()
	}
	s.mu.Unlock()
	close(s.work)
	s.running.Wait()
}
