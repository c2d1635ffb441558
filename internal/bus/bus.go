// Package bus puts a journal, a sequencer and a relay together over one folder.
//
// The journal is the only truth. The cache, the names and the ledger of
// publishers are folds over it, and a checkpoint is only a short cut to them:
// any checkpoint may be deleted or damaged without loss. The base is not one:
// it is the same fold, standing in for the part of the journal that was trimmed.
package bus

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/sequencer"
)

// Bus is a store with a sequencer, for one epoch. Whoever keeps it longer finds
// the sequencer stopped, and so cannot write into a later epoch.
type Bus struct {
	*Store
	Sequencer *sequencer.Sequencer

	stopBounding context.CancelFunc
	bounding     sync.WaitGroup
}

// Open recovers a single server's bus in a folder, or makes one, and begins a new epoch.
func Open(folder disk.Folder, options Options) (*Bus, error) {
	if err := checkNotCopy(folder); err != nil {
		return nil, err
	}
	s, err := openStore(folder, options)
	if err != nil {
		return nil, err
	}
	// Every start begins an epoch, because a folder that was put back from a
	// copy cannot be told from one that was closed cleanly.
	fold := func(_ *journal.Draft, batch journal.Batch) error { return s.fold(batch) }
	b, err := s.lead("", sequencer.Config{Journal: s.Journal, Expect: s.Journal.Expect, Fold: fold})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.Journal.Sync(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// lead starts a sequencer and begins an epoch, in the name of a cluster's node or of "".
func (b *Store) lead(node string, config sequencer.Config) (*Bus, error) {
	config.Values, config.Ledger, config.Last, config.LastTime = b.Relay, b.state.ledger, b.state.tip.Sequence, b.state.lastTime()
	config.ForeverLimit, config.Now = b.options.CacheMaxBytes, b.options.Now
	led := &Bus{Store: b, Sequencer: sequencer.New(config)}
	if _, err := led.Sequencer.Commit(relay.BeginEpoch(rand.Uint64N(1<<63)+1, node)); err != nil {
		led.Sequencer.Close()
		return nil, err
	}
	var ctx context.Context
	ctx, led.stopBounding = context.WithCancel(context.Background())
	led.bounding.Go(func() { led.keepBounds(ctx) })
	return led, nil
}

// Wait returns why the bus can no longer store messages, or nil once ctx ends.
func (b *Bus) Wait(ctx context.Context) error {
	select {
	case <-b.Journal.Failed():
	case <-b.Sequencer.Failed():
	case <-ctx.Done():
		return nil
	}
	return cmp.Or(b.Journal.Err(), b.Sequencer.Err())
}

// StopLeading stores what was proposed, and leaves the store open. Retention
// stops where it is, since the epoch's holds end with it.
func (b *Bus) StopLeading() {
	b.stopBounding()
	b.bounding.Wait()
	b.Sequencer.Close()
	b.RetainAfter(0)
	b.holds.releaseAll()
}

// Close stores what was proposed, and closes the journal.
func (b *Bus) Close() error {
	b.stopChores()
	b.StopLeading()
	return b.Store.Close()
}
