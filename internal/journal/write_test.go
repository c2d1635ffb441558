package journal_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

// turns appends as a sequencer does, from drafts that know where they will lie, so that large batches are widened in place.
type turns struct {
	*journal.Journal
	filling, next *journal.Draft
}

func takeTurns(j *journal.Journal) *turns { return &turns{j, new(journal.Draft), new(journal.Draft)} }

// shape is how many records a batch has, and how much ballast each, which packing cannot save.
type shape struct{ count, ballast int }

var (
	small, packedSmall, packedLarge, plainLarge = shape{3, 0}, shape{400, 0}, shape{1200, 0}, shape{12, 4000}

	shapes = []shape{small, packedSmall, packedLarge, plainLarge}
)

func (w *turns) append(s shape) error {
	for i := range uint64(s.count) {
		sequence := w.Tip().Sequence + 1 + i
		d := wiretest.Draft("i", payloadOf(sequence))
		if s.ballast > 0 {
			d.Engine = slices.Repeat([]byte{byte(sequence)}, s.ballast)
		}
		w.filling.Add(wiretest.Stamped(sequence, d), 1)
	}
	w.filling.Notes = append(w.filling.Notes, "note"...)
	w.Expect(w.next, w.filling)
	_, err := w.Append(w.filling)
	w.filling.Reset()
	w.filling, w.next = w.next, w.filling
	return err
}

func (w *turns) mustAppend(t *testing.T, shapes ...shape) {
	t.Helper()
	for _, s := range shapes {
		if err := w.append(s); err != nil {
			t.Fatal(err)
		}
	}
}

// withoutReserve spares each copy of the folder a megabyte.
func withoutReserve(t *testing.T, folder disk.Folder) {
	t.Helper()
	if err := errors.Join(folder.Remove("reserve"), folder.Sync()); err != nil {
		t.Fatal(err)
	}
}

func TestAPowerCutAtEachStepOfWidenedAndPackedBatchesKeepsWhatWasAcknowledged(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(3, 3)), disktest.New()
	options := with(func(o *journal.Options) { o.SegmentBytes = 200 << 10 })
	w := takeTurns(open(t, folder, options))
	defer w.Close()
	withoutReserve(t, folder)
	var acknowledged uint64
	cut := func(random *rand.Rand) {
		after := folder.PowerCut(random)
		after.LeaveRoom(300 << 10) // enough to go on, and quicker than making a reserve
		recovered := takeTurns(open(t, after, options))
		defer recovered.Close()
		if tip := recovered.Tip().Sequence; tip < acknowledged {
			t.Fatalf("%d of %d were recovered", tip, acknowledged)
		}
		recovered.mustAppend(t, small)
		wantEnd(t, recovered.Journal, recovered.Tip().Sequence)
	}
	folder.Intercept(func(string, string) error {
		cut(random)
		return nil
	})
	defer folder.Intercept(nil)
	for range 16 {
		w.mustAppend(t, shapes[random.IntN(len(shapes))])
		acknowledged = w.Tip().Sequence
		cut(nil)
	}
	if len(filesEnding(folder, ".journal")) < 2 {
		t.Error("no segment was ended")
	}
}

func TestSyncedBatchesOfEveryShapeAreWrittenAsWholeBlocks(t *testing.T) {
	folder := disktest.New()
	w := takeTurns(open(t, folder, quiet))
	defer w.Close()
	w.mustAppend(t, plainLarge, plainLarge)
	file, _ := folder.Open(filesEnding(folder, ".journal")[0])
	for _, s := range []shape{plainLarge, packedLarge, packedSmall, small} {
		w.mustAppend(t, s)
		if size, _ := file.Size(); size%disk.BlockBytes != 0 {
			t.Errorf("%+v leaves a file of %d bytes", s, size)
		}
	}
}

func TestADiskThatFillsInABatchOrItsPaddingKeepsNoneOfIt(t *testing.T) {
	for _, s := range shapes {
		for _, inPadding := range []bool{false, true} {
			// It ends just before a block does, so that the next batch needs another.
			begin := func(folder disk.Folder) *turns {
				w := takeTurns(open(t, folder, quiet))
				t.Cleanup(func() { w.Close() })
				w.mustAppend(t, plainLarge, plainLarge)
				w.filling.Notes = make([]byte, 4*disk.BlockBytes+(-w.Size()-100)&(disk.BlockBytes-1))
				w.mustAppend(t, shape{})
				return w
			}
			twin, folder := begin(disktest.New()), disktest.New()
			w := begin(folder)
			twin.mustAppend(t, s)
			stored, room := w.Tip().Sequence, twin.Size()-w.Size()
			if padded := -w.Size() & (disk.BlockBytes - 1); inPadding {
				room -= padded
			} else {
				room = (room - padded) / 2
			}
			folder.LeaveRoom(room)
			if err := w.append(s); !errors.Is(err, disk.ErrFull) || w.HasRoom() {
				t.Fatalf("%+v with room for %d bytes: %v", s, room, err)
			}
			after := open(t, folder.PowerCut(nil), quiet)
			if wantEnd(t, after, stored); after.Size() != w.Size() {
				t.Errorf("%+v leaves %d bytes in place of %d", s, after.Size(), w.Size())
			}
			after.Close()
			w.mustAppend(t, small, s) // in what the reserve has freed
			after = open(t, folder.PowerCut(nil), quiet)
			wantEnd(t, after, w.Tip().Sequence)
			after.Close()
		}
	}
}

func TestASyncThatFailsForWantOfSpaceIsFinalToo(t *testing.T) {
	for _, s := range shapes {
		folder := disktest.New()
		w := takeTurns(open(t, folder, quiet))
		w.mustAppend(t, small, small)
		syncs := 0
		folder.Intercept(func(op, _ string) error {
			if op != "sync" {
				return nil
			} else if syncs++; syncs == 1 {
				return disk.ErrFull
			}
			return nil
		})
		for _, err := range []error{w.append(s), w.append(small), w.Close()} {
			if !problem.Has(err, problem.Storage) || errors.Is(err, disk.ErrFull) || syncs != 1 {
				t.Errorf("%+v: after %d syncs, %v", s, syncs, err)
			}
		}
	}
}

func TestAppendingAllocatesNothingForEachMessage(t *testing.T) {
	const count = 2000
	for _, lazy := range []bool{false, true} {
		w := takeTurns(open(t, realFolder(t), with(func(o *journal.Options) { o.Lazy = lazy })))
		defer w.Close()
		record := wiretest.Stamped(1, wiretest.Draft("i", payloadOf(49)))
		appendBatch := func() {
			for range count {
				w.filling.Add(record, 1)
			}
			w.mustAppend(t, shape{})
		}
		appendBatch()
		if allocations := testing.AllocsPerRun(5, appendBatch); allocations > 4 {
			t.Errorf("lazy %v: %v allocations for %d messages", lazy, allocations, count)
		}
	}
}
