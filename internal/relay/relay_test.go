package relay

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// upstream feeds a relay, and is its history.
type upstream struct {
	*Relay
	t       *testing.T
	records [][]byte
	topics  []message.Topic
	reads   int
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{t: t}
	u.Relay = New(1, u, registry.New())
	return u
}

func (u *upstream) Oldest() uint64 { return 1 }

func (u *upstream) ReadFrom(sequence uint64) (Cursor, error) {
	u.reads++
	return &listCursor{u, max(2, int(sequence)) - 2}, nil
}

type listCursor struct {
	*upstream
	next int
}

func (c *listCursor) Next() ([]byte, error) {
	if c.next++; c.next > len(c.records) {
		return nil, io.EOF
	}
	return c.records[c.next-1], nil
}

func (c *listCursor) Close() {}

func (u *upstream) Commit(records []byte) (uint64, error) {
	first := uint64(len(u.records) + 1)
	for r := range wire.Records(records) {
		r.Stamp(uint64(len(u.records)+1), 1, wire.SystemApplication)
		u.records, u.topics = append(u.records, r), append(u.topics, r.Topic(u.names.TypeName(r.Type())))
	}
	return first, u.Apply(records, uint64(len(u.records)))
}

func (u *upstream) publish(topic string, payloadBytes int) { u.commit(u.record(topic, payloadBytes)) }

func (u *upstream) commit(records []byte) {
	if _, err := u.Commit(records); err != nil {
		u.t.Fatal(err)
	}
}

func (u *upstream) record(topic string, payloadBytes int) []byte {
	d := wire.Draft{Header: message.Header{Topic: message.MustParseTopic(topic), CacheMode: message.DoNotCache}, Payload: make([]byte, payloadBytes)}
	var err error
	if d.Type, err = u.names.Type(d.Header.Topic.Type, wire.SchemaBytes, u); err != nil {
		u.t.Fatal(err)
	}
	return wire.AppendRecord(nil, &d)
}

// reader checks a subscription against its filters, record by record.
type reader struct {
	*Subscription
	upstream *upstream
	through  uint64
}

func (u *upstream) follow(from uint64, filters ...string) *reader {
	request := wire.Subscribe{From: from, Follow: true}
	for _, text := range filters {
		filter, err := message.ParseFilter(text)
		if err != nil {
			u.t.Fatal(err)
		}
		request.Filters = append(request.Filters, filter)
	}
	s, err := u.Subscribe(u.t.Context(), "test", &request)
	if err != nil {
		u.t.Fatal(err)
	}
	return &reader{s, u, from - 1}
}

// wanted returns the next record that the filters select, or 0.
func (r *reader) wanted() uint64 {
	for i := r.through; i < uint64(len(r.upstream.topics)); i++ {
		if wire.Record(r.upstream.records[i]).Type() == wire.TypeEviction ||
			slices.ContainsFunc(r.filters, func(f message.Filter) bool { return f.Matches(r.upstream.topics[i]) }) {
			return i + 1
		}
	}
	return 0
}

// step takes some frames if any are owed, and reports whether they were.
func (r *reader) step() bool {
	t := r.upstream.t
	if r.wanted() == 0 {
		return false
	}
	frames, err := r.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r.check(frames)
	return true
}

func (r *reader) check(frames []byte) {
	t := r.upstream.t
	for _, body := range wire.Frames(frames) {
		_, through, records, _ := wire.ReadLive(body)
		for record := range wire.Records(records) {
			if record.Sequence() != r.wanted() {
				t.Fatalf("%v: after %d came %d, want %d", r.filters, r.through, record.Sequence(), r.wanted())
			}
			if r.through = record.Sequence(); !bytes.Equal(record, r.upstream.records[r.through-1]) {
				t.Fatalf("%v: message %d has changed", r.filters, r.through)
			}
		}
		if next := r.wanted(); through < r.through || next != 0 && through >= next {
			t.Fatalf("%v: after %d and before %d, the stream claims to be through %d", r.filters, r.through, next, through)
		}
		r.through = through
	}
}

func (r *reader) finish() {
	for r.step() {
	}
	r.Close()
}

func TestSubscribersGetWhatTheirFiltersSelect(t *testing.T) {
	for seed := range uint64(10) {
		u, random := newUpstream(t), rand.New(rand.NewPCG(seed, 0))
		name := func(choices ...string) string {
			part := func() string { return choices[random.IntN(len(choices))] }
			return fmt.Sprintf("%s/%s/%s/%s", part(), part(), part(), part())
		}
		var readers []*reader
		for range 600 {
			switch action := random.IntN(100); {
			case action < 8 || len(readers) == 0:
				readers = append(readers, u.follow(1+random.Uint64N(uint64(len(u.records)+1)), name("a", "aa", "*", "*"), name("a", "aa", "*")))
			case action < 12:
				i := random.IntN(len(readers))
				readers[i].finish()
				readers = slices.Delete(readers, i, i+1)
			case action < 50:
				readers[random.IntN(len(readers))].step()
			case action < 52:
				u.publish(name("a", "aa"), random.IntN(largestRecent+1<<20))
			default:
				u.publish(name("a", "aa"), random.IntN(30<<10))
			}
			if u.recent.bytes > recentBytes+largestRecent+spanBytes*len(readers) {
				t.Fatalf("seed %d: the buffers take %d bytes", seed, u.recent.bytes)
			}
		}
		for _, r := range readers {
			r.finish()
		}
		if u.recent.sweep(); u.recent.bytes != 0 || len(u.router.byName) != 0 || len(u.subscriptions) != 0 {
			t.Errorf("seed %d: %d bytes, %d routes and %d subscriptions are left", seed, u.recent.bytes, len(u.router.byName), len(u.subscriptions))
		}
	}
}

func TestBatchesSortedByFilterKeepEachSubscribersOrder(t *testing.T) {
	for seed, batchSize := range []int{3, 40, 700, mostSorted + 100} {
		u, random := newUpstream(t), rand.New(rand.NewPCG(uint64(seed), 1))
		var readers []*reader
		for _, filters := range [][]string{
			{"T/a"}, {"T/a"}, {"T/b"}, {"T/*/a"}, {"*/a/*/b"}, {"T/a/b/a"}, {"T"}, {"T/a", "T/*/b"}, {"ordo.eviction/ordo"},
		} {
			readers = append(readers, u.follow(1, filters...))
		}
		for _, r := range readers[:len(readers)/2] {
			u.publish("T/a/a/a", 1)
			r.step()
		}
		for range min(20, 1+4000/batchSize) {
			var batch []byte
			for range batchSize {
				topic := fmt.Sprintf("T/%c/%c/%c", 'a'+random.IntN(2), 'a'+random.IntN(2), 'a'+random.IntN(2))
				switch rare := random.IntN(100); {
				case rare == 0 && batchSize < mostSorted:
					batch = append(batch, wire.Eviction(1)...)
				case rare == 1 && batchSize == 40:
					batch = append(batch, u.record(topic, random.IntN(largestRecent+2<<20))...)
				default:
					batch = append(batch, u.record(topic, random.IntN(400))...)
				}
			}
			u.commit(batch)
			readers[random.IntN(len(readers))].step()
		}
		for _, r := range readers {
			r.finish()
		}
		if u.recent.sweep(); u.recent.bytes != 0 {
			t.Errorf("batches of %d leave %d bytes", batchSize, u.recent.bytes)
		}
	}
}

func TestStalledSubscribersLeaveOthersTheirBuffers(t *testing.T) {
	const messageBytes = 1 << 20
	u := newUpstream(t)
	var stalled []*reader
	for range 32 {
		stalled = append(stalled, u.follow(1, "T"))
	}
	for range recentBytes/messageBytes - 10 {
		u.publish("T/a/b/c", messageBytes)
	}
	healthy := u.follow(uint64(len(u.records)+1), "T")
	for range 3 {
		for range 8 {
			u.publish("T/a/b/c", messageBytes)
		}
		if u.recent.bytes > recentBytes+2*messageBytes {
			t.Fatalf("%d bytes are kept", u.recent.bytes)
		}
		for healthy.step() {
		}
	}
	if u.reads != 0 {
		t.Errorf("the subscriber that keeps up was sent to the journal %d times", u.reads)
	}
	for _, r := range append(stalled[:2], healthy) {
		r.finish()
	}
	if u.reads == 0 {
		t.Error("no stalled subscriber was sent to the journal")
	}
}
