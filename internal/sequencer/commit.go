package sequencer

import (
	"errors"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A batch is appended and then folded. While one this large is being folded, the
// next is appended. A smaller one is done before another goroutine would wake.
const overlapBytes = 256 << 10

// ErrInDoubt lies under the error of a commit that may have been stored all the same.
var ErrInDoubt = errors.New("the commit may have been stored")

func (s *Sequencer) committing() bool { return s.appending || s.folding }

// kick sees to it that the open batch gets stored. It needs the lock.
func (s *Sequencer) kick(inline bool) {
	if s.claimAppend() && (!inline || s.commit()) {
		s.work <- job{}
	}
}

// job is to fold a batch that has been appended, or else to commit the open one.
type job struct {
	appended *batch
	stored   journal.Batch
}

func (s *Sequencer) doJobs() {
	for j := range s.work {
		s.mu.Lock()
		for more := j.appended == nil || s.fold(j.appended, j.stored); more; {
			more = s.commit()
		}
		s.mu.Unlock()
	}
}

// claimAppend reports whether the caller must now have commit called. It needs the lock.
func (s *Sequencer) claimAppend() bool {
	if s.appending || s.folding && s.core.folding.draft.Size() < overlapBytes || s.core.open.empty() {
		return false
	}
	s.appending = true
	return true
}

// commit stores the open batch, and reports whether it has claimed another. It
// needs the lock, which it lets go of meanwhile.
func (s *Sequencer) commit() (more bool) {
	c, b := &s.core, s.core.open
	if c.open, c.storing = c.storing, b; s.config.Expect != nil {
		s.config.Expect(&c.open.draft, &b.draft)
	}
	s.settled.Broadcast()
	batch, err := s.append(b)
	if s.appending = false; err != nil {
		s.abandon(b, err)
		s.settled.Broadcast()
		return false
	}
	c.storing, c.folding, s.folding = c.folding, b, true
	if !s.claimAppend() {
		return s.fold(b, batch)
	}
	s.work <- job{b, batch} // the disk would stand idle while another goroutine woke to append
	return true
}

// fold applies and answers a batch, and is otherwise as commit.
func (s *Sequencer) fold(b *batch, batch journal.Batch) (more bool) {
	defer s.settled.Broadcast()
	c := &s.core
	var err error
	s.mu.Unlock()
	if b.draft.Size() > 0 {
		err = s.config.Fold(&b.draft, batch)
	}
	if err == nil {
		s.answer(b, nil)
	}
	usage := s.config.Values.Usage()
	s.mu.Lock()
	if c.usage, s.folding = usage, false; err != nil {
		s.fail(b, err)
	}
	b.reset()
	return s.claimAppend()
}

// append returns once it is the batch's turn to be folded. It needs the lock, which it lets go of meanwhile.
func (s *Sequencer) append(b *batch) (batch journal.Batch, err error) {
	if s.failure == nil && b.draft.Size() > 0 {
		s.mu.Unlock()
		batch, err = s.config.Journal.Append(&b.draft)
		if s.mu.Lock(); err == nil {
			s.stored = batch.Sequence
		}
	}
	for s.folding {
		s.settled.Wait()
	}
	if s.failure != nil {
		return batch, s.failure
	}
	return batch, err
}

func (s *Sequencer) answer(b *batch, err error) {
	for _, r := range b.replies {
		s.outcomes = s.config.Ledger.outcomes(s.outcomes[:0], r.publisher, r.first, r.count)
		r.to.Answer(r.first, s.outcomes)
	}
	for _, done := range b.waiters {
		done <- err
	}
}

// abandon undoes a batch that was not appended, and the open one that was decided on top of it.
func (s *Sequencer) abandon(b *batch, err error) {
	c := &s.core
	if errors.Is(err, disk.ErrFull) && s.failure == nil {
		refusal := verdict{reason: diskFull}.problem()
		s.answer(b, refusal)
		s.answer(c.open, refusal)
		c.open.reset()
	} else {
		s.fail(b, err)
	}
	b.reset()
	c.last = s.stored
	clear(c.leaders)
}

// fail stops the sequencer at a batch that may be stored or not. So publishers get no answer, and resend to the next sequencer.
func (s *Sequencer) fail(b *batch, err error) {
	if s.failure == nil {
		s.failure, s.stopped = err, err
		close(s.failed)
	}
	doubt := *problem.From(s.failure, problem.Storage)
	doubt.Err = errors.Join(ErrInDoubt, doubt.Err)
	open := s.core.open
	b.replies, open.replies = nil, nil
	s.answer(b, &doubt)
	s.answer(open, s.failure)
	open.reset()
}
