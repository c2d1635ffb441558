package bus_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time       { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) step(d time.Duration) { c.ahead.Add(int64(d)) }

func open(t *testing.T, folder *disktest.Folder, change ...func(*bus.Options)) *bus.Bus {
	t.Helper()
	options := bus.Options{CacheTTL: 1000 * time.Hour, CacheMaxBytes: 1 << 30, Journal: journal.Options{SegmentBytes: 64 << 10}}
	for _, c := range change {
		c(&options)
	}
	b, err := bus.Open(folder, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	if _, err := b.Names.Type("T", wire.SchemaJSON, b.Sequencer); err != nil {
		t.Fatal(err)
	}
	return b
}

func commit(t *testing.T, b *bus.Bus, drafts ...*wire.Draft) (last uint64) {
	t.Helper()
	first, err := b.Sequencer.Commit(wiretest.Records(drafts...))
	if err != nil {
		t.Fatal(err)
	}
	return first + uint64(len(drafts)) - 1
}

func churn(t *testing.T, b *bus.Bus, random *rand.Rand) (last uint64) {
	for range 20 {
		drafts := []*wire.Draft{wiretest.Void(fmt.Sprint(random.IntN(500)))}
		for range 30 {
			drafts = append(drafts, wiretest.Cached(message.CacheMode(random.IntN(3)), wiretest.Draft(fmt.Sprint(random.IntN(500)), strings.Repeat("7", 900))))
		}
		last = commit(t, b, drafts...)
	}
	return last
}

func list(s *cache.Snapshot) (values []string) {
	defer s.Close()
	for r, _ := s.Next(); r != nil; r, _ = s.Next() {
		if !r.Type().System() {
			values = append(values, fmt.Sprintf("%s@%d", r.Topic("").ID, r.Sequence()))
		}
	}
	return values
}

func cached(b *bus.Bus) []string {
	var s *cache.Snapshot
	b.Relay.View(func(c *cache.Cache, head uint64) { s = c.Snapshot(head) })
	return list(s)
}

func checkpoints(folder *disktest.Folder) []string {
	names, _ := folder.List()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, ".checkpoint") })
}

func checkpoint(t *testing.T, b *bus.Bus) {
	t.Helper()
	if err := b.Checkpoint(context.Background()); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestCheckpointsAreOnlyAShortCut(t *testing.T) {
	folder, random := disktest.New(), rand.New(rand.NewPCG(1, 5))
	b := open(t, folder)
	for range 3 {
		churn(t, b, random)
		checkpoint(t, b)
	}
	churn(t, b, random)
	want, names := cached(b), checkpoints(folder)
	if len(names) != 2 || len(want) == 0 {
		t.Fatalf("checkpoints %v of %d values", names, len(want))
	}
	damage := func(f *disktest.Folder, name string) {
		file, _ := f.Open(name)
		size, _ := file.Size()
		if at := random.Int64N(size >> random.IntN(14)); random.IntN(2) == 0 {
			_ = file.Truncate(at)
		} else {
			_, _ = file.WriteAt([]byte("damage"), at)
		}
	}
	for round := range 24 {
		f := folder.Killed()
		switch round % 4 {
		case 1:
			damage(f, names[1])
		case 2:
			damage(f, names[0])
			damage(f, names[1])
		case 3:
			_, _ = f.Remove(names[0]), f.Remove(names[1])
		}
		recovered := open(t, f)
		if diff := cmp.Diff(want, cached(recovered)); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
		if types, _ := recovered.Names.Counts(); types != 1 {
			t.Fatalf("round %d: %d types", round, types)
		}
	}
}

func TestAStartReadsOnlyTheJournalAfterItsCheckpoint(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder)
	churn(t, b, rand.New(rand.NewPCG(1, 6)))
	checkpoint(t, b)
	folder = folder.Killed()
	first, _ := folder.Open(fmt.Sprintf("%020d.journal", 1))
	_, _ = first.WriteAt([]byte("never read"), 1000)
	if diff := cmp.Diff(cached(b), cached(open(t, folder))); diff != "" {
		t.Error(diff)
	}
}

func TestACheckpointKnowsNoMoreThanTheDisk(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Journal = journal.Options{Lazy: true, Interval: time.Hour} })
	commit(t, b, wiretest.Draft("a", "1"))
	checkpoint(t, b)
	if diff := cmp.Diff(cached(b), cached(open(t, folder.PowerCut(nil)))); diff != "" {
		t.Error(diff)
	}
}

func TestACheckpointDoesNotStopPublishers(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.CheckpointBytes = 1 })
	writing, proceed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	folder.Intercept(func(_, name string) error {
		if strings.Contains(name, ".checkpoint") {
			once.Do(func() { close(writing) })
			<-proceed
		}
		return nil
	})
	for range 20 {
		commit(t, b, wiretest.Draft("a", "1"))
	}
	<-writing
	churn(t, b, rand.New(rand.NewPCG(1, 7)))
	close(proceed)
	eventually(t, "the checkpoint", func() bool { return strings.HasSuffix(checkpoints(folder)[0], ".checkpoint") })
	if diff := cmp.Diff(cached(b), cached(open(t, folder.Killed()))); diff != "" {
		t.Error(diff)
	}
}

func TestTheCacheAsOfAnEarlierMessage(t *testing.T) {
	b, random := open(t, disktest.New()), rand.New(rand.NewPCG(1, 8))
	want := map[uint64][]string{}
	for round := range 5 {
		last := churn(t, b, random)
		if want[last] = cached(b); round%2 == 1 {
			checkpoint(t, b)
		}
	}
	for sequence, values := range want {
		s, err := b.CacheAsOf(sequence)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(values, list(s)); diff != "" {
			t.Errorf("as of %d: %s", sequence, diff)
		}
	}
}

func TestEvictionByAgeAndSizeIsInTheJournal(t *testing.T) {
	var c clock
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Now, o.CacheTTL, o.CacheMaxBytes = c.now, time.Hour, 10<<10 })
	forever := commit(t, b, wiretest.Cached(message.CacheForever, wiretest.Draft("forever", "1")))
	var newest uint64
	for i := range 100 {
		newest = commit(t, b, wiretest.Draft(fmt.Sprint(i), strings.Repeat("7", 900)))
	}
	eventually(t, "the cache to fit", func() bool { return b.Relay.Usage().Applications() <= 10<<10 })
	if values := cached(b); len(values) < 9 || values[len(values)-1] != fmt.Sprintf("99@%d", newest) {
		t.Errorf("left: %v", values)
	}
	c.step(2 * time.Hour)
	want := []string{fmt.Sprintf("forever@%d", forever)}
	eventually(t, "the old values to go", func() bool { return slices.Equal(cached(b), want) })
	if got := cached(open(t, folder.Killed())); !slices.Equal(got, want) {
		t.Errorf("after a restart with wider limits: %v", got)
	}
}

func TestTimeDoesNotFallAcrossARestart(t *testing.T) {
	var c clock
	c.step(time.Hour)
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Now = c.now })
	c.step(time.Hour)
	commit(t, b, wiretest.Void("a"))
	checkpoint(t, b)
	_, before := b.Relay.Head()
	if _, after := open(t, folder.Killed()).Relay.Head(); after < before {
		t.Errorf("time fell by %v", time.Duration(before-after))
	}
}

func TestPublishersAndPositionsExpireForGood(t *testing.T) {
	var c clock
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Now = c.now })
	gone, err := b.Sequencer.Open(1, 2)
	if err != nil {
		t.Fatal(err)
	}
	b.Sequencer.Detach(gone, false)
	if _, err := b.Sequencer.Open(2, 2); err != nil {
		t.Fatal(err)
	}
	commit(t, b, wire.SystemDraft(wire.TypePosition, "app", "kept", wire.NamedPosition{}),
		wire.SystemDraft(wire.TypePosition, "app", "brief", wire.NamedPosition{Expires: c.now().Add(time.Hour)}))
	c.step(sequencer.PublisherTTL + time.Second)
	b.Expire()
	b = open(t, folder.Killed())
	if b.Sequencer.Resume(1, 2) != nil || b.Sequencer.Resume(2, 3) != nil || b.Sequencer.Resume(2, 2) == nil {
		t.Error("only the connected publisher should resume, and only for its own application")
	}
	var names []string
	for r := range b.State(wire.TypePosition) {
		names = append(names, strings.Clone(r.Topic("").ID))
	}
	if !slices.Equal(names, []string{"kept"}) {
		t.Errorf("positions: %v", names)
	}
}

type answers chan wire.Outcome

func (a answers) Answer(_ uint64, outcomes []wire.Outcome) { a <- outcomes[0] }

func TestOneSyncServesAllThatArrivedDuringTheLast(t *testing.T) {
	folder := disktest.New()
	b := open(t, folder, func(o *bus.Options) { o.Journal = journal.Options{Interval: time.Hour} })
	publisher, err := b.Sequencer.Open(1, 2)
	if err != nil {
		t.Fatal(err)
	}
	var syncs atomic.Int32
	syncing, proceed := make(chan struct{}), make(chan struct{})
	folder.Intercept(func(op, _ string) error {
		if op == "sync" && syncs.Add(1) == 1 {
			close(syncing)
			<-proceed
		}
		return nil
	})
	replies := make(answers, 100)
	for n := uint64(1); n <= 100; n++ {
		p := sequencer.Proposal{Publisher: publisher, First: n, Records: wiretest.Records(wiretest.Draft("a", "1")), Reply: replies}
		if err := b.Sequencer.Propose(&p, false); err != nil {
			t.Fatal(err)
		}
		<-syncing
	}
	if len(replies) > 0 || len(cached(b)) > 0 {
		t.Error("a message was answered or cached before its sync")
	}
	close(proceed)
	for range 100 {
		if o := <-replies; o.Refusal != nil {
			t.Fatal(o.Refusal)
		}
	}
	if syncs.Load() != 2 {
		t.Errorf("%d syncs", syncs.Load())
	}
}
