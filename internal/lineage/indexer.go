package lineage

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// indexer is the one goroutine that adds to an index.
type indexer struct {
	*Index
	tail *journal.Tail

	reader *journal.Reader
	into   *draft // the draft whose next message the reader has come to

	// One full draft at a time is being stored, while the next fills.
	storing   sync.WaitGroup
	unstored  *draft
	spent     *draft // stored, so its memory is free
	scratch   []uint64
	complaint string
}

func newIndexer(x *Index) *indexer {
	n := &indexer{Index: x, tail: &journal.Tail{}}
	if !x.options.OnDemand {
		n.tail = x.bus.Journal.Tail()
	}
	return n
}

func (n *indexer) run() {
	defer n.storing.Wait()
	defer n.tail.Close()
	defer n.closeReader()
	n.load()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for atLastTick := uint64(0); ; {
		var target uint64
		select {
		case <-n.life.Done():
			return
		case <-n.tail.Due():
			target = n.tail.Last()
		case <-n.due:
			target = n.head()
		case <-ticker.C:
			head := n.head()
			if head == atLastTick {
				n.rest()
			}
			if atLastTick = head; !n.options.OnDemand {
				target = head
			}
			n.parked.expire(time.Now())
		}
		round := n.progress.begin()
		err := n.advance(target)
		n.progress.tell(round, err)
		n.complain(err)
	}
}

func (x *Index) head() uint64 {
	at, _ := x.bus.Relay.Head()
	return at.Sequence
}

// rest gives back the memory that a burst needed, and tries again to store what a full disk refused.
func (n *indexer) rest() {
	n.tail.Shrink()
	_ = n.finishStoring() // it matters only once the next draft is full
	n.spent, n.scratch = nil, nil
}

func (n *indexer) complain(err error) {
	if err == nil || n.life.Err() != nil {
		n.complaint = ""
	} else if err.Error() != n.complaint {
		n.complaint = err.Error()
		n.options.Logger.Error("cannot bring the lineage index up to date", "cause", err)
	}
}

func (n *indexer) advance(target uint64) error {
	n.trim()
	for n.through.Load() < target && n.life.Err() == nil {
		err := n.step()
		if err == nil {
			continue
		}
		n.closeReader()
		if !problem.Has(err, problem.PositionLost) {
			return err
		}
		n.trim()
	}
	return nil
}

func (n *indexer) closeReader() {
	if n.reader != nil {
		n.reader.Close()
		n.reader = nil
	}
}

// step indexes one batch.
func (n *indexer) step() (err error) {
	if open := n.openDraft(); open != n.into || n.reader == nil {
		n.closeReader()
		if n.reader, err = n.bus.Journal.ReadFrom(open.last + 1); err != nil {
			return err
		}
		if n.into = open; !n.options.OnDemand {
			n.reader.Follow(n.tail)
		}
	}
	batch, err := n.reader.Next()
	if errors.Is(err, io.EOF) {
		return problem.New(problem.Corrupt, "the journal ends at message %d, before what was stored", n.into.last)
	} else if err != nil {
		return err
	}
	at := 0
	for at < len(batch.Records) && wire.Record(batch.Records[at:]).Sequence() <= n.into.last {
		at += len(wire.First(batch.Records[at:]))
	}
	for {
		n.mu.RLock()
		current := n.into == n.open
		if current {
			at = n.into.add(&batch, n.reader, at, n.options.volumeBytes)
			n.through.Store(n.into.last)
		}
		n.mu.RUnlock()
		if n.progress.wake(); !current || at == len(batch.Records) {
			return nil
		}
		if err := n.turnOver(); err != nil {
			return err
		}
	}
}

func (n *indexer) openDraft() *draft {
	n.mu.RLock()
	open := n.open
	n.mu.RUnlock()
	if open != nil {
		return open
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open = newDraft(n.through.Load()+1, nil)
	n.volumes = append(n.volumes, n.open)
	return n.open
}

// turnOver begins a new draft, and has the full one stored.
func (n *indexer) turnOver() error {
	if err := n.finishStoring(); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.into == n.open {
		n.unstored, n.open, n.spent = n.open, newDraft(n.open.last+1, n.spent), nil
		n.into, n.volumes = n.open, append(n.volumes, n.open)
		n.storing.Go(func() { _ = n.store() }) // finishStoring tries again
	}
	return nil
}

func (n *indexer) finishStoring() error {
	if n.storing.Wait(); n.unstored == nil {
		return nil
	}
	return n.store()
}

// store puts a file in the place of the unstored draft.
func (n *indexer) store() error {
	d, err := n.unstored, disk.ErrFull
	n.scratch = d.seal(n.scratch)
	var f *file
	if n.bus.Journal.HasRoom() { // the reserve is not for the index
		if err = writeFile(n.folder, n.bus.Journal.Bus(), d); err == nil {
			f, err = openFile(n.folder, fileName(d.first))
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch i := slices.Index(n.volumes, volume(d)); {
	case i >= 0 && err != nil:
		return problem.New(problem.Storage, "the lineage index cannot be written: %w", err).In("%s", n.folder.Path("")).Fix("make room there, or mend the disk")
	case i >= 0:
		n.volumes[i] = f
	case err == nil: // it was trimmed or discarded meanwhile
		_ = f.source.Close()
		_ = n.folder.Remove(f.name)
	}
	n.unstored, n.spent = nil, d
	return nil
}

// progress is how questions wait for the indexer.
type progress struct {
	mu          sync.Mutex
	rounds      uint64 // begun so far
	failedRound uint64
	failure     error
	changed     chan struct{} // nil while nobody waits
}

func (p *progress) begin() (round uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rounds++
	return p.rounds
}

func (p *progress) tell(round uint64, err error) {
	if err != nil {
		p.mu.Lock()
		p.failedRound, p.failure = round, err
		p.mu.Unlock()
	}
	p.wake()
}

func (p *progress) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// watch returns a channel for the next change, the rounds so far, and the failure of one after a given round.
func (p *progress) watch(after uint64) (changed <-chan struct{}, rounds uint64, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failedRound > after {
		return nil, p.rounds, p.failure
	}
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	return p.changed, p.rounds, nil
}

// reach returns once the index has a message that is stored.
func (x *Index) reach(ctx context.Context, sequence uint64) error {
	for asked := ^uint64(0); x.through.Load() < sequence; {
		changed, rounds, err := x.progress.watch(asked)
		if x.through.Load() >= sequence {
			break
		} else if err != nil {
			return err
		}
		asked = min(asked, rounds)
		select {
		case x.due <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-x.life.Done():
			return context.Cause(x.life)
		}
	}
	return context.Cause(ctx)
}
