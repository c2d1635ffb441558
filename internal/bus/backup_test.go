package bus_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

func ownFolder(t testing.TB) *disk.Directory {
	t.Helper()
	folder, err := disk.Own(filepath.Join(t.TempDir(), "data"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { folder.Close() })
	return folder
}

// openBusy returns a bus on which publishing, checkpoints and retention go on until the test ends.
func openBusy(t *testing.T, folder disk.Folder) *bus.Bus {
	t.Helper()
	b, err := bus.Open(folder, bus.Options{CacheTTL: time.Hour, CacheMaxBytes: 1 << 30, JournalMaxBytes: 4 * smallLimit, CheckpointBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	b.Retain()
	stopped := make(chan error)
	go func() {
		var err error
		for i := 0; err == nil && t.Context().Err() == nil; i++ {
			records := wiretest.Records(wiretest.Draft(fmt.Sprint(i%10), strings.Repeat("7", 4000)))
			if i%4 == 0 { // enough small ones to be packed
				records = bytes.Repeat(wiretest.Records(wiretest.Draft("small", "7")), 600)
			}
			_, err = b.Sequencer.Commit(records)
		}
		stopped <- err
	}()
	t.Cleanup(func() {
		if err := errors.Join(<-stopped, b.Close()); err != nil || b.Stats().RetentionFailures > 0 {
			t.Errorf("%v; %+v", err, b.Stats())
		}
	})
	return b
}

// trimmed returns a bus with a base, a checkpoint and several segments.
func trimmed(t *testing.T) (*bus.Bus, *disktest.Folder) {
	t.Helper()
	folder, random := disktest.New(), rand.New(rand.NewPCG(3, 1))
	b := open(t, folder, limited(smallLimit))
	propose(t, b, mustOpen(t, b))
	trickle(t, b, random, 80)
	trim(t, b)
	checkpoint(t, b)
	trickle(t, b, random, 5)
	return b, folder
}

func backUp(t *testing.T, b *bus.Bus) []byte {
	t.Helper()
	var archive bytes.Buffer
	if err := b.Backup(t.Context(), &archive); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestVerifyNamesAnyDamagedFile(t *testing.T) {
	b, folder := trimmed(t)
	report, err := bus.Verify(t.Context(), folder, nil)
	if err != nil || report.Last != b.Journal.Tip().Sequence || report.Base != b.Stats().Base || report.Checkpoints != 1 || report.Topics != len(cached(b)) {
		t.Fatalf("%+v, %v", report, err)
	}
	if err := b.Journal.Roll(); err != nil { // so that no batch can pass as an unfinished write
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(3, 2))
	for _, name := range slices.Concat(files(folder, ".journal"), files(folder, ".base"), checkpoints(folder)) {
		for range 12 {
			f, offset := folder.Killed(), random.Int64N(max(1, bytesIn(folder, name)>>random.IntN(8)))
			flip(f, name, offset)
			if _, err := bus.Verify(t.Context(), f, nil); !problem.Has(err, problem.Corrupt) || !strings.Contains(err.Error(), name) {
				t.Fatalf("%s, byte %d: %v", name, offset, err)
			}
		}
	}
	segments := files(folder, ".journal")
	for _, missing := range [][]string{segments[:1], segments[3:4], segments[len(segments)-4:]} {
		f := folder.Killed()
		for _, name := range missing {
			_ = f.Remove(name)
		}
		_, err := bus.Verify(t.Context(), f, nil)
		wantProblem(t, err, problem.Corrupt, "messages")
	}
	flip(folder, segments[1], 500)
	flip(folder, segments[4], 500)
	_, err = bus.Verify(t.Context(), folder, nil)
	if problems, _ := errors.AsType[problem.List](err); len(problems) != 2 {
		t.Errorf("with two segments damaged: %v", err)
	}
}

func TestVerifyComparesCheckpointsWithAReplay(t *testing.T) {
	for want, stray := range map[string]func(*bus.Bus){
		"differ from a replay": func(b *bus.Bus) {
			head := b.Journal.Tip().Sequence
			_ = b.Relay.Apply(wiretest.Stamped(head, wiretest.Void("once")), head)
		},
		"values that a replay does not": func(b *bus.Bus) {
			head := b.Journal.Tip().Sequence
			_ = b.Relay.Apply(wiretest.Stamped(head, wiretest.Draft("stray", "1")), head)
		},
	} {
		_, folder := trimmed(t)
		folder = folder.Killed()
		b := open(t, folder)
		stray(b)
		commit(t, b, wiretest.Void("none"))
		checkpoint(t, b)
		_, err := bus.Verify(t.Context(), folder, nil)
		wantProblem(t, err, problem.Corrupt, want)
	}
}

func TestVerifyReportsATornTailButAcceptsIt(t *testing.T) {
	b, folder := trimmed(t)
	last := b.Journal.Tip().Sequence
	commit(t, b, wiretest.Draft("torn", strings.Repeat("7", 9000)))
	segments := files(folder, ".journal")
	name := segments[len(segments)-1]
	flip(folder, name, bytesIn(folder, name)-disk.BlockBytes-100) // before the zeros that fill its last block
	if report, err := bus.Verify(t.Context(), folder, nil); err != nil || report.Last != last || report.TornBytes < 9000 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestVerifyFindsNothingWrongWithAFolderInUse(t *testing.T) {
	folder := ownFolder(t)
	b := openBusy(t, folder)
	for b.Stats().BaseMoves < 8 {
		stored := b.Journal.Tip().Sequence
		if report, err := bus.Verify(t.Context(), disk.Visit(folder.Path("")), nil); err != nil || report.Last < stored {
			t.Fatalf("%+v with %d stored: %v", report, stored, err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestABackupIsOfOneMomentWhateverIsTrimmedDuringIt(t *testing.T) {
	b, folder := trimmed(t)
	want, at, random := cached(b), b.Journal.Tip().Sequence, rand.New(rand.NewPCG(3, 3))
	var archive bytes.Buffer
	err := b.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
		if archive.Len() == 0 {
			trickle(t, b, random, 100)
			trim(t, b)
			wantProblem(t, b.Backup(t.Context(), io.Discard), problem.LimitReached, "another backup")
		}
		return archive.Write(p)
	}))
	if trim(t, b); err != nil || b.Stats().Base <= at || bytesIn(folder, ".journal") > smallLimit+smallLimit/16 {
		t.Fatalf("%v, with the base at %d and files %v", err, b.Stats().Base, files(folder, ""))
	}
	into := disktest.New()
	if report, err := bus.Restore(t.Context(), "backup", &archive, into, nil); err != nil || report.Last != at {
		t.Fatalf("%+v, %v", report, err)
	}
	restored := open(t, withoutCheckpoints(into.PowerCut(nil)))
	wantSame(t, "restored", want, cached(restored))

	// The restored bus gives the lost numbers to other messages.
	seen, _ := b.Relay.Head()
	trickle(t, restored, random, 120)
	_, err = restored.Relay.Subscribe(t.Context(), "reader", &wire.Subscribe{From: seen.Sequence + 1, Seen: seen})
	wantProblem(t, err, problem.PositionLost, fmt.Sprintf("messages %d to %d were lost", at+1, seen.Sequence))
}

func TestABackupKnowsNoMoreThanTheDisk(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Journal = journal.Options{Lazy: true, Interval: time.Hour} })
	commit(t, b, wiretest.Draft("a", "1"))
	backUp(t, b)
	wantSame(t, "after a power cut", cached(b), cached(open(t, folder.PowerCut(nil))))
}

func TestBackupsOfABusyBusAreSound(t *testing.T) {
	b, shelf := openBusy(t, ownFolder(t)), disktest.New()
	for b.Stats().BaseMoves < 8 {
		stored := b.Journal.Tip().Sequence
		if report, err := bus.SaveBackup(t.Context(), bytes.NewReader(backUp(t, b)), shelf, "backup", nil); err != nil || report.Last < stored {
			t.Fatalf("%+v with %d stored: %v", report, stored, err)
		}
	}
}

func TestADamagedBackupIsNeitherSavedNorRestored(t *testing.T) {
	b, _ := trimmed(t)
	sound, shelf, random := backUp(t, b), disktest.New(), rand.New(rand.NewPCG(3, 4))
	want, err := bus.SaveBackup(t.Context(), bytes.NewReader(sound), shelf, "backup", nil)
	if err != nil {
		t.Fatal(err)
	}
	end := len(bytes.TrimRight(sound, "\x00"))
	for round := range 100 {
		at := random.IntN(end)
		damaged := slices.Clone(sound)
		switch round % 3 {
		case 0:
			damaged = damaged[:at]
		case 1:
			damaged = damaged[:at&^511]
		case 2:
			for damaged[at] == 0 { // padding means nothing
				at++
			}
			damaged[at] ^= 0x40
		}
		into := disktest.New()
		if _, err := bus.Restore(t.Context(), "backup", bytes.NewReader(damaged), into, nil); err == nil || len(files(into, "")) > 0 {
			t.Fatalf("round %d, byte %d: %v, leaving %v", round, at, err, files(into, ""))
		}
		if _, err := bus.SaveBackup(t.Context(), bytes.NewReader(damaged), shelf, "backup", nil); err == nil || len(files(shelf, "")) != 1 {
			t.Fatalf("round %d, byte %d: %v, leaving %v", round, at, err, files(shelf, ""))
		}
	}
	file, _ := shelf.Open("backup")
	if got, err := bus.VerifyBackup(t.Context(), "backup", file, nil); err != nil || got != want {
		t.Errorf("the earlier backup is now %+v, %v", got, err)
	}
}

func TestRestoreTakesOnlyABackupsOwnFiles(t *testing.T) {
	folder := ownFolder(t)
	outside := filepath.Dir(folder.Path(""))
	const segment = "00000000000000000001.journal"
	for _, entry := range []tar.Header{
		{Name: "../" + segment},
		{Name: filepath.Join(outside, segment)},
		{Name: `..\` + segment},
		{Name: segment + "\n"},
		{Name: "lock"},
		{Name: segment, Typeflag: tar.TypeSymlink, Linkname: "../other"},
		{Name: segment, Typeflag: tar.TypeLink, Linkname: "../other"},
	} {
		const manifest = `{"version":1}`
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		_ = w.WriteHeader(&tar.Header{Name: "ordo-backup.json", Size: int64(len(manifest))})
		_, _ = io.WriteString(w, manifest)
		if err := errors.Join(w.WriteHeader(&entry), w.Close()); err != nil {
			t.Fatal(err)
		}
		_, err := bus.Restore(t.Context(), "backup", &archive, folder, nil)
		wantProblem(t, err, problem.Corrupt, "is not a file that a backup holds")
		if beside, _ := os.ReadDir(outside); len(beside) != 1 || len(files(folder, "")) != 1 {
			t.Fatalf("%q left %v and %v", entry.Name, beside, files(folder, ""))
		}
	}
}

func TestRestoreLeavesAFolderWithAnythingInItAlone(t *testing.T) {
	b, folder := trimmed(t)
	before := files(folder, "")
	_, err := bus.Restore(t.Context(), "backup", bytes.NewReader(backUp(t, b)), folder, nil)
	wantProblem(t, err, problem.Conflict, "not empty")
	wantSame(t, "the files", before, files(folder, ""))
}

func TestARestoreCutOffNeverPassesForAShorterJournal(t *testing.T) {
	b, _ := trimmed(t)
	into, random := disktest.New(), rand.New(rand.NewPCG(3, 5))
	var crashes []*disktest.Folder
	into.Intercept(func(string, string) error {
		crashes = append(crashes, into.Killed(), into.PowerCut(random))
		return nil
	})
	if _, err := bus.Restore(context.Background(), "backup", bytes.NewReader(backUp(t, b)), into, nil); err != nil {
		t.Fatal(err)
	}
	for _, f := range crashes {
		if len(files(f, "restoring")) > 0 {
			_, err := bus.Open(f, bus.Options{})
			wantProblem(t, err, problem.Corrupt, "has not finished")
		} else if len(files(f, ".journal"))+len(files(f, ".base")) > 0 {
			wantSame(t, "restored", cached(b), cached(open(t, f)))
		}
	}
}
