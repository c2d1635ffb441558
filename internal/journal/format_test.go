package journal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/journal/journaltest"
)

func TestALaterFormatIsToldFromDamage(t *testing.T) {
	flipped := segmentOf(t, 1)
	flipped[8] ^= 1
	for name, c := range map[string]struct {
		segment []byte
		want    string
	}{
		"this layout":    {journaltest.Mend(flipped), "has format 3"},
		"another layout": {[]byte("ORDOJRNL\x03\x00\x00\x00 and anything"), "has format 3"},
		"a flipped bit":  {flipped, "header is damaged"},
	} {
		folder := disktest.New()
		journaltest.Put(t, folder, firstSegment, c.segment)
		if _, err := journal.Open(folder, 0, quiet); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOtherFilesInTheFolderAreLeftAlone(t *testing.T) {
	folder, others := disktest.New(), []string{"._" + firstSegment, "-a.journal", "notes.journal", "notes.journal.tmp"}
	for _, name := range others {
		journaltest.Put(t, folder, name, []byte("mine"))
	}
	j := open(t, folder, quiet)
	defer j.Close()
	err := j.Sweep()
	if names, _ := folder.List(); err != nil || slices.ContainsFunc(others, func(name string) bool { return !slices.Contains(names, name) }) {
		t.Errorf("the folder has %v, %v", names, err)
	}
}
