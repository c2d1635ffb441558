package journal_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

func recordsOfSizes(after uint64, sizes []int) (records []byte) {
	for i, size := range sizes {
		records = append(records, wiretest.Stamped(after+1+uint64(i), wiretest.Draft("i", strings.Repeat("7", size)))...)
	}
	return records
}

func TestSmallRecordsArePackedAndLargeOnesAreNot(t *testing.T) {
	for size, mostStored := range map[int]float64{16: 0.3, 128: 0.72, 4000: 1.01} {
		j, records := open(t, disktest.New(), quiet), recordsOfSizes(0, slices.Repeat([]int{size}, 1000))
		var d journal.Draft
		d.Add(records, 1000)
		batch, err := j.Append(&d)
		share := float64(j.Size()) / float64(len(records))
		if err != nil || share > mostStored || mostStored > 1 && share < 1 || j.Size()-batch.Size() > 100 {
			t.Errorf("payloads of %d bytes are stored in %.2f of their records' size, and the batch says %d of %d: %v", size, share, batch.Size(), j.Size(), err)
		}
	}
}

// The drafts are filled in pieces of any size and take turns, as a sequencer's do, on a real disk.
func TestBatchesOfAnyShapeComeBackWholeAndByThePage(t *testing.T) {
	for _, lazy := range []bool{false, true} {
		random := rand.New(rand.NewPCG(1, 1))
		folder, err := disk.Own(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		options := with(func(o *journal.Options) { o.Lazy, o.SegmentBytes = lazy, 2<<20 })
		j, filling, next := open(t, folder, options), new(journal.Draft), new(journal.Draft)
		var want [][]byte
		for range 60 {
			sizes := make([]int, 1+random.IntN(1<<random.IntN(12)))
			for i := range sizes {
				sizes[i] = 1 + random.IntN(100)
			}
			sizes[random.IntN(len(sizes))] = 1 + random.IntN(1<<random.IntN(22))
			records := recordsOfSizes(j.Tip().Sequence, sizes)
			for piece := range slices.Chunk(records, 1<<(4+random.IntN(16))) {
				filling.Add(piece, 0)
			}
			filling.Add(nil, uint64(len(sizes)))
			if filling.Notes = append(filling.Notes, records[:random.IntN(min(len(records), 20_000))]...); random.IntN(8) > 0 {
				j.Expect(next, filling)
			}
			want = append(want, slices.Concat(records, filling.Notes))
			if _, err := j.Append(filling); err != nil {
				t.Fatal(err)
			}
			filling.Reset()
			filling, next = next, filling
		}
		if err := j.Close(); err != nil {
			t.Fatal(err)
		}
		j = open(t, folder, options)
		defer j.Close()
		reader, _ := j.ReadFrom(1)
		defer reader.Close()
		for i, body := range want {
			batch, err := reader.Next()
			if err != nil || !bytes.Equal(batch.Body(), body) {
				t.Fatalf("batch %d differs: %v", i, err)
			}
			for from := 0; from < len(batch.Records); {
				page, to := reader.PageAt(batch.Records, from)
				if records, err := j.ReadPage(page); err != nil || !bytes.Equal(records, batch.Records[from:to]) {
					t.Fatalf("the page %+v of batch %d differs: %v", page, i, err)
				}
				from = to
			}
		}
	}
}

func TestDamageAnywhereInAPackedPageIsNoticed(t *testing.T) {
	folder := disktest.New()
	j := open(t, folder, quiet)
	add(t, j, 400)
	reader, _ := j.ReadFrom(1)
	defer reader.Close()
	batch, _ := reader.Next()
	_, second := reader.PageAt(batch.Records, 0)
	page, _ := reader.PageAt(batch.Records, second)
	if !page.Packed {
		t.Fatal("the batch is not packed")
	}
	name := filesEnding(folder, ".journal")[0]
	for at := int64(0); at < int64(page.Size); at += 1 + at/100 {
		flipBit(t, folder, name, int64(page.Offset)+at)
		_, pageErr := j.ReadPage(page)
		if _, err := readFrom(j, 1); !problem.Has(err, problem.Corrupt) || !problem.Has(pageErr, problem.Corrupt) {
			t.Fatalf("with byte %d changed, the batch gives %v and the page %v", at, err, pageErr)
		}
		flipBit(t, folder, name, int64(page.Offset)+at)
	}
	wantEnd(t, j, 400)
}
