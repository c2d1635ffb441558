package journal_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

// tailed is a journal whose one draft is used again and again, as the sequencer's are.
type tailed struct {
	*testing.T
	folder  *disktest.Folder
	journal *journal.Journal
	reader  *journal.Reader
	draft   journal.Draft
	read    uint64
}

func newTailed(t *testing.T) *tailed {
	f := &tailed{T: t, folder: disktest.New()}
	f.journal = open(t, f.folder, with(func(o *journal.Options) { o.SegmentBytes, o.Lazy = 1<<20, true }))
	t.Cleanup(func() { f.journal.Close() })
	f.reader, _ = f.journal.ReadFrom(1)
	f.reader.Follow(f.journal.Tail())
	return f
}

func (f *tailed) add(count, padding int) {
	for sequence := f.journal.Tip().Sequence + 1; count > 0; sequence, count = sequence+1, count-1 {
		f.draft.Add(wiretest.Stamped(sequence, wiretest.Draft("i", payloadOf(sequence)+strings.Repeat(" ", padding))), 1)
	}
	if _, err := f.journal.Append(&f.draft); err != nil {
		f.Fatal(err)
	}
	f.draft.Reset()
}

// next checks one batch, after meanwhile has had the chance to spoil it.
func (f *tailed) next(meanwhile func()) (more bool) {
	batch, err := f.reader.Next()
	if errors.Is(err, io.EOF) {
		return false
	} else if err != nil {
		f.Fatal(err)
	}
	meanwhile()
	for r := range wire.Records(batch.Records) {
		if f.read++; r.Sequence() != f.read || !strings.HasPrefix(string(r.Payload()), payloadOf(f.read)) {
			f.Fatalf("message %d is %d: %.40s", f.read, r.Sequence(), r.Payload())
		}
	}
	return true
}

func TestAFollowerReadsOnlySmallBatchesFromTheDisk(t *testing.T) {
	f, random := newTailed(t), rand.New(rand.NewPCG(1, 1))
	add := func() { f.add([]int{1, 40, 100}[random.IntN(3)], 1000) }
	before := f.folder.BytesRead()
	for range 100 {
		for range random.IntN(3) {
			add()
		}
		for f.next(add) && random.IntN(3) > 0 {
		}
	}
	for f.next(func() {}) {
	}
	if read, size := f.folder.BytesRead()-before, f.journal.Size(); f.read != f.journal.Tip().Sequence || read > size/20 {
		t.Fatalf("it came to message %d, having read %d of %d bytes", f.read, read, size)
	}
}

func TestAFollowerThatIsFarBehindReadsTheRestFromTheDisk(t *testing.T) {
	f := newTailed(t)
	for range 30 {
		f.add(1, 1<<20)
	}
	before := f.folder.BytesRead()
	for f.next(func() {}) {
	}
	if read := f.folder.BytesRead() - before; f.read != 30 || read < 6<<20 {
		t.Fatalf("it came to message %d, having read %d bytes", f.read, read)
	}
}

// A flood of refusals is such a batch, and it may fall to a draft that has never held a record.
func TestALargeBatchOfNotesAloneLeavesItsDraftUsable(t *testing.T) {
	f := newTailed(t)
	f.draft.Notes = make([]byte, 2*disk.BulkBytes)
	f.add(0, 0)
	f.journal.Expect(&f.draft, new(journal.Draft))
	f.add(100, 1000)
	for f.next(func() {}) {
	}
	if f.read != 100 {
		t.Fatalf("it came to message %d", f.read)
	}
}

func TestNotesCountTowardsWhatATailHolds(t *testing.T) {
	f := newTailed(t)
	for range 30 {
		f.draft.Add(wiretest.Stamped(f.journal.Tip().Sequence+1, wiretest.Draft("i", payloadOf(f.journal.Tip().Sequence+1))), 1)
		f.draft.Notes = append(f.draft.Notes, make([]byte, 1<<20)...)
		f.add(0, 0)
	}
	before := f.folder.BytesRead()
	for f.next(func() {}) {
	}
	if read := f.folder.BytesRead() - before; f.read != 30 || read < 6<<20 {
		t.Fatalf("it came to message %d, having read %d bytes", f.read, read)
	}
}
