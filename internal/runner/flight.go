package runner

import (
	"errors"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// flight is a commit under way. Its batch and first belong to fly until that has sent the result.
type flight struct {
	name    name
	at      progress
	tallies []engine.Tally
	counted bool // see runstate.Batch

	batch *runstate.Batch
	last  int    // where in the batch its ordo.commit starts
	first uint64 // the first record's number

	placed chan uint64 // gives the version that it will have if it is stored, or 0
	result chan error
}

var errNotTried = errors.New("the commit before it has failed")

// newFlight takes what a batch holds, and leaves it with the memory of a spare one.
func newFlight(n name, from, spare *runstate.Batch, at progress, tallies []engine.Tally) *flight {
	f := &flight{
		name: n, at: at, tallies: slices.Clone(tallies), counted: from.Counted, batch: spare, last: len(from.Records),
		placed: make(chan uint64, 1), result: make(chan error, 1),
	}
	*f.batch, *from = *from, *f.batch
	return f
}

// fly tries once to commit, after the flight that is placed on before, or if that is nil after version.
func (f *flight) fly(ledger *runstate.Ledger, version uint64, before <-chan uint64) {
	defer close(f.placed)
	if before != nil {
		if version = <-before; version == 0 {
			f.result <- errNotTried
			return
		}
	}
	f.follow(version)
	f.result <- ledger.CommitAhead(f.batch, func(first uint64) {
		f.first = first
		f.placed <- f.version()
	})
}

// follow ends the batch with an ordo.commit that needs this version.
func (f *flight) follow(version uint64) {
	b := f.batch
	if len(b.Records) > f.last {
		b.Records, b.Count = b.Records[:f.last], b.Count-1
	}
	b.Add(f.name.draft(wire.TypeCommit, f.at).If(version))
	b.Published = time.Now().UnixNano() // one look at the clock serves all the outputs
}

func (f *flight) version() uint64 { return f.first + f.batch.Count - 1 }
