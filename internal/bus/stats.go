package bus

import "sync/atomic"

// Stats describes retention and checkpoints. The counts start at 0 when the bus is opened.
type Stats struct {
	// Base is the sequence number that the base is as of; 0 until something is trimmed.
	Base              uint64
	BaseMoves         uint64
	RetentionFailures uint64
	Checkpoints       uint64
}

type counters struct{ baseMoves, retentionFailures, checkpoints atomic.Uint64 }

// Stats allocates nothing.
func (b *Store) Stats() Stats {
	c := &b.counters
	return Stats{b.Journal.Base().Sequence, c.baseMoves.Load(), c.retentionFailures.Load(), c.checkpoints.Load()}
}
