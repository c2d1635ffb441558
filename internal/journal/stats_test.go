package journal_test

import (
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
)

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
