package sequencer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

// rig steps the core by hand, with a cache and a ledger and no journal.
type rig struct {
	core
	t       *testing.T
	cache   *cache.Cache
	ledger  *Ledger
	who     *Publisher
	acked   uint64
	now     int64
	records []wire.Record
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, cache: cache.New(), ledger: NewLedger(), who: &Publisher{id: 7, application: 2, next: 1}}
	r.core = core{values: r, foreverLimit: 1 << 30, open: &batch{}, storing: &batch{}, folding: &batch{}}
	r.open.draft.Notes = appendNote(nil, noteOpen, 7, 2)
	return r
}

func (r *rig) Value(key []byte) cache.Value { return cache.ValueOf(r.cache.Get(key)) }
func (r *rig) Usage() cache.Usage           { return r.cache.Usage() }

func (r *rig) propose(first uint64, records []byte, faults ...Fault) {
	r.t.Helper()
	if err := r.step(r.now, &Proposal{Publisher: r.who, First: first, Acked: r.acked, Records: records, Faults: faults}, true); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) next(drafts ...*wire.Draft) { r.propose(r.who.next, wiretest.Records(drafts...)) }

func (r *rig) seal() { r.open, r.storing = r.storing, r.open }

// want stores whatever is pending, and checks the answers: 3-4 for stored, 2*code@culprit for refused.
func (r *rig) want(answers string) {
	r.t.Helper()
	var got []string
	for _, b := range []*batch{r.storing, r.open} {
		for record := range wire.Records(b.draft.Records()) {
			r.cache.Apply(record, 0)
			r.records = append(r.records, append(wire.Record{}, record...))
		}
		if err := r.ledger.Apply(b.draft.Notes); err != nil {
			r.t.Fatal(err)
		}
		for _, reply := range b.replies {
			for _, o := range r.ledger.outcomes(nil, reply.publisher, reply.first, reply.count) {
				if o.Refusal != nil {
					got = append(got, fmt.Sprintf("%d*%s@%d", o.Count, o.Refusal.Code, o.Culprit))
				} else {
					got = append(got, fmt.Sprintf("%d-%d", o.Sequence, o.Sequence+o.Count-1))
				}
			}
		}
		b.reset()
	}
	if r.usage = r.Usage(); strings.Join(got, " ") != answers {
		r.t.Fatalf("answers: %q, want %q", strings.Join(got, " "), answers)
	}
}

// restart keeps only what a checkpoint would.
func (r *rig) restart() {
	notes := r.ledger.Notes()
	r.ledger = NewLedger()
	if err := r.ledger.Apply(notes); err != nil {
		r.t.Fatal(err)
	}
	r.who = &Publisher{id: 7, application: 2, next: r.ledger.publishers[7].next()}
}

func draft(id string) *wire.Draft { return wiretest.Draft(id, "1") }

func TestAResendGetsItsFirstOutcome(t *testing.T) {
	r := newRig(t)
	frame := wiretest.Records(draft("a"), draft("a").If(0), wiretest.Void("a"), draft("b"))
	const first = "1-1 1*conflict@0 2-3"
	r.propose(1, frame)
	r.seal()
	r.propose(1, frame) // while the first is still being stored
	r.want(first + " " + first)
	r.restart()
	r.propose(1, append(frame, wiretest.Records(draft("c"))...)) // by now the condition would hold
	r.want(first + " 4-4")
	if len(r.records) != 4 {
		t.Errorf("%d records are stored", len(r.records))
	}
}

func TestOutcomesAreForgottenOnceSeen(t *testing.T) {
	r := newRig(t)
	r.next(draft("a"), draft("b"))
	r.want("1-2")
	r.acked = 2
	r.next(draft("c"))
	r.want("3-3")
	r.restart()
	r.acked = 0
	r.propose(2, wiretest.Records(draft("b"), draft("c")))
	r.want("1*outcome-unknown@0 3-3")
	r.open.draft.Notes, r.who.closed = appendNote(nil, noteClose, 7), true
	r.next(draft("d"))
	r.want("1*outcome-unknown@0")
}

func TestAPublisherThatNeverSeesAnswersCostsBoundedMemory(t *testing.T) {
	var a account
	for n := uint64(1); n <= 5*wire.MaxUnacked; n++ {
		a.add(0, run{first: n, count: 1})
	}
	if kept := len(a.runs) - a.oldest; kept != wire.MaxUnacked || len(a.runs) > 2*wire.MaxUnacked+1 || a.forgotten != 4*wire.MaxUnacked {
		t.Errorf("%d kept of %d, forgotten through %d", kept, len(a.runs), a.forgotten)
	}
}

func TestSkippingANumberIsRefused(t *testing.T) {
	r := newRig(t)
	if err := r.step(0, &Proposal{Publisher: r.who, First: 2, Records: wiretest.Records(draft("a"))}, true); !problem.Has(err, problem.Protocol) {
		t.Errorf("got %v", err)
	}
}

func TestARefusalForAFullDiskStands(t *testing.T) {
	r := newRig(t)
	frame := wiretest.Records(draft("a"), draft("b"))
	if err := r.step(0, &Proposal{Publisher: r.who, First: 1, Records: frame}, false); err != nil {
		t.Fatal(err)
	}
	r.next(draft("c"))
	r.want("2*disk-full@0 1-1")
	r.restart()
	r.propose(1, frame)
	r.want("2*disk-full@0")
}

func TestConditionsCountWhatIsNotYetStored(t *testing.T) {
	r := newRig(t)
	r.next(draft("stored"), draft("voided"), draft("evicted"))
	r.want("1-3")
	r.next(draft("storing"), wiretest.Void("voided"), wiretest.Cached(message.DoNotCache, draft("stored")))
	r.seal()
	r.next(draft("open"))
	r.next(draft("stored").If(1), draft("storing").If(4), draft("voided").If(0), draft("open").If(7), draft("open").If(7), draft("new").If(3))
	r.add(wire.Eviction(3), 1, new(uint64))
	r.next(draft("evicted").If(3), draft("evicted").If(0))
	r.want("4-6 7-7 8-11 1*conflict@0 1*conflict@0 1*conflict@0 13-13")
}

func TestOrdosOwnValuesAreFoundAmongOthersThatAreNotYetStored(t *testing.T) {
	r := newRig(t)
	own := func(id string) *wire.Draft {
		d := draft(id)
		d.Type = wire.TypeLeader
		return d
	}
	want := func(d *wire.Draft, sequence uint64) {
		t.Helper()
		if got := r.value(wire.Record(wiretest.Records(d)).Key()).Sequence; got != sequence {
			t.Errorf("%v of type %v is at %d, want %d", d.Header.Topic.ID, d.Type, got, sequence)
		}
	}
	add := func(drafts ...*wire.Draft) { r.add(wiretest.Records(drafts...), 1, new(uint64)) }
	add(draft("a"), own("a"), own("b"))
	want(own("a"), 2)
	add(own("a"), draft("b"))
	want(draft("a"), 1)
	want(own("a"), 4)
	r.seal()
	void := own("b")
	void.Header.Voided = true
	add(draft("a"), void)
	want(own("a"), 4)
	want(own("b"), 0)
	want(draft("a"), 6)
	want(draft("b"), 5)
	r.storing.reset()
	want(own("a"), 0)
}

func TestAnAtomicBatchIsAllOrNothing(t *testing.T) {
	r := newRig(t)
	atomic := func(drafts ...*wire.Draft) []byte { return wire.Atomic(wiretest.Records(drafts...)) }
	r.propose(1, append(atomic(draft("a"), draft("b"), draft("c").If(9)), atomic(draft("a").If(0), draft("b"))...))
	r.propose(6, append(wiretest.Records(draft("d")), atomic(draft("e"), draft("f"))...), Fault{Index: 2, Reason: BadTopic})
	r.want("3*conflict@2 1-2 3-3 2*invalid-topic@1")
}

func TestACauseMustBeEarlier(t *testing.T) {
	r := newRig(t)
	caused := func(cause uint64, inputs ...uint64) *wire.Draft {
		d := draft("a")
		d.Header.CauseSequenceNumber, d.Rest = cause, new(message.Message{}.WithInputs(inputs...))
		return d
	}
	r.next(caused(1), caused(0), caused(1), caused(1, 3), caused(1, 2))
	r.want("1*invalid-message@0 1-2 1*invalid-message@0 3-3")
}

func TestForeverValuesMayNotOutgrowTheCache(t *testing.T) {
	r := newRig(t)
	forever := func(id string) *wire.Draft { return wiretest.Cached(message.CacheForever, draft(id)) }
	r.foreverLimit = 2 * int64(len(wiretest.Records(forever("a"))))
	r.next(forever("a"), forever("a"), forever("b"), forever("c"), forever("b"), draft("d"))
	r.want("1-3 1*cache-full@0 4-5")
	r.next(forever("c"), wiretest.Void("a"), forever("c"), draft("b"), forever("e"), forever("f"))
	r.want("1*cache-full@0 6-9 1*cache-full@0")
}

func TestTheStampIsTheServersAndItsTimeNeverFalls(t *testing.T) {
	r := newRig(t)
	for i, now := range []int64{100, 50, 200} {
		d := draft("a")
		d.Header.ApplicationSequenceNumber = uint64(10 * (i + 1))
		r.now = now
		r.propose(r.who.next, wiretest.Stamped(999, d))
	}
	r.want("1-1 2-2 3-3")
	for i, want := range []int64{100, 100, 200} {
		if got := r.records[i]; got.Time() != want || got.Sequence() != uint64(i+1) {
			t.Errorf("record %d is number %d at %d", i, got.Sequence(), got.Time())
		}
	}
	if r.restart(); r.ledger.LastNumber(2) != 30 {
		t.Errorf("the application's last number is %d", r.ledger.LastNumber(2))
	}
}
