package sequencer

import (
	"maps"
	"slices"
	"sort"
	"sync"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A batch's notes are a list of a kind, a field count, and that many varints.
const (
	noteOpen    = 1 // publisher, application
	noteClose   = 2 // publisher
	noteOutcome = 3 // publisher, acked, first, count, reason, value, culprit
	noteLast    = 4 // application, its last applicationSequenceNumber

	mostNoteFields = 7
)

func appendNote(dst []byte, kind byte, fields ...uint64) []byte {
	dst = append(dst, kind, byte(len(fields)))
	for _, field := range fields {
		dst = wire.AppendUint(dst, field)
	}
	return dst
}

// run is one outcome shared by records that a publisher numbered in a row.
type run struct {
	first, count uint64
	verdict
}

func (r run) appendNote(dst []byte, publisher, acked uint64) []byte {
	return appendNote(dst, noteOutcome, publisher, acked, r.first, r.count, uint64(r.reason), r.value, r.culprit)
}

// Ledger remembers what became of each publisher's records until it has seen
// the answer. It is a fold over the journal's notes, so a resend gets the same
// answer after a restart. It is safe for any number of goroutines.
type Ledger struct {
	mu         sync.Mutex
	publishers map[uint64]*account
	lastNumber map[uint32]uint64 // by application
}

type account struct {
	application uint32
	forgotten   uint64 // outcomes up to this number are no longer kept
	runs        []run
	oldest      int // runs before this one are spent
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{publishers: map[uint64]*account{}, lastNumber: map[uint32]uint64{}}
}

// Apply folds in a stored batch's notes.
func (l *Ledger) Apply(notes []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := wire.ReadFields(notes)
	for f.More() {
		var n [mostNoteFields]uint64
		kind, count := f.Uint(), f.Uint()
		for i := uint64(0); i < count && f.Err() == nil; i++ {
			if field := f.Uint(); i < mostNoteFields {
				n[i] = field
			}
		}
		switch kind {
		case noteOpen:
			l.publishers[n[0]] = &account{application: uint32(n[1])}
		case noteClose:
			delete(l.publishers, n[0])
		case noteOutcome:
			if a := l.publishers[n[0]]; a != nil {
				a.add(n[1], run{n[2], n[3], verdict{Reason(n[4]), n[5], n[6]}})
			}
		case noteLast:
			l.lastNumber[uint32(n[0])] = n[1]
		}
	}
	if f.Err() != nil {
		return problem.New(problem.Corrupt, "the notes on publishers are unreadable")
	}
	return nil
}

func (a *account) add(acked uint64, r run) {
	a.forgotten = max(a.forgotten, acked)
	for ; a.oldest < len(a.runs); a.oldest++ {
		last := a.runs[a.oldest].first + a.runs[a.oldest].count - 1
		if last > a.forgotten && len(a.runs)-a.oldest < wire.MaxUnacked {
			break
		}
		a.forgotten = max(a.forgotten, last)
	}
	if a.oldest > len(a.runs)/2 {
		a.runs, a.oldest = slices.Delete(a.runs, 0, a.oldest), 0
	}
	a.runs = append(a.runs, r)
}

// next returns the first number that has no stored outcome.
func (a *account) next() uint64 {
	if len(a.runs) == 0 {
		return 1
	}
	last := a.runs[len(a.runs)-1]
	return last.first + last.count
}

// outcomes appends what became of count records from first on.
func (l *Ledger) outcomes(dst []wire.Outcome, publisher, first, count uint64) []wire.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, end := l.publishers[publisher], first+count
	if a == nil {
		return append(dst, verdict{reason: forgotten}.outcome(count, 0))
	}
	runs := a.runs[a.oldest:]
	runs = runs[sort.Search(len(runs), func(i int) bool { return runs[i].first+runs[i].count > first }):]
	for first < end {
		// Only a full disk leaves a number with no note.
		r := run{first, end - first, verdict{reason: diskFull}}
		switch {
		case first <= a.forgotten:
			r = run{first, a.forgotten + 1 - first, verdict{reason: forgotten}}
		case len(runs) > 0 && runs[0].first+runs[0].count <= first:
			runs = runs[1:]
			continue
		case len(runs) > 0 && runs[0].first <= first:
			r = runs[0]
		case len(runs) > 0:
			r.count = runs[0].first - first
		}
		n := min(end, r.first+r.count) - first
		dst, first = append(dst, r.outcome(n, first-r.first)), first+n
	}
	return dst
}

// LastNumber returns an application's last stored applicationSequenceNumber, or 0.
func (l *Ledger) LastNumber(application uint32) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastNumber[application]
}

// Notes returns notes that bring an empty ledger to this one's state.
func (l *Ledger) Notes() (notes []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(l.publishers)) {
		a := l.publishers[id]
		notes = appendNote(notes, noteOpen, id, uint64(a.application))
		for _, r := range a.runs[a.oldest:] {
			notes = r.appendNote(notes, id, a.forgotten)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.lastNumber)) {
		notes = appendNote(notes, noteLast, uint64(id), l.lastNumber[id])
	}
	return notes
}
