package journal_test

import (
	"errors"
	"io"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/journal/journaltest"
	"github.com/ordo-bus/ordo/internal/problem"
)

const firstSegment = "00000000000000000001.journal"

func segmentOf(t testing.TB, counts ...int) []byte {
	folder := disktest.New()
	j, err := journal.Open(folder, 0, quiet)
	for _, count := range counts {
		err = errors.Join(err, tryAdd(j, count))
	}
	if err = errors.Join(err, j.Close()); err != nil {
		t.Fatal(err)
	}
	return journaltest.Contents(t, folder, firstSegment)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// A start and `ordo verify` must agree on any segment, and what a start keeps must stay.
func FuzzSegment(f *testing.F) {
	plain, packed := segmentOf(f, 1, 2), segmentOf(f, disk.BulkBytes/90)
	for _, seed := range [][]byte{plain, plain[:len(plain)-60], packed} {
		f.Add(seed, true)
	}
	f.Add(plain, false)
	boastful := slices.Clone(packed)
	boastful[56+27] = 0x7f // its records are said to unpack to 2 GiB
	f.Add(boastful, true)
	f.Fuzz(func(t *testing.T, segment []byte, mend bool) {
		if mend {
			segment = journaltest.Mend(segment)
		}
		folder := disktest.New()
		journaltest.Put(t, folder, firstSegment, segment)

		var last journal.Tip
		before := allocated()
		inspection, fault := journal.Inspect(folder, journal.Tip{})
		if fault == nil {
			inspection.Scan(0, func(batch journal.Batch, err error) bool {
				last, fault = batch.Tip, err
				return err == nil
			})
		}
		if took := allocated() - before; took > uint64(64<<20+256*len(segment)) {
			t.Fatalf("reading %d bytes took %d of memory", len(segment), took)
		}

		folder.LeaveRoom(64 << 10) // filling the reserve would take most of the time
		j, err := journal.Open(folder, 0, quiet)
		if (err == nil) != (fault == nil) || err != nil && !problem.Has(err, problem.Corrupt) && !problem.Has(err, problem.Storage) {
			t.Fatalf("a start says %v, and an inspection %v", err, fault)
		} else if err != nil {
			return
		}
		defer j.Close()
		if last.Batch > 0 && j.Tip() != last {
			t.Fatalf("a start ends at %v, and an inspection at %v", j.Tip(), last)
		}
		reader, err := j.ReadFrom(1)
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		for err == nil {
			_, err = reader.Next()
		}
		if !errors.Is(err, io.EOF) {
			t.Fatalf("what the start kept cannot be read: %v", err)
		}
	})
}
