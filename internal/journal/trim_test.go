package journal_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

func TestTrimStopsOnlyTheReadersThatItOvertakes(t *testing.T) {
	folder := realFolder(t)
	j := open(t, folder, with(func(o *journal.Options) { o.SegmentBytes = 100 }))
	defer j.Close()
	add(t, j, 2, 2, 2, 2)
	readerAfter := func(batches int) *journal.Reader {
		reader, err := j.ReadFrom(1)
		for ; err == nil && batches > 0; batches-- {
			_, err = reader.Next()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(reader.Close)
		return reader
	}
	behind, level := readerAfter(1), readerAfter(3)
	j.Trim(j.Boundaries()[3].Tip)
	if err := j.Sweep(); err != nil || len(filesEnding(folder, ".journal")) != 1 {
		t.Fatalf("%v, leaving %v", err, filesEnding(folder, ""))
	}
	for range 2 {
		if _, err := behind.Next(); !problem.Has(err, problem.PositionLost) || !strings.Contains(err.Error(), "messages 3 to 6") {
			t.Errorf("the overtaken reader got %v", err)
		}
	}
	if batch, err := level.Next(); err != nil || batch.Before.Sequence != 6 {
		t.Errorf("the reader at the base got %+v, %v", batch.Tip, err)
	}
}

func TestStatsCountWritesAndSyncsWithoutAllocating(t *testing.T) {
	j := open(t, disktest.New(), quiet)
	defer j.Close()
	before, size := j.Stats(), j.Size()
	add(t, j, 1, 2, 3)
	after := j.Stats()
	if after.Syncs-before.Syncs != 3 || int64(after.BytesWritten) != j.Size()-size || after.SyncsWithin[len(journal.SyncBounds)-1] != after.Syncs {
		t.Errorf("from %+v to %+v", before, after)
	}
	if allocations := testing.AllocsPerRun(10, func() { j.Stats() }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
