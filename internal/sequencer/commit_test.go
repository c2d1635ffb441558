package sequencer

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

// stepped is a journal and a cache whose every step waits for the test to say how it ends.
type stepped struct {
	*Sequencer
	appends, folds chan chan error
	tip            journal.Tip

	mu    sync.Mutex
	cache *cache.Cache
}

func newStepped(t *testing.T) *stepped {
	s := &stepped{appends: make(chan chan error), folds: make(chan chan error), cache: cache.New()}
	s.Sequencer = New(Config{Journal: s, Fold: s.fold, Values: s, Ledger: NewLedger(), ForeverLimit: 1 << 30, Now: time.Now})
	t.Cleanup(s.Close)
	return s
}

func step(steps chan chan error) error {
	outcome := make(chan error)
	steps <- outcome
	return <-outcome
}

func (s *stepped) HasRoom() bool { return true }

func (s *stepped) Append(d *journal.Draft) (journal.Batch, error) {
	if err := step(s.appends); err != nil {
		return journal.Batch{}, err
	}
	batch := d.After(s.tip)
	s.tip = batch.Tip
	return batch, nil
}

func (s *stepped) fold(_ *journal.Draft, batch journal.Batch) error {
	if err := step(s.folds); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.Apply(batch.Records, 0)
	return nil
}

func (s *stepped) Value(key []byte) cache.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cache.ValueOf(s.cache.Get(key))
}

func (s *stepped) Usage() cache.Usage { return cache.Usage{} }

type committed struct {
	first uint64
	err   error
}

func (s *stepped) start(d *wire.Draft) <-chan committed {
	done := make(chan committed, 1)
	go func() {
		first, err := s.Commit(wiretest.Records(d))
		done <- committed{first, err}
	}()
	return done
}

// overlapping has a large batch folding, and one that depends on it being appended.
func overlapping(t *testing.T) (s *stepped, large, next <-chan committed, folding, appending chan error) {
	s = newStepped(t)
	d := draft("a")
	d.Payload = []byte(strings.Repeat("x", overlapBytes))
	large = s.start(d)
	<-s.appends <- nil
	folding = <-s.folds
	next = s.start(draft("a").If(1))
	return s, large, next, folding, <-s.appends
}

func TestABatchIsAppendedWhileALargeOneIsFoldedAndAnsweredAfterIt(t *testing.T) {
	s, large, next, folding, appending := overlapping(t)
	appending <- nil
	folding <- nil
	folding = <-s.folds
	if got := <-large; got != (committed{1, nil}) || len(next) > 0 {
		t.Fatalf("the first got %v, and the second is answered before its fold: %t", got, len(next) > 0)
	}
	folding <- nil
	if got := <-next; got != (committed{2, nil}) {
		t.Fatalf("the second got %v", got)
	}
}

func TestAFullDiskRefusesOnlyTheBatchAfterTheOneBeingFolded(t *testing.T) {
	s, large, next, folding, appending := overlapping(t)
	appending <- disk.ErrFull
	folding <- nil
	if first, second := <-large, <-next; first != (committed{1, nil}) || !problem.Has(second.err, problem.DiskFull) {
		t.Fatalf("they got %v and %v", first, second)
	}
	again := s.start(draft("a").If(1))
	<-s.appends <- nil
	<-s.folds <- nil
	if got := <-again; got != (committed{2, nil}) {
		t.Fatalf("the next got %v", got)
	}
}

func TestAFailedFoldLeavesBothBatchesInDoubtAndFoldsNoMore(t *testing.T) {
	for _, appended := range []error{nil, disk.ErrFull} {
		s, large, next, folding, appending := overlapping(t)
		folding <- disk.ErrFull // a copy's, after the cluster has the batch
		<-s.Failed()
		appending <- appended
		for _, got := range []committed{<-large, <-next} {
			if !errors.Is(got.err, ErrInDoubt) || problem.Has(got.err, problem.DiskFull) {
				t.Errorf("a commit got %v", got)
			}
		}
		if got := <-s.start(draft("b")); got.err == nil || errors.Is(got.err, ErrInDoubt) {
			t.Errorf("a later commit got %v", got)
		}
	}
}
