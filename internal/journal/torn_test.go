package journal_test

import (
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal/journaltest"
)

func TestAStartSweepsUpATornFileThatAKilledOneLeftUnfinished(t *testing.T) {
	folder, stays := disktest.New(), map[string]bool{"00000000000000000007-1700000000.torn.tmp": false, "00000000000000000007-1700000001.torn": true, "my-own.torn.tmp": true}
	for name := range stays {
		journaltest.Put(t, folder, name, []byte("half"))
	}
	defer open(t, folder, quiet).Close()
	for name, want := range stays {
		if names, err := folder.List(); err != nil || slices.Contains(names, name) != want {
			t.Errorf("as to %s: the folder has %v, %v", name, names, err)
		}
	}
}
