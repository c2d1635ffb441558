package lineage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

// rig is a bus and its index, beside a plain list of all that was stored.
type rig struct {
	*testing.T
	folder  *disktest.Folder
	options bus.Options
	bus     *bus.Bus
	index   *Index
	random  *rand.Rand
	stored  []wire.Record // by sequence number; the first is nil
	evicted uint64
}

var owner = access.Owner()

func newRig(t *testing.T, seed uint64, change ...func(*bus.Options)) *rig {
	r := &rig{
		T: t, folder: disktest.New(), random: rand.New(rand.NewPCG(seed, 7)), stored: []wire.Record{nil},
		options: bus.Options{CacheTTL: 1000 * time.Hour, CacheMaxBytes: 1 << 30, Journal: journal.Options{SegmentBytes: 64 << 10}},
	}
	for _, c := range change {
		c(&r.options)
	}
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() {
	var err error
	r.bus, err = bus.Open(r.folder, r.options)
	r.check(err)
	r.stored = r.stored[:min(len(r.stored), int(r.bus.Journal.Tip().Sequence))] // less what a power cut took
	r.index = Open(r.bus.Store, r.folder, Options{volumeBytes: 100 << 10})
	_, err = r.bus.Names.Type("T", wire.SchemaJSON, r.bus.Sequencer)
	r.check(err)
	r.catchUp()
}

func (r *rig) close() {
	r.index.Close()
	_ = r.bus.Close()
}

// reopen goes on with what leftOver makes of the folder.
func (r *rig) reopen(leftOver func() *disktest.Folder) {
	folder := leftOver()
	r.close()
	r.folder = folder
	r.open()
}

func (r *rig) head() uint64 { return uint64(len(r.stored) - 1) }

func (r *rig) catchUp() {
	reader, err := r.bus.Journal.ReadFrom(r.head() + 1)
	r.check(err)
	defer reader.Close()
	for r.head() < r.index.head() {
		batch, err := reader.Next()
		r.check(err)
		for record := range wire.Records(batch.Records) {
			if record.Sequence() > r.head() {
				r.stored = append(r.stored, slices.Clone(record))
			}
		}
	}
}

func (r *rig) commit(drafts ...*wire.Draft) (last uint64) {
	r.Helper()
	_, err := r.bus.Sequencer.Commit(wiretest.Records(drafts...))
	r.check(err)
	r.catchUp()
	return r.head()
}

func because(d *wire.Draft, trace string, cause uint64, inputs ...uint64) *wire.Draft {
	d.Header.CauseSequenceNumber, d.Rest = cause, new(message.Message{}.WithEnvelope(message.Envelope{TraceID: trace}).WithInputs(inputs...))
	return d
}

const topics, traces = 150, 40

// churn stores batches both small and large, with voids, evictions, causes, inputs and traces.
func (r *rig) churn(batches int) {
	earlier := func() uint64 {
		if r.random.IntN(8) == 0 {
			return 1 + r.random.Uint64N(r.head())
		}
		return r.head() - r.random.Uint64N(min(r.head(), 60))
	}
	for range batches {
		drafts := make([]*wire.Draft, []int{1, 1, 1, 3, 10, 160}[r.random.IntN(6)])
		for i := range drafts {
			id := fmt.Sprint(r.random.IntN(1 + r.random.IntN(topics)))
			d := wiretest.Cached(message.CacheMode(r.random.IntN(3)), wiretest.Draft(id, strings.Repeat("7", 1+r.random.IntN(400))))
			switch r.random.IntN(10) {
			case 0:
				d = wiretest.Void(id)
			case 1, 2:
				because(d, fmt.Sprint("trace-", r.random.IntN(traces)), earlier())
			case 3:
				because(d, "", earlier(), earlier(), earlier())
			}
			if r.random.IntN(400) == 0 {
				d.Payload = []byte(strings.Repeat("7", 2*pageBytes))
			}
			drafts[i] = d
		}
		if r.commit(drafts...); r.random.IntN(25) == 0 {
			r.evicted = min(r.head(), r.evicted+r.random.Uint64N(900))
			_, err := r.bus.Sequencer.Commit(wire.Eviction(r.evicted))
			r.check(err)
			r.catchUp()
		}
	}
}

func (r *rig) indexFiles() []string {
	names, err := r.folder.List()
	r.check(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, fileSuffix) })
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting until", what)
		}
	}
}

// settle waits until all but the last volume are files.
func (r *rig) settle() {
	r.check(r.index.reach(r.Context(), r.head()))
	r.eventually("the volumes are stored", func() bool {
		r.index.mu.RLock()
		defer r.index.mu.RUnlock()
		return !slices.ContainsFunc(r.index.volumes, func(v volume) bool { d, inMemory := v.(*draft); return inMemory && d != r.index.open })
	})
}

// ask reads a whole answer in small pages, some of whose walks have been forgotten.
func (r *rig) ask(inquiry wire.Inquiry) (all []wire.Step) {
	r.Helper()
	for inquiry.Limit = 1 + r.random.IntN(300); ; {
		page, err := r.index.Ask(r.Context(), owner, inquiry)
		r.check(err)
		if all = append(all, page.Steps...); !page.More {
			return all
		}
		if inquiry.At, inquiry.Base, inquiry.After = page.Through, page.Base, all[len(all)-1].Sequence; r.random.IntN(20) == 0 {
			r.index.parked.expire(time.Now().Add(2 * parkingTime))
		}
	}
}

func parents(record wire.Record, causesOnly bool) []uint64 {
	if causesOnly {
		return []uint64{record.Cause()}
	}
	return append(slices.Collect(record.Inputs()), record.Cause())
}

// values is the cache as of a message, worked out from the list alone.
func (r *rig) values(sequence uint64) (numbers []uint64) {
	last := map[string]wire.Record{}
	for _, record := range r.stored[1 : sequence+1] {
		switch {
		case record.Type() == wire.TypeEviction:
			for key, value := range last {
				if value.CacheMode() == message.Cache && value.Sequence() <= record.EvictsThrough() {
					delete(last, key)
				}
			}
		case record.Voided():
			delete(last, string(record.Key()))
		case record.CacheMode() != message.DoNotCache:
			last[string(record.Key())] = record
		}
	}
	for _, value := range last {
		numbers = append(numbers, value.Sequence())
	}
	slices.Sort(numbers)
	return numbers
}

func (r *rig) same(what string, steps []wire.Step, want []uint64) {
	r.Helper()
	var got []uint64
	for _, step := range steps {
		if got = append(got, step.Sequence); step.Record != nil && string(step.Record) != string(r.stored[step.Sequence]) {
			r.Fatalf("%s: message %d is not as it was stored", what, step.Sequence)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// verify holds some random questions of every kind against the list.
func (r *rig) verify(rounds int) {
	r.Helper()
	base := r.bus.Journal.Base().Sequence
	inBase := r.values(base)
	for range rounds {
		subject, causesOnly := base+1+r.random.Uint64N(r.head()-base), r.random.IntN(4) == 0
		r.verifyWhy(subject, causesOnly, base, inBase)
		r.verifyEffects(1+r.random.Uint64N(r.head()), causesOnly, base)
		r.verifyTrace(fmt.Sprint("trace-", r.random.IntN(traces)), base)
		r.verifyPast(subject - r.random.Uint64N(2))
		r.verifyHistory(fmt.Sprint("T/s/g/", r.random.IntN(topics)), subject*r.random.Uint64N(2), base)
	}
}

// history reads all of a topic's in small pages.
func (r *rig) history(topic string, before uint64) (all []wire.Step, trimmedThrough uint64) {
	r.Helper()
	for limit := 1 + r.random.IntN(20); ; before = all[len(all)-1].Sequence {
		page, err := r.index.History(r.Context(), owner, message.MustParseTopic(topic), before, limit)
		r.check(err)
		if len(page.Records) > limit || page.More && page.TrimmedThrough != 0 {
			r.Fatalf("a page of at most %d is %+v", limit, page)
		}
		for _, record := range page.Records {
			all = append(all, wire.Step{Sequence: record.Sequence(), Record: record})
		}
		if !page.More {
			return all, page.TrimmedThrough
		}
	}
}

func (r *rig) verifyHistory(topic string, before, base uint64) {
	r.Helper()
	var want []uint64
	cached := r.values(r.head())
	for n := r.head(); n > 0; n-- {
		if record := r.stored[n]; (before == 0 || n < before) && record.Type() == wiretest.Type && record.Topic("T").String() == topic &&
			(n > base || slices.Contains(cached, n)) {
			want = append(want, n)
		}
	}
	got, trimmedThrough := r.history(topic, before)
	if r.same(fmt.Sprint("the history of ", topic, " before ", before), got, want); trimmedThrough != base {
		r.Fatalf("the history of %s is trimmed through %d, want %d", topic, trimmedThrough, base)
	}
}

func (r *rig) verifyWhy(subject uint64, causesOnly bool, base uint64, inBase []uint64) {
	r.Helper()
	var want []uint64
	readable := func(n uint64) bool { return n > base || slices.Contains(inBase, n) }
	reached := map[uint64]bool{subject: true}
	for n := subject; n > 0; n-- {
		if reached[n] {
			want = append(want, n)
		}
		if reached[n] && readable(n) {
			for _, parent := range parents(r.stored[n], causesOnly) {
				reached[parent] = true
			}
		}
	}
	steps := r.ask(wire.Inquiry{Question: wire.Why, Sequence: subject, CausesOnly: causesOnly})
	r.same(fmt.Sprint("why ", subject), steps, want)
	for _, step := range steps[1:] {
		if !slices.Contains(parents(r.stored[step.Via], step.Link == wire.LinkCause), step.Sequence) ||
			step.Trimmed != (step.Sequence <= base) || readable(step.Sequence) != (step.Record != nil) {
			r.Fatalf("why %d has the step %+v", subject, step)
		}
	}
}

func (r *rig) verifyEffects(subject uint64, causesOnly bool, base uint64) {
	r.Helper()
	want, reached := []uint64{subject}, map[uint64]bool{subject: true}
	for n := max(subject, base) + 1; n <= r.head(); n++ {
		if slices.ContainsFunc(parents(r.stored[n], causesOnly), func(parent uint64) bool { return reached[parent] }) {
			want, reached[n] = append(want, n), true
		}
	}
	steps := r.ask(wire.Inquiry{Question: wire.Effects, Sequence: subject, CausesOnly: causesOnly})
	r.same(fmt.Sprint("effects ", subject), steps, want)
	for _, step := range steps[1:] {
		record := r.stored[step.Sequence]
		if !reached[step.Via] || !slices.Contains(parents(record, false), step.Via) || reached[record.Cause()] != (step.Link == wire.LinkCause) {
			r.Fatalf("effects %d has the step %+v", subject, step)
		}
		if took := record.Time() - r.stored[record.Cause()].Time(); step.CauseTrimmed != (record.Cause() <= base) || !step.CauseTrimmed && int64(*step.Took) != took {
			r.Fatalf("effects %d has the step %+v, which took %d", subject, step, took)
		}
	}
}

func (r *rig) verifyTrace(id string, base uint64) {
	r.Helper()
	var want []uint64
	for _, record := range r.stored[base+1:] {
		if string(record.TraceID()) == id {
			want = append(want, record.Sequence())
		}
	}
	r.same(id, r.ask(wire.Inquiry{Question: wire.Trace, TraceID: id}), want)
}

func (r *rig) verifyPast(sequence uint64) {
	r.Helper()
	texts := []string{"T/s/g"}
	if r.random.IntN(5) > 0 {
		texts = nil
		for range 10 {
			texts = append(texts, fmt.Sprint("T/s/g/", r.random.IntN(topics)))
		}
	}
	selected := func(n uint64) bool {
		return r.stored[n].Type() == wiretest.Type && (len(texts) == 1 || slices.Contains(texts, r.stored[n].Topic("T").String()))
	}
	var got []wire.Step
	for values := r.asOf(r.Context(), sequence, texts...); ; {
		record, _ := values.Next()
		if record == nil {
			break
		} else if selected(record.Sequence()) {
			got = append(got, wire.Step{Sequence: record.Sequence(), Record: slices.Clone(record)})
		}
	}
	want := append([]uint64(nil), slices.DeleteFunc(r.values(sequence), func(n uint64) bool { return !selected(n) })...)
	if r.same(fmt.Sprint(texts, " as of ", sequence), got, want); sequence == 0 {
		return
	}
	at, last := r.stored[sequence].Time(), sequence
	for last < r.head() && r.stored[last+1].Time() == at {
		last++
	}
	if found, err := r.index.LastAt(r.Context(), time.Unix(0, at)); err != nil || found != last {
		r.Fatalf("the last message at the time of %d is %d (%v), want %d", sequence, found, err, last)
	}
	if found, err := r.index.FirstAt(r.Context(), time.Unix(0, at+1)); err != nil || found != last+1 {
		r.Fatalf("the first message after the time of %d is %d (%v), want %d", sequence, found, err, last+1)
	}
}

func (r *rig) asOf(ctx context.Context, sequence uint64, texts ...string) *cache.Snapshot {
	r.Helper()
	filters := make([]message.Filter, len(texts))
	for i, text := range texts {
		var err error
		filters[i], err = message.ParseFilter(text)
		r.check(err)
	}
	values, err := r.index.CacheAsOf(ctx, filters, sequence)
	r.check(err)
	return values
}
