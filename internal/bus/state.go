package bus

import (
	"errors"
	"io"
	"sync"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

// state is everything folded from the journal, as of one batch.
type state struct {
	names  *registry.Registry
	relay  *relay.Relay
	ledger *sequencer.Ledger

	mu         sync.Mutex // held across a batch, so that a checkpoint falls between two
	tip        journal.Tip
	timeAtLoad int64
	unsaved    int64 // bytes folded since the last checkpoint
}

func newState(j *journal.Journal) *state {
	names := registry.New()
	return &state{names: names, relay: relay.New(j.Bus(), history{j}, names), ledger: sequencer.NewLedger()}
}

func (s *state) apply(batch journal.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tip = batch.Tip
	s.unsaved += int64(len(batch.Records) + len(batch.Notes))
	return errors.Join(s.relay.Apply(batch.Records, batch.Sequence), s.ledger.Apply(batch.Notes))
}

func (s *state) unsavedBytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unsaved
}

func (s *state) lastTime() int64 {
	_, nanoTime := s.relay.Head()
	return max(nanoTime, s.timeAtLoad)
}

// recover opens the journal, and folds it from the newest checkpoint that can be read.
func (b *Bus) recover() error {
	checkpoints, err := b.listCheckpoints()
	if err != nil {
		return err
	}
	var vouched uint64
	if len(checkpoints) > 0 {
		vouched = checkpoints[0].tip.Batch
	}
	if b.Journal, err = journal.Open(b.folder, vouched, b.options.Journal); err != nil {
		return err
	}
	b.sweepCheckpoints()
	b.state = newState(b.Journal)
	for _, c := range checkpoints {
		s := b.state
		err := c.read(b.folder, b.Journal.Bus(), s.ledger.Apply, func(records []byte) error { return s.relay.Apply(records, c.tip.Sequence) })
		if err == nil {
			s.tip, s.timeAtLoad = c.tip, c.lastTime
			break
		}
		b.discardCheckpoint(c.name, err)
		b.state = newState(b.Journal)
	}
	if err := b.replay(b.state.tip, b.state.apply); err != nil {
		return errors.Join(err, b.Journal.Close())
	}
	return nil
}

var errEnough = errors.New("enough")

// replay hands fold each batch after a tip, until the journal ends or fold returns errEnough.
func (b *Bus) replay(after journal.Tip, fold func(journal.Batch) error) error {
	reader, err := b.Journal.ReadFrom(after.Sequence + 1)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if err == nil && batch.Batch > after.Batch {
			if batch.Before != after {
				return problem.New(problem.Corrupt, "the checkpoint at message %d does not fit the journal", after.Sequence).
					In("%s", b.folder.Path("")).Fix("delete the files that end in %s", checkpointSuffix)
			}
			after, err = batch.Tip, fold(batch)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// CacheAsOf returns the cache as it was just after a message. It costs a
// replay from the nearest checkpoint, unless that message is still the latest.
func (b *Bus) CacheAsOf(sequence uint64) (snapshot *cache.Snapshot, _ error) {
	b.Relay.View(func(c *cache.Cache, head uint64) {
		if head == sequence {
			snapshot = c.Snapshot(head)
		}
	})
	if snapshot != nil {
		return snapshot, nil
	}
	checkpoints, err := b.listCheckpoints()
	if err != nil {
		return nil, err
	}
	past, now := cache.New(), b.options.Now().UnixNano()
	load := func(records []byte) error {
		for r := range wire.Records(records) {
			if r.Sequence() > sequence {
				return errEnough
			}
			past.Apply(r, now)
		}
		return nil
	}
	var tip journal.Tip
	for _, c := range checkpoints {
		if c.tip.Sequence <= sequence && c.read(b.folder, b.Journal.Bus(), func([]byte) error { return nil }, load) == nil {
			tip = c.tip
			break
		}
		past = cache.New()
	}
	if err := b.replay(tip, func(batch journal.Batch) error { return load(batch.Records) }); err != nil {
		return nil, err
	}
	return past.Snapshot(sequence), nil
}

// history lets the relay read the journal.
type history struct{ *journal.Journal }

func (h history) ReadFrom(sequence uint64) (relay.Cursor, error) {
	reader, err := h.Journal.ReadFrom(sequence)
	if err != nil {
		return nil, err
	}
	return cursor{reader}, nil
}

type cursor struct{ *journal.Reader }

func (c cursor) Next() ([]byte, error) {
	batch, err := c.Reader.Next()
	return batch.Records, err
}
