package bus_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

const smallLimit = 64 << 10

// limited leaves the size of segments to the bus, and lets nothing happen by the journal's clock.
func limited(bytes int64) func(*bus.Options) {
	return func(o *bus.Options) { o.JournalMaxBytes, o.Journal = bytes, journal.Options{Interval: time.Hour} }
}

// trickle is churn in batches that are small beside smallLimit. Each adds about 1 KiB.
func trickle(t *testing.T, b *bus.Bus, random *rand.Rand, batches int) (last uint64) {
	t.Helper()
	for range batches {
		value := wiretest.Draft(fmt.Sprint(random.IntN(40)), strings.Repeat("7", 800))
		last = commit(t, b, wiretest.Void(fmt.Sprint(random.IntN(40))), wiretest.Cached(message.CacheMode(random.IntN(3)), value))
	}
	return last
}

func trim(t *testing.T, b *bus.Bus) {
	t.Helper()
	if err := b.Trim(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func files(folder disk.Folder, suffix string) []string {
	names, _ := folder.List()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func bytesIn(folder disk.Folder, suffix string) (total int64) {
	for _, name := range files(folder, suffix) {
		if file, err := folder.Open(name); err == nil {
			size, _ := file.Size()
			total += size
			file.Close()
		}
	}
	return total
}

func withoutCheckpoints(folder *disktest.Folder) *disktest.Folder {
	for _, name := range checkpoints(folder) {
		_ = folder.Remove(name)
	}
	return folder
}

func flip(folder disk.Folder, name string, offset int64) {
	file, _ := folder.Open(name)
	defer file.Close()
	b := []byte{0}
	_, _ = file.ReadAt(b, offset)
	_, _ = file.WriteAt([]byte{b[0] ^ 1}, offset)
}

func wantSame(t *testing.T, what string, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s: %s", what, diff)
	}
}

func wantProblem(t *testing.T, err error, code problem.Code, text string) {
	t.Helper()
	if !problem.Has(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want %s with %q", err, code, text)
	}
}

func TestThePastIsReadableFromTheBaseOnAndNoEarlier(t *testing.T) {
	for _, checkpointing := range []bool{false, true} {
		folder, random := disktest.New(), rand.New(rand.NewPCG(2, 1))
		b := open(t, folder, limited(smallLimit))
		want := map[uint64][]string{}
		for round := range 300 {
			last := trickle(t, b, random, 1)
			if want[last] = cached(b); checkpointing && round%7 == 0 {
				checkpoint(t, b)
			}
			trim(t, b)
			if size := b.Journal.Size(); size > smallLimit || round > 100 && size < smallLimit*7/16 {
				t.Fatalf("the journal has %d bytes", size)
			}
		}
		if size := bytesIn(folder, ".journal"); size > smallLimit+smallLimit/16 || len(files(folder, ".base")) != 1 {
			t.Errorf("the segments take %d bytes, in %v", size, files(folder, ""))
		}
		b = open(t, withoutCheckpoints(folder.Killed()), limited(smallLimit))
		base := b.Stats().Base
		if want[base] == nil || b.Journal.Oldest() != base+1 {
			t.Fatalf("the base is at %d, and the oldest message is %d", base, b.Journal.Oldest())
		}
		for sequence, values := range want {
			s, err := b.CacheAsOf(sequence)
			if sequence < base {
				wantProblem(t, err, problem.PositionLost, fmt.Sprintf("messages %d to %d", sequence+1, base))
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			wantSame(t, fmt.Sprint("as of ", sequence), values, list(s))
		}
	}
}

func TestNothingIsTrimmedBeforeRetain(t *testing.T) {
	b := open(t, disktest.New(), limited(smallLimit), func(o *bus.Options) { o.CheckpointBytes = 1 })
	random := rand.New(rand.NewPCG(2, 2))
	eventually(t, "the chores to have run", func() bool { return trickle(t, b, random, 100) > 0 && b.Stats().Checkpoints > 1 })
	if b.Journal.Oldest() != 1 {
		t.Fatalf("the oldest message is %d", b.Journal.Oldest())
	}
	b.Retain()
	eventually(t, "the journal to fit", func() bool { return b.Journal.Size() <= smallLimit })
}

func TestAgeEmptiesAnIdleJournalExceptWhatIsHeld(t *testing.T) {
	var c clock
	folder, random := disktest.New(), rand.New(rand.NewPCG(2, 3))
	b := open(t, folder, limited(0), func(o *bus.Options) { o.Now, o.JournalMaxAge = c.now, 8*time.Hour })
	var ends []uint64
	for range 3 {
		ends = append(ends, trickle(t, b, random, 5))
		c.step(2 * time.Hour)
		trim(t, b)
	}
	want, hold := cached(b), b.Hold("reader", ends[1])
	for _, step := range []struct {
		do   func()
		base uint64
	}{
		{func() {}, 0},
		{func() { c.step(3 * time.Hour) }, ends[0]},
		{func() { c.step(100 * time.Hour) }, ends[0]},
		{func() { hold.Move(ends[1] + 1) }, ends[1]},
		{func() { hold.Release(); c.step(time.Hour) }, ends[2]},
	} {
		step.do()
		if trim(t, b); b.Stats().Base != step.base {
			t.Fatalf("the base is at %d, not %d of %v", b.Stats().Base, step.base, ends)
		}
	}
	if size := bytesIn(folder, ".journal"); size > 200 {
		t.Errorf("%d bytes are left", size)
	}
	wantSame(t, "after a power cut", want, cached(open(t, folder.PowerCut(nil))))
}

func TestAHoldGivesWayOnlyToMaxBytes(t *testing.T) {
	b, random := open(t, disktest.New(), limited(smallLimit)), rand.New(rand.NewPCG(2, 4))
	from := trickle(t, b, random, 30)
	b.Hold("reader", from)
	start := b.Journal.Stats().BytesWritten
	for b.Journal.Oldest() <= from {
		trickle(t, b, random, 1)
		if trim(t, b); b.Journal.Size() > smallLimit {
			t.Fatalf("the journal has %d bytes", b.Journal.Size())
		}
	}
	if kept := b.Journal.Stats().BytesWritten - start; kept < smallLimit*7/8 {
		t.Errorf("the hold gave way after %d bytes", kept)
	}
}

func TestAHoldPlacedDuringAMoveIsHonoured(t *testing.T) {
	var c clock
	folder := disktest.New()
	b := open(t, folder, limited(0), func(o *bus.Options) { o.Now, o.JournalMaxAge = c.now, time.Hour })
	last := commit(t, b, wiretest.Draft("a", "1"))
	c.step(2 * time.Hour)
	held := false
	folder.Intercept(func(_, name string) error {
		if strings.Contains(name, ".candidate") && !held {
			held = b.Hold("late", last) != nil
		}
		return nil
	})
	if trim(t, b); !held || b.Journal.Oldest() != 1 || len(files(folder, ".candidate")) > 0 {
		t.Errorf("held %v, oldest %d, files %v", held, b.Journal.Oldest(), files(folder, ""))
	}
}

func TestACrashAtEveryStepOfRetentionLosesNothing(t *testing.T) {
	for _, checkpointing := range []bool{false, true} {
		folder, random := disktest.New(), rand.New(rand.NewPCG(2, 5))
		b := open(t, folder, limited(smallLimit))
		commit(t, b, wiretest.Cached(message.CacheForever, wiretest.Draft("forever", "1")), wiretest.Draft("voided", "1"),
			wire.SystemDraft(wire.TypePosition, "app", "kept", wire.NamedPosition{}))
		stored := propose(t, b, mustOpen(t, b))
		trickle(t, b, random, 20)
		commit(t, b, wiretest.Void("voided"))
		trickle(t, b, random, 50)
		trim(t, b)
		if trickle(t, b, random, 30); checkpointing {
			checkpoint(t, b)
		}
		trickle(t, b, random, 54)
		var crashes []*disktest.Folder
		var steps []string
		crash := func(op, name string) error {
			steps = append(steps, op+" "+strings.TrimLeft(name, "0123456789"))
			crashes = append(crashes, folder.Killed(), folder.PowerCut(nil), folder.PowerCut(random), withoutCheckpoints(folder.PowerCut(random)))
			return nil
		}
		folder.Intercept(crash)
		trim(t, b)
		folder.Intercept(nil)
		_ = crash("end", "")
		if slices.Contains(steps, "rename .checkpoint") != checkpointing || !slices.Contains(steps, "remove .base") {
			t.Fatalf("the steps were %q", steps)
		}
		want := cached(b)
		for i, f := range crashes {
			if _, err := bus.Verify(t.Context(), f, nil); err != nil {
				t.Fatalf("before %s: %v", steps[i/4], err)
			}
			after := open(t, f, limited(smallLimit))
			wantSame(t, "before "+steps[i/4], want, cached(after))
			positions := 0
			for range after.State(wire.TypePosition) {
				positions++
			}
			if again := propose(t, after, after.Sequencer.Resume(1, 2)); again != stored || positions != 1 {
				t.Fatalf("before %s: a resend got %v, not %v; %d positions", steps[i/4], again, stored, positions)
			}
			if trim(t, after); bytesIn(f, ".journal") > smallLimit+smallLimit/16 || len(files(f, ".base")) != 1 || len(files(f, ".tmp"))+len(files(f, ".candidate")) > 0 {
				t.Fatalf("before %s: left %v", steps[i/4], files(f, ""))
			}
		}
	}
}

func mustOpen(t *testing.T, b *bus.Bus) *sequencer.Publisher {
	t.Helper()
	publisher, err := b.Sequencer.Open(1, 2)
	if err != nil {
		t.Fatal(err)
	}
	return publisher
}

// propose sends a publisher's first message, or sends it again.
func propose(t *testing.T, b *bus.Bus, publisher *sequencer.Publisher) wire.Outcome {
	t.Helper()
	if publisher == nil {
		t.Fatal("the publisher is forgotten")
	}
	replies := make(answers, 1)
	p := sequencer.Proposal{Publisher: publisher, First: 1, Records: wiretest.Records(wiretest.Draft("once", "1")), Reply: replies}
	if err := b.Sequencer.Propose(&p, true); err != nil {
		t.Fatal(err)
	}
	return <-replies
}

func TestNothingIsTrimmedForABaseThatDoesNotReadBack(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, limited(smallLimit))
	trickle(t, b, rand.New(rand.NewPCG(2, 6)), 100)
	folder.Intercept(func(op, name string) error {
		if op == "rename" && strings.HasSuffix(name, ".candidate.tmp") {
			flip(folder, name, 500)
		}
		return nil
	})
	if err := b.Trim(t.Context()); err == nil || b.Journal.Oldest() != 1 || len(files(folder, ".base")) > 0 {
		t.Fatalf("got %v, with the oldest message at %d", err, b.Journal.Oldest())
	}
	folder.Intercept(nil)
	if trim(t, b); b.Journal.Oldest() == 1 {
		t.Error("retention did not go on")
	}
}

func TestACheckpointTakesRetentionPastDamage(t *testing.T) {
	folder, random := disktest.New(), rand.New(rand.NewPCG(2, 7))
	b := open(t, folder, limited(smallLimit))
	trickle(t, b, random, 20)
	checkpoint(t, b)
	trickle(t, b, random, 20)
	checkpoint(t, b)
	trickle(t, b, random, 100)
	flip(folder, files(folder, ".journal")[1], 500)
	flip(folder, checkpoints(folder)[1], 500)
	trim(t, b)
	if _, err := bus.Verify(t.Context(), folder, nil); err != nil {
		t.Error(err)
	}
	wantSame(t, "after a restart", cached(b), cached(open(t, withoutCheckpoints(folder.Killed()))))
}

func TestAStartRefusesADamagedOrMissingBaseUntilACheckpointReplacesIt(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, limited(smallLimit))
	trickle(t, b, rand.New(rand.NewPCG(2, 8)), 100)
	trim(t, b)
	checkpoint(t, b)
	name := files(folder, ".base")[0]
	for _, harm := range []func(*disktest.Folder){
		func(f *disktest.Folder) { _ = f.Remove(name) },
		func(f *disktest.Folder) { flip(f, name, 10) },
		func(f *disktest.Folder) { flip(f, name, 500) },
	} {
		f := folder.Killed()
		harm(f)
		_, err := bus.Open(withoutCheckpoints(f.Killed()), bus.Options{})
		wantProblem(t, err, problem.Corrupt, "the base")
		spare := checkpoints(f)[0]
		_ = f.Rename(spare, strings.Replace(spare, ".checkpoint", ".base", 1))
		wantSame(t, "mended", cached(b), cached(open(t, f)))
	}
}

func TestALowerLimitFreesAFullDisk(t *testing.T) {
	folder, random := disktest.New(), rand.New(rand.NewPCG(2, 9))
	b := open(t, folder, limited(1<<30), func(o *bus.Options) { o.Journal.SegmentBytes = 256 << 10 })
	for i := range 20 { // a base of these does not fit in the reserve
		commit(t, b, wiretest.Draft(fmt.Sprint("large", i), strings.Repeat("7", 100<<10)))
	}
	for range 6 {
		churn(t, b, random)
	}
	checkpoint(t, b)
	folder.LeaveRoom(0)
	if _, err := b.Sequencer.Commit(wiretest.Records(wiretest.Draft("a", strings.Repeat("7", 300<<10)))); !problem.Has(err, problem.DiskFull) {
		t.Fatal(err)
	}
	want := cached(b)
	if trim(t, b); b.Journal.Oldest() != 1 {
		t.Fatal("a full disk took messages that are within the limits")
	}
	folder = folder.Killed()
	b = open(t, folder, limited(1<<20))
	trim(t, b)
	eventually(t, "room", b.Journal.HasRoom)
	wantSame(t, "after a power cut", want, cached(open(t, folder.PowerCut(nil))))
}

func TestRetentionDoesNotStopPublishers(t *testing.T) {
	folder, random := disktest.New(), rand.New(rand.NewPCG(2, 10))
	b := open(t, folder, limited(smallLimit))
	trickle(t, b, random, 100)
	step, finished := make(chan chan struct{}), make(chan error)
	folder.Intercept(func(op, name string) error {
		if op == "remove" || strings.Contains(name, ".candidate") {
			proceed := make(chan struct{})
			step <- proceed
			<-proceed
		}
		return nil
	})
	go func() { finished <- b.Trim(t.Context()) }()
	for steps := 0; ; steps++ {
		select {
		case proceed := <-step:
			commit(t, b, wiretest.Draft("a", "1"))
			close(proceed)
		case err := <-finished:
			if folder.Intercept(nil); err != nil || steps < 5 {
				t.Fatalf("%v after %d steps", err, steps)
			}
			return
		}
	}
}

func TestReadersThatRaceRetentionGetEveryMessageOrTheLostRange(t *testing.T) {
	folder := ownFolder(t)
	b := openBusy(t, folder)
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for b.Stats().BaseMoves < 8 {
				next := b.Journal.Oldest()
				if s, err := b.CacheAsOf(next + 40); err == nil {
					s.Close()
				} else if !problem.Has(err, problem.PositionLost) {
					t.Error(err)
				}
				reader, err := b.Journal.ReadFrom(next)
				for err == nil {
					var batch journal.Batch
					if batch, err = reader.Next(); err == nil && batch.Before.Sequence >= next {
						t.Errorf("a gap from %d to %d", next, batch.Before.Sequence)
					}
					next = max(next, batch.Sequence+1)
				}
				reader.Close()
				if !errors.Is(err, io.EOF) && !strings.Contains(err.Error(), fmt.Sprintf("messages %d to ", next)) {
					t.Errorf("at %d: %v", next, err)
				}
			}
		})
	}
	readers.Wait()
}
