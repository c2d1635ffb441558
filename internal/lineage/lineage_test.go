package lineage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func TestAnswersAreWhatAScanWouldGive(t *testing.T) {
	r := newRig(t, 1)
	for range 12 {
		r.churn(10)
		r.verify(4)
	}
	if r.settle(); len(r.indexFiles()) < 5 {
		t.Fatalf("the test made only the volumes %v", r.indexFiles())
	}
}

func TestTheIndexIsTrimmedWithTheJournal(t *testing.T) {
	r := newRig(t, 2, func(o *bus.Options) { o.JournalMaxBytes = 500 << 10 })
	for range 8 {
		r.churn(25)
		r.check(r.bus.Trim(t.Context()))
		r.verify(4)
	}
	base, baseTime := r.bus.Base()
	r.commit(wiretest.Draft("a", "1"))
	r.settle()
	if files := r.indexFiles(); base < 2000 || len(files) < 2 || files[1] <= fileName(base+1) {
		t.Fatalf("with the base at %d the index has %v", base, files)
	}
	r.reopen(r.folder.Killed)
	r.verify(4)

	gone := base
	for slices.Contains(r.values(base), gone) {
		gone--
	}
	_, whyErr := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Why, Sequence: gone})
	_, timeErr := r.index.LastAt(t.Context(), time.Unix(0, baseTime-1))
	_, pastErr := r.index.CacheAsOf(t.Context(), nil, base-1)
	for _, err := range []error{whyErr, timeErr, pastErr} {
		if !problem.Has(err, problem.PositionLost) {
			t.Errorf("a question about trimmed history gives %v", err)
		}
	}
}

func TestAStartUsesTheVolumesThatAreThere(t *testing.T) {
	r := newRig(t, 3)
	r.churn(80)
	r.settle()
	files := r.indexFiles()
	var written atomic.Int32
	r.reopen(func() *disktest.Folder {
		folder := r.folder.Killed()
		folder.Intercept(func(op, name string) error {
			if op == "write" && slices.Contains(files, strings.TrimSuffix(name, disk.TempSuffix)) {
				written.Add(1)
			}
			return nil
		})
		return folder
	})
	r.verify(5)
	if r.settle(); len(files) < 3 || written.Load() != 0 {
		t.Fatalf("%d of the volumes %v were made again", written.Load(), files)
	}
	r.reopen(func() *disktest.Folder {
		folder := r.folder.Killed()
		r.check(folder.Remove(files[1]))
		return folder
	})
	r.verify(5)
	if r.settle(); !slices.Equal(r.indexFiles()[:len(files)], files) {
		t.Fatalf("after one of %v was deleted there are %v", files, r.indexFiles())
	}
}

func (r *rig) spoil(name string, offset int64) {
	file, err := r.folder.Open(name)
	r.check(err)
	var b [1]byte
	_, err = file.ReadAt(b[:], offset)
	r.check(err)
	_, err = file.WriteAt([]byte{b[0] ^ 0x10}, offset)
	r.check(err)
}

func TestDamageToAnyBlockIsMended(t *testing.T) {
	r := newRig(t, 4)
	r.churn(70)
	r.settle()
	for block := range r.index.volumes[1].(*file).blocks {
		r.spoil(r.indexFiles()[1], int64(block)*blockBytes+r.random.Int64N(16))
		if block == 0 {
			r.reopen(r.folder.Killed) // only a start reads the head
		}
		r.verify(8)
		r.settle()
	}
}

func TestADamagedJournalIsNeverPassedOnAsAnAnswer(t *testing.T) {
	for _, batch := range []int{1, 200} {
		r := newRig(t, 5)
		last := r.commit(slices.Repeat([]*wire.Draft{wiretest.Draft("a", strings.Repeat("7", 100))}, batch)...)
		r.settle()
		size := r.bus.Journal.Size()
		r.spoil(fmt.Sprintf("%020d.journal", 1), size-80)
		if _, err := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Why, Sequence: last}); !problem.Has(err, problem.Corrupt) {
			t.Errorf("in a batch of %d: %v", batch, err)
		}
	}
}

func TestVolumesOfMessagesThatAPowerCutTookAreNotBelieved(t *testing.T) {
	r := newRig(t, 6, func(o *bus.Options) { o.Journal = journal.Options{Lazy: true, Interval: time.Hour} })
	r.churn(30)
	r.check(r.bus.Journal.Sync())
	r.churn(50)
	r.settle()
	before, folder := r.head(), r.folder.PowerCut(r.random)

	// The numbers go to other messages before any index looks.
	r.close()
	r.folder = folder.Killed()
	r.open()
	if r.head() > before-500 {
		t.Fatalf("the cut left %d of %d messages", r.head(), before)
	}
	r.churn(90)
	r.reopen(func() *disktest.Folder {
		r.check(r.bus.Journal.Sync())
		r.settle()
		stale := r.folder.Killed()
		names, _ := folder.List()
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, fileSuffix) }) {
			from, _ := folder.Open(name)
			to, _ := stale.Create(name)
			size, _ := from.Size()
			data := make([]byte, size)
			_, _ = from.ReadAt(data, 0)
			_, err := to.WriteAt(data, 0)
			r.check(err)
		}
		return stale
	})
	r.verify(15)
}

func TestAnIndexThatCannotBeWrittenSaysSoAndRecovers(t *testing.T) {
	r := newRig(t, 7)
	var refusing atomic.Bool
	refusing.Store(true)
	r.folder.Intercept(func(op, name string) error {
		if refusing.Load() && op == "write" && strings.Contains(name, fileSuffix) {
			return disk.ErrFull
		}
		return nil
	})
	fill := func(bytes int64) {
		for r.bus.Journal.Size() < bytes {
			r.commit(because(wiretest.Draft("a", strings.Repeat("7", 4000)), "", r.head()))
		}
	}
	fill(150 << 10)
	r.verify(2) // from the two volumes in memory
	fill(400 << 10)
	_, err := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Effects, Sequence: r.head() - 1})
	if !problem.Has(err, problem.Storage) || !errors.Is(err, disk.ErrFull) {
		t.Fatalf("got %v", err)
	}
	refusing.Store(false)
	r.verify(2)
}

func TestAnAnswerHasAllThatWasStoredWhenItWasAsked(t *testing.T) {
	r := newRig(t, 8, func(o *bus.Options) { o.JournalMaxBytes = 2 << 20 })
	r.bus.Retain()
	var askers sync.WaitGroup
	for asker := range 3 {
		askers.Go(func() {
			for round := range 25 {
				size := []int{1, 150}[(asker+round)%2]
				cause, err := r.bus.Sequencer.Commit(wiretest.Records(wiretest.Draft("cause", "1")))
				effect := because(wiretest.Draft("effect", strings.Repeat("7", 300)), "", cause)
				_, commitErr := r.bus.Sequencer.Commit(wiretest.Records(slices.Repeat([]*wire.Draft{effect}, size)...))
				page, askErr := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Effects, Sequence: cause})
				if err = errors.Join(err, commitErr, askErr); err != nil || len(page.Steps) != 1+size && cause >= r.bus.Journal.Oldest() {
					t.Errorf("the effects of %d are %+v (%v), want %d", cause, page, err, size)
					return
				}
			}
		})
	}
	askers.Wait()
}

func TestLaterPagesLeaveOutWhatCameAfterTheFirst(t *testing.T) {
	r := newRig(t, 9)
	cause := r.commit(wiretest.Draft("cause", "1"))
	effect := because(wiretest.Draft("effect", "2"), "", cause)
	last := r.commit(effect, effect)
	first, err := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Effects, Sequence: cause, Limit: 2})
	r.check(err)
	r.commit(effect)
	r.reopen(r.folder.Killed)
	r.same("the rest", r.ask(wire.Inquiry{Question: wire.Effects, Sequence: cause, At: first.Through, After: last - 1}), []uint64{last})
}

func TestAQuestionReadsLittleHoweverLongTheJournal(t *testing.T) {
	r := newRig(t, 10)
	cause := r.commit(wiretest.Draft("cold", "1"))
	r.churn(60)
	effect := r.commit(because(wiretest.Draft("effect", "2"), "", cause))
	r.churn(60)
	r.commit(wiretest.Void("cold"))
	r.settle()
	before := r.folder.BytesRead()
	r.same("why", r.ask(wire.Inquiry{Question: wire.Why, Sequence: effect}), []uint64{effect, cause})
	r.asOf(t.Context(), effect, "T/s/g/cold")
	r.verifyHistory("T/s/g/cold", 0, 0)
	if read, size := r.folder.BytesRead()-before, r.bus.Journal.Size(); read == 0 || read > size/8 {
		t.Fatalf("read %d bytes for a journal of %d", read, size)
	}
}

func TestKeysThatCollideAreToldApart(t *testing.T) {
	r := newRig(t, 11)
	cause := r.commit(because(wiretest.Draft("a", "1"), "x", 0))
	stranger := r.commit(because(wiretest.Draft("b", "2"), "y", 0))
	r.commit(wiretest.Draft("a", "3"))
	r.settle()
	d, place := r.index.open, stranger-r.index.open.first
	d.mu.Lock()
	d.tables[byTopic] = append(d.tables[byTopic], posting(topicKey(r.stored[cause].Key()), place))
	d.tables[byInput] = append(d.tables[byInput], posting(cause, place))
	d.tables[byTrace] = append(d.tables[byTrace], posting(traceKey([]byte("x")), place))
	d.mu.Unlock()
	r.same("effects", r.ask(wire.Inquiry{Question: wire.Effects, Sequence: cause}), []uint64{cause})
	r.same("trace", r.ask(wire.Inquiry{Question: wire.Trace, TraceID: "x"}), []uint64{cause})
	r.verifyHistory("T/s/g/a", 0, 0)
	if value, _ := r.asOf(t.Context(), stranger, "T/s/g/a").Next(); value.Sequence() != cause {
		t.Fatalf("the value was message %d", value.Sequence())
	}
}

func TestOneBatchMayFillSeveralVolumes(t *testing.T) {
	r := newRig(t, 12)
	cause := r.commit(wiretest.Draft("cause", "1"))
	r.commit(slices.Repeat([]*wire.Draft{because(wiretest.Draft("a", strings.Repeat("7", 200)), "", cause)}, 1500)...)
	r.settle()
	r.reopen(r.folder.Killed)
	if r.verifyEffects(cause, false, 0); len(r.indexFiles()) < 3 {
		t.Fatalf("the test made only the volumes %v", r.indexFiles())
	}
}

func TestSortPostings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 2047, 2048, 50_000} {
		for _, keys := range []uint64{1, 3, 1 << 12, 1 << 30, 1 << keyBits} {
			postings := make([]uint64, size)
			for place := range postings {
				postings[place] = posting(random.Uint64N(keys), uint64(place))
			}
			want := slices.Sorted(slices.Values(postings))
			if sortPostings(postings, nil); !slices.Equal(postings, want) {
				t.Fatalf("%d postings with %d keys are out of order", size, keys)
			}
		}
	}
}

func BenchmarkSortPostings(b *testing.B) {
	for _, topics := range []int{10, 10_000, mostPlaces} {
		b.Run(fmt.Sprint(topics, " topics"), func(b *testing.B) {
			unsorted, postings := make([]uint64, mostPlaces), make([]uint64, mostPlaces)
			for place := range unsorted {
				unsorted[place] = posting(topicKey(fmt.Append(nil, place%topics)), uint64(place))
			}
			var scratch []uint64
			for b.Loop() {
				copy(postings, unsorted)
				scratch = sortPostings(postings, scratch)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/mostPlaces, "ns/posting")
		})
	}
}

func TestRetentionBetweenPagesIsAnErrorAndNeverAGap(t *testing.T) {
	for _, question := range []wire.Question{wire.Why, wire.Effects, wire.Trace} {
		for _, forgotten := range []bool{false, true} {
			r := newRig(t, 13, func(o *bus.Options) { o.JournalMaxBytes = 200 << 10 })
			inquiry := wire.Inquiry{Question: question, Sequence: r.head() + 1, TraceID: "t", Limit: 3}
			for range 6 {
				r.commit(because(wiretest.Draft("a", "1"), "t", r.head()))
			}
			if question == wire.Why {
				inquiry.Sequence = r.head()
			}
			first, err := r.index.Ask(t.Context(), owner, inquiry)
			r.check(err)
			r.churn(40)
			if r.check(r.bus.Trim(t.Context())); forgotten {
				r.index.parked.expire(time.Now().Add(2 * parkingTime))
			}
			inquiry.At, inquiry.Base, inquiry.After = first.Through, first.Base, first.Steps[2].Sequence
			rest, err := r.index.Ask(t.Context(), owner, inquiry)
			saysSo := err == nil && question == wire.Why && len(rest.Steps) > 0 && rest.Steps[len(rest.Steps)-1].Trimmed
			if !saysSo && !problem.Has(err, problem.PositionLost) {
				t.Errorf("%s, forgotten %v: the next page is %+v (%v)", question, forgotten, rest, err)
			}
		}
	}
}

func TestALargeCauseIsReadOnceForAllItsEffects(t *testing.T) {
	r := newRig(t, 14)
	const size = 1 << 20
	cause := r.commit(because(wiretest.Draft("whole", strings.Repeat("7", size)), "t", 0))
	r.commit(slices.Repeat([]*wire.Draft{because(wiretest.Draft("part", "1"), "t", cause)}, 200)...)
	r.settle()
	for _, question := range []wire.Question{wire.Effects, wire.Trace} {
		before := r.folder.BytesRead()
		_, err := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: question, Sequence: cause, TraceID: "t", After: cause})
		if read := r.folder.BytesRead() - before; err != nil || read > 3*size {
			t.Errorf("%s read %d bytes (%v)", question, read, err)
		}
	}
}

func TestInputsThatManyShareAreHeldOnce(t *testing.T) {
	r := newRig(t, 15)
	numbers := func(last uint64, count int) (all []uint64) {
		for n := range uint64(count) {
			all = append(all, last-n)
		}
		return all
	}
	shared := numbers(r.commit(slices.Repeat([]*wire.Draft{wiretest.Draft("rate", "1")}, 100)...), 100)
	members := numbers(r.commit(slices.Repeat([]*wire.Draft{because(wiretest.Draft("member", "1"), "", 0, shared...)}, 300)...), 300)
	whole := r.commit(because(wiretest.Draft("whole", "1"), "", 0, members...))
	_, err := r.index.Ask(t.Context(), owner, wire.Inquiry{Question: wire.Why, Sequence: whole, Limit: 300})
	r.check(err)
	if held := len(r.index.parked.walks[0].walk.leads); held > leastWeeded {
		t.Errorf("it holds %d leads to 100 messages", held)
	}
	r.verifyWhy(whole, false, 0, nil)
}
