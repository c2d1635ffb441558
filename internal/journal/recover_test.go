package journal_test

import (
	"errors"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
)

func TestWhatAFailedSyncLeftInMemoryIsStoredByTheNextStart(t *testing.T) {
	for _, lazy := range []bool{false, true} {
		folder, options := disktest.New(), with(func(o *journal.Options) { o.Lazy = lazy })
		j := open(t, folder, options)
		add(t, j, 30, 30)
		folder.Intercept(func(op, _ string) error {
			if op == "sync" {
				return disktest.ErrDropped
			}
			return nil
		})
		_ = tryAdd(j, 30) // only a lazy journal gets past this
		if j.Close() == nil {
			t.Fatal("the failed sync was not reported")
		}

		folder = folder.Killed()
		j = open(t, folder, options)
		add(t, j, 30)
		if err := j.Close(); err != nil {
			t.Fatal(err)
		}
		j = open(t, folder.PowerCut(nil), options)
		if last, err := readFrom(j, 1); last != 120 || err != nil {
			t.Errorf("lazy %t: the journal reaches %d of 120: %v", lazy, last, err)
		}
		j.Close()
	}
}

func TestASegmentWhoseNameCannotBeSyncedStopsTheJournal(t *testing.T) {
	folder := disktest.New()
	j := open(t, folder, quiet)
	defer j.Close()
	add(t, j, 1)
	folder.Intercept(func(op, _ string) error {
		if op == "sync folder" {
			return disk.ErrFull
		}
		return nil
	})
	if err := j.Roll(); errors.Is(err, disk.ErrFull) || tryAdd(j, 1) == nil {
		t.Errorf("the old segment grows although the next exists: %v", err)
	}
}
