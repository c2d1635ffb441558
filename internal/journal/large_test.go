package journal_test

import (
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
)

func TestACrowdOfReadersHoldsABatchOnce(t *testing.T) {
	j := open(t, disktest.New(), quiet)
	defer j.Close()
	add(t, j, 4000, 1)
	var readers [20]*journal.Reader
	for i := range readers {
		readers[i], _ = j.ReadFrom(1)
		defer readers[i].Close()
	}
	copies := map[*byte]bool{}
	for _, reader := range readers {
		batch, err := reader.Next()
		if err != nil {
			t.Fatal(err)
		}
		copies[&batch.Records[0]] = true
	}
	if wantEnd(t, j, 4001); len(copies) != 1 {
		t.Errorf("there are %d copies", len(copies))
	}
}
