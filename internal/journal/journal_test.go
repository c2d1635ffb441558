package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

// Nothing happens by the clock in these tests.
var quiet = journal.Options{Interval: time.Hour}

func with(change func(*journal.Options)) journal.Options {
	options := quiet
	change(&options)
	return options
}

func open(t *testing.T, folder disk.Folder, options journal.Options) *journal.Journal {
	t.Helper()
	j, err := journal.Open(folder, 0, options)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func payloadOf(sequence uint64) string {
	return fmt.Sprintf("message %d %s", sequence, strings.Repeat("x", int(sequence%50)))
}

// appender is the writing side of either journal.
type appender interface {
	Tip() journal.Tip
	Append(*journal.Draft) (journal.Batch, error)
}

func tryAdd(j appender, count int) error {
	d := journal.Draft{Notes: []byte("note")}
	for sequence := j.Tip().Sequence + 1; count > 0; sequence, count = sequence+1, count-1 {
		d.Add(wiretest.Stamped(sequence, wiretest.Draft("i", payloadOf(sequence))), 1)
	}
	_, err := j.Append(&d)
	return err
}

func add(t *testing.T, j appender, counts ...int) {
	t.Helper()
	for _, count := range counts {
		if err := tryAdd(j, count); err != nil {
			t.Fatal(err)
		}
	}
}

// readFrom checks every record from a number on, and returns the last one's.
func readFrom(j *journal.Journal, from uint64) (last uint64, _ error) {
	reader, err := j.ReadFrom(from)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for last = from - 1; ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return last, nil
		} else if err != nil {
			return last, err
		}
		for r := range wire.Records(batch.Records) {
			if r.Sequence() < from {
				continue
			}
			if last++; r.Sequence() != last || string(r.Payload()) != payloadOf(last) {
				return last, fmt.Errorf("got %d %q in place of %d", r.Sequence(), r.Payload(), last)
			}
		}
	}
}

func wantEnd(t *testing.T, j *journal.Journal, want uint64) {
	t.Helper()
	if last, err := readFrom(j, 1); err != nil || last != want || j.Tip().Sequence != want {
		t.Fatalf("the journal reads to %d (%v) and its tip is %d; want %d", last, err, j.Tip().Sequence, want)
	}
}

func filesEnding(folder disk.Folder, suffix string) []string {
	names, _ := folder.List()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func flipBit(t *testing.T, folder disk.Folder, name string, offset int64) {
	t.Helper()
	file, err := folder.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	b := []byte{0}
	if _, err := file.ReadAt(b, offset); err != nil {
		t.Fatal(err)
	}
	b[0] ^= 1 << (offset % 8)
	if _, err := file.WriteAt(b, offset); err != nil {
		t.Fatal(err)
	}
}

func realFolder(t *testing.T) *disk.Directory {
	t.Helper()
	folder, err := disk.Own(filepath.Join(t.TempDir(), "new", "data"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { folder.Close() })
	return folder
}

func TestAJournalCutAtAnyByteOfItsLastBatchOpens(t *testing.T) {
	source := realFolder(t)
	j := open(t, source, quiet)
	defer j.Close()
	add(t, j, 3, 2)
	start := j.Size()
	add(t, j, 2)
	name := filesEnding(source, ".journal")[0]
	whole, err := os.ReadFile(source.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	for cut := start; cut < j.Size(); cut++ {
		// The file ends at the cut, or zeros that were written ahead follow it.
		for _, zeros := range []int{0, 1000} {
			folder := disktest.New()
			file, _ := folder.Create(name)
			if _, err := file.WriteAt(append(whole[:cut:cut], make([]byte, zeros)...), 0); err != nil {
				t.Fatal(err)
			}
			var log bytes.Buffer
			recovered := open(t, folder, with(func(o *journal.Options) { o.Logger = slog.New(slog.NewTextHandler(&log, nil)) }))
			wantEnd(t, recovered, 5)
			if torn := cut > start; torn != (len(filesEnding(folder, ".torn")) == 1) || torn != strings.Contains(log.String(), "afterSequence=5") {
				t.Fatalf("cut at %d: files %v, log %q", cut, filesEnding(folder, ""), &log)
			}
			add(t, recovered, 1)
			wantEnd(t, recovered, 6)
			recovered.Close()
		}
	}
}

func TestAFlippedBitFurtherBackIsReported(t *testing.T) {
	for _, lazy := range []bool{false, true} {
		folder := disktest.New()
		j := open(t, folder, with(func(o *journal.Options) { o.Lazy = lazy }))
		add(t, j, 1)
		start := j.Size()
		add(t, j, 2)
		end := j.Size()
		add(t, j, 1)
		if err := j.Sync(); err != nil {
			t.Fatal(err)
		}
		add(t, j, 1)
		name := filesEnding(folder, ".journal")[0]
		for offset := range end {
			damaged := folder.Killed()
			flipBit(t, damaged, name, offset)
			_, err := journal.Open(damaged, 0, quiet)
			if !problem.Has(err, problem.Corrupt) || offset >= start && !strings.Contains(err.Error(), "messages 2 to 3") {
				t.Fatalf("lazy %v, a flip at byte %d: %v", lazy, offset, err)
			}
		}
		j.Close()
	}
}

func TestDamageToTheLastBatchIsReportedOnceItIsVouchedFor(t *testing.T) {
	for name, finish := range map[string]func(*journal.Journal, *disktest.Folder) (*disktest.Folder, uint64){
		"by closing": func(j *journal.Journal, f *disktest.Folder) (*disktest.Folder, uint64) {
			j.Close()
			return f, 0
		},
		"by a checkpoint": func(j *journal.Journal, f *disktest.Folder) (*disktest.Folder, uint64) {
			defer j.Close()
			return f.Killed(), 1
		},
		"by standing idle": func(j *journal.Journal, f *disktest.Folder) (*disktest.Folder, uint64) {
			defer j.Close()
			for j.Tip().Batch < 2 {
				time.Sleep(time.Millisecond)
			}
			return f.Killed(), 0
		},
	} {
		folder, options := disktest.New(), quiet
		if name == "by standing idle" {
			options.Interval = time.Millisecond
		}
		j := open(t, folder, options)
		add(t, j, 2)
		folder, vouched := finish(j, folder)
		flipBit(t, folder, filesEnding(folder, ".journal")[0], 200)
		if _, err := journal.Open(folder, vouched, quiet); !problem.Has(err, problem.Corrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDamageInAnOlderSegmentStopsItsReaders(t *testing.T) {
	folder := disktest.New()
	j := open(t, folder, with(func(o *journal.Options) { o.SegmentBytes = 100 }))
	add(t, j, 2, 2, 2, 2)
	j.Close()
	segments := filesEnding(folder, ".journal")
	missing := folder.Killed()
	if err := missing.Remove(segments[1]); err != nil {
		t.Fatal(err)
	}
	if _, err := journal.Open(missing, 0, quiet); !problem.Has(err, problem.Corrupt) {
		t.Errorf("with a segment missing: %v", err)
	}
	flipBit(t, folder, segments[1], 200)
	j = open(t, folder, quiet)
	defer j.Close()
	if last, err := readFrom(j, 1); last != 2 || !problem.Has(err, problem.Corrupt) || !strings.Contains(err.Error(), "messages 3 to 4") {
		t.Errorf("read to %d, %v", last, err)
	}
	if last, err := readFrom(j, 5); last != 8 || err != nil {
		t.Errorf("past the damage: read to %d, %v", last, err)
	}
}

func TestAPowerCutKeepsWhatWasSynced(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		options := with(func(o *journal.Options) { o.Lazy, o.SegmentBytes = seed%2 == 0, 6<<10 })
		folder := disktest.New()
		for range 4 {
			j := open(t, folder, options)
			// Power fails at one of the next writes or syncs.
			var promised, promisedAtCut uint64
			var after *disktest.Folder
			promised, countdown, before := j.Tip().Sequence, random.IntN(30), folder
			folder.Intercept(func(string, string) error {
				if countdown--; countdown == -1 {
					after, promisedAtCut = before.PowerCut(random), promised
				}
				return nil
			})
			for after == nil {
				add(t, j, random.IntN(20))
				if !options.Lazy || random.IntN(5) == 0 && j.Sync() == nil {
					promised = j.Tip().Sequence
				}
			}
			j.Close()
			folder = after
			recovered := open(t, folder.Killed(), options)
			if tip := recovered.Tip().Sequence; tip < promisedAtCut {
				t.Fatalf("seed %d: recovered %d of %d synced", seed, tip, promisedAtCut)
			}
			wantEnd(t, recovered, recovered.Tip().Sequence)
			recovered.Close()
		}
	}
}

func TestRecoverySyncsWhatAKilledProcessWrote(t *testing.T) {
	folder, lazy := disktest.New(), with(func(o *journal.Options) { o.Lazy = true })
	first := open(t, folder, lazy)
	defer first.Close()
	add(t, first, 3)
	folder = folder.Killed()
	second := open(t, folder, lazy)
	defer second.Close()
	third := open(t, folder.PowerCut(nil), lazy)
	defer third.Close()
	wantEnd(t, third, 3)
}

func TestAFailedSyncIsFinal(t *testing.T) {
	folder := disktest.New()
	j := open(t, folder, quiet)
	var syncs atomic.Int32
	folder.Intercept(func(op, _ string) error {
		if op == "sync" && syncs.Add(1) == 1 {
			return errors.New("input/output error")
		}
		return nil
	})
	for _, err := range []error{tryAdd(j, 1), tryAdd(j, 1), j.Sync(), j.Close()} {
		if !problem.Has(err, problem.Storage) {
			t.Errorf("got %v", err)
		}
	}
	if <-j.Failed(); syncs.Load() != 1 {
		t.Errorf("the file was synced %d times", syncs.Load())
	}
}

func TestAFullDiskLeavesNothingBehindAndRecovers(t *testing.T) {
	for _, segmentBytes := range []int64{100, 1 << 20} {
		folder := disktest.New()
		j := open(t, folder, with(func(o *journal.Options) { o.Lazy, o.SegmentBytes = true, segmentBytes }))
		add(t, j, 2)
		folder.LeaveRoom(30)
		if err := tryAdd(j, 5); !errors.Is(err, disk.ErrFull) || j.HasRoom() {
			t.Fatalf("got %v, room %v", err, j.HasRoom())
		}
		wantEnd(t, j, 2)
		add(t, j, 1) // Ordo's own state fits in the reserve
		restarted := open(t, folder.Killed(), quiet)
		if wantEnd(t, restarted, 3); restarted.HasRoom() {
			t.Error("a restart on the full disk has room")
		}
		restarted.Close()
		folder.LeaveRoom(1 << 30)
		for !j.HasRoom() {
			time.Sleep(time.Millisecond)
		}
		add(t, j, 5)
		wantEnd(t, j, 8)
		j.Close()
	}
}

func TestOneProcessOwnsAFolder(t *testing.T) {
	if _, err := disk.Own(realFolder(t).Path("")); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
}
