package bus_test

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

func TestAUsersOwnFilesInTheFolderAreLeftAlone(t *testing.T) {
	folder, own := disktest.New(), []string{"data.base", "model.checkpoint", "model.checkpoint.tmp", "release.candidate", "work.journal"}
	for _, name := range own {
		_, _ = folder.Create(name)
	}
	b := open(t, folder, limited(smallLimit))
	trickle(t, b, rand.New(rand.NewPCG(1, 1)), 200)
	checkpoint(t, b)
	trim(t, b)
	if _, err := bus.Verify(t.Context(), folder, nil); err != nil {
		t.Error(err)
	}
	names, _ := folder.List()
	if own = slices.DeleteFunc(own, func(name string) bool { return slices.Contains(names, name) }); len(own) > 0 {
		t.Errorf("%v have gone", own)
	}
}

func TestABaseOfALaterFormatIsNotCalledDamaged(t *testing.T) {
	head, _ := wire.BeginFrame(nil, 1)
	head = wire.AppendUint(wire.AppendText(head, "ORDOCKPT"), 2)
	head = binary.LittleEndian.AppendUint32(head, crc32.Checksum(head[wire.FrameHeaderSize-1:], crc32.MakeTable(crc32.Castagnoli)))
	folder := disktest.New()
	file, _ := folder.Create("00000000000000000007.base")
	_, _ = file.WriteAt(wire.EndFrame(head, 0), 0)
	_, err := bus.Open(folder, bus.Options{})
	if !problem.Has(err, problem.Storage) || !strings.Contains(err.Error(), "7.base: the file has format 2") {
		t.Errorf("the start says %v", err)
	}
}

// A workflow lets go of messages once its commit is written, which under a lazy journal is before it is synced.
func TestWhatWasWrittenBeforeATrimOutlastsIt(t *testing.T) {
	folder := disktest.New()
	options := func(o *bus.Options) {
		limited(smallLimit)(o)
		o.Journal.Lazy = true
	}
	b := open(t, folder, options)
	trickle(t, b, rand.New(rand.NewPCG(1, 2)), 200)
	last := commit(t, b, wiretest.Draft("position", "1"))
	trim(t, b)
	after := open(t, folder.PowerCut(nil), options)
	if base, _ := after.Base(); base == 0 || after.Journal.Tip().Sequence <= last {
		t.Errorf("the base is at %d, and the journal ends at %d, without message %d", base, after.Journal.Tip().Sequence-1, last)
	}
}
