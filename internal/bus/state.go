package bus

import (
	"errors"
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/sequencer"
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

// recover opens the journal, and folds it from the newest checkpoint that can be read, or else from the base.
func (b *Store) recover() (err error) {
	if err := checkNotRestoring(b.folder); err != nil {
		return err
	}
	if b.base, err = findBase(b.folder); err != nil {
		return err
	}
	checkpoints, err := listCheckpoints(b.folder, nil)
	if err != nil {
		return err
	}
	var vouched uint64
	if len(checkpoints) > 0 {
		vouched = checkpoints[len(checkpoints)-1].tip.Batch
	}
	for _, suffix := range []string{checkpointSuffix + disk.TempSuffix, candidateSuffix + disk.TempSuffix, candidateSuffix} {
		unfinished, _ := filesEnding(b.folder, suffix) // they only take room
		for _, name := range unfinished {
			_ = b.folder.Remove(name)
		}
	}
	b.options.Journal.Base = b.base.tip
	if b.Journal, err = journal.Open(b.folder, vouched, b.options.Journal); err != nil {
		return err
	}
	if err = b.loadNewest(checkpoints); err == nil {
		err = b.replay(b.state.tip, b.state.apply)
	}
	if err == nil && b.state.tip != b.Journal.Tip() {
		err = b.misfit(b.state.tip)
	}
	if err != nil {
		return errors.Join(err, b.Journal.Close())
	}
	b.sweepBases()
	b.sweepCheckpoints()
	return nil
}

func (b *Store) loadNewest(checkpoints []snapshot) error {
	if b.base.name != "" && b.base.bus != b.Journal.Bus() {
		return b.base.damaged(b.folder, errors.New("it belongs to another bus"))
	}
	for _, c := range slices.Backward(checkpoints) {
		if c.tip.Batch < b.base.tip.Batch {
			break
		}
		err := b.load(c)
		if err == nil {
			return nil
		} else if tooNew(err) {
			return c.damaged(b.folder, err)
		}
		b.discardCheckpoint(c, err)
	}
	if err := b.load(b.base); err != nil {
		return b.base.damaged(b.folder, err)
	}
	return nil
}

func (b *Store) load(from snapshot) error {
	s := newState(b.Journal)
	b.state, s.tip, s.timeAtLoad = s, from.tip, from.lastTime
	check := from.wellFormed()
	return from.read(b.folder, b.Journal.Bus(), s.ledger.Apply, func(records []byte) error {
		if err := check(records); err != nil {
			return err
		}
		return s.relay.Apply(records, from.tip.Sequence)
	})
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
