package relay

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/internal/wire"
)

// live returns a subscriber that has had its first frame, and so takes the rest from its inbox.
func (u *upstream) live(filters ...string) *reader {
	r := u.follow(uint64(len(u.records)+1), filters...)
	r.check(r.take())
	return r
}

func (r *reader) take() []byte {
	frames, err := r.Next(r.upstream.t.Context())
	if err != nil {
		r.upstream.t.Fatal(err)
	}
	return frames
}

func (r *reader) borrows() bool { return r.delivery != nil && r.delivery.lender != nil }

func (u *upstream) run(topic string, count, payloadBytes int) []byte {
	return bytes.Repeat(u.record(topic, payloadBytes), count)
}

func TestSubscribersAreLentTheSameBytes(t *testing.T) {
	u := newUpstream(t)
	u.publish("T/a/b/c", 1)
	readers := []*reader{u.live("T"), u.live("T"), u.live("*", "U")}
	u.commit(u.run("T/a/b/c", 500, 100))
	var first []byte
	for _, r := range readers {
		frames := r.take()
		if first == nil {
			first = frames
		}
		if r.check(frames); &frames[0] != &first[0] || cap(frames) != len(frames) || r.wanted() != 0 {
			t.Errorf("%v has %d bytes at %p, with room for %d; the first has them at %p", r.filters, len(frames), frames, cap(frames), first)
		}
	}
	for _, r := range readers {
		r.Close()
	}
	if u.recent.sweep(); u.recent.lent.Load() != 0 || u.recent.bytes != 0 {
		t.Errorf("%d blocks are still lent, and %d bytes kept", u.recent.lent.Load(), u.recent.bytes)
	}
}

func TestALoanSaysHowFarTheStreamIsComplete(t *testing.T) {
	u := newUpstream(t)
	other, run := u.record("U/a/b/c", 1), u.run("T/a/b/c", 500, 100)
	r := u.live("T")
	defer r.Close()
	u.commit(append(run, other...))
	for r.step() {
	}
	if r.through != uint64(len(u.records)) {
		t.Errorf("it is through %d of %d", r.through, len(u.records))
	}
}

func TestStalledBorrowersKeepTheirFramesAndOnlyAFewBlocks(t *testing.T) {
	u := newUpstream(t)
	u.publish("T/a/b/c", 1)
	var stalled []*reader
	var held [][]byte
	borrowers := 0
	for range mostLentBlocks + 4 {
		r := u.live("T")
		u.publish("T/a/b/c", blockBytes/2) // so each has a block of its own
		stalled, held = append(stalled, r), append(held, r.take())
		if r.borrows() {
			borrowers++
		}
	}
	if borrowers != mostLentBlocks {
		t.Errorf("%d subscribers were lent a block", borrowers)
	}
	// Every block is given up meanwhile, and those that may be are filled again.
	flood := u.record("T/a/b/c", blockBytes/2)
	for range recentBytes/blockBytes + 8 {
		wire.Record(flood).Stamp(u.head+1, 1, wire.SystemApplication)
		if err := u.Apply(flood, u.head+1); err != nil || u.recent.bytes > recentBytes+2*blockBytes {
			t.Fatalf("%d bytes are kept: %v", u.recent.bytes, err)
		}
	}
	for i, r := range stalled {
		if r.check(held[i]); r.inbox.joined {
			t.Errorf("subscriber %d was not left behind", i)
		}
		r.Close()
	}
	if u.recent.sweep(); u.recent.lent.Load() != 0 || u.recent.bytes != 0 {
		t.Errorf("%d blocks are still lent, and %d bytes kept", u.recent.lent.Load(), u.recent.bytes)
	}
}

func TestRunsOfOneTypeGoToThoseWhoSelectThemAndNoOthers(t *testing.T) {
	u, random := newUpstream(t), rand.New(rand.NewPCG(1, 2))
	var readers []*reader
	for _, filters := range [][]string{{"T"}, {"U"}, {"T", "U"}, {"*"}, {"*", "T"}, {"V"}, {"V/a"}, {"T", "V/*/*/b"}} {
		readers = append(readers, u.live(filters...))
	}
	loans := 0
	for range 60 {
		var batch []byte
		for range 1 + random.IntN(5) {
			topic := fmt.Sprintf("%c/%c/g/%c", 'T'+random.IntN(4), 'a'+random.IntN(2), 'a'+random.IntN(2))
			switch random.IntN(10) {
			case 0:
				batch = append(batch, wire.Eviction(1)...)
			case 1:
				batch = append(batch, u.record(topic, random.IntN(2*frameBytes))...)
			default:
				batch = append(batch, u.run(topic, 1+random.IntN(100), random.IntN(600))...)
			}
		}
		u.commit(batch)
		for _, r := range readers {
			for random.IntN(3) > 0 && r.step() {
				if r.borrows() {
					loans++
				}
			}
		}
	}
	for _, r := range readers {
		r.finish()
	}
	if loans == 0 {
		t.Error("nothing was lent")
	}
}

func TestDeliveringAllocatesNothingForEachMessage(t *testing.T) {
	const count = 2000
	for _, filter := range []string{"T", "T/a"} {
		u := newUpstream(t)
		run := u.run("T/a/b/c", count, 100)
		readers := []*reader{u.live(filter), u.live(filter)}
		allocations := testing.AllocsPerRun(20, func() {
			head := u.head
			for r := range wire.Records(run) {
				head++
				r.Stamp(head, 1, wire.SystemApplication)
			}
			if err := u.Apply(run, head); err != nil {
				t.Fatal(err)
			}
			for _, r := range readers {
				for r.position.Load() < head {
					r.take()
				}
			}
		})
		if allocations > 4 {
			t.Errorf("%s: %v allocations for %d messages", filter, allocations, count)
		}
	}
}
