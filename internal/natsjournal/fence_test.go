package natsjournal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
)

func release(t *testing.T, proxy *natstest.Proxy, p *natstest.Publish) (stored bool) {
	t.Helper()
	reply, err := proxy.Release(patient(t), p)
	check(t, err)
	if _, err = readAck(reply); err != nil && !wrongLast(err) {
		t.Fatal(err)
	}
	return err == nil
}

func TestNoSlotOfADeposedWriterIsStoredInAnyOrder(t *testing.T) {
	t.Parallel()
	orders := map[string]func([]*natstest.Publish){
		"as sent":  func([]*natstest.Publish) {},
		"reversed": slices.Reverse[[]*natstest.Publish],
		"shuffled": func(held []*natstest.Publish) {
			rand.New(rand.NewPCG(8, 8)).Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
		},
	}
	url := standalone(t)
	proxy := natstest.NewProxy(t, url)
	old, rival := open(t, proxy.URL()), open(t, url)
	var want []journal.Batch
	for name, arrange := range orders {
		for _, early := range []int{0, 1, window - 1, window} {
			t.Run(fmt.Sprintf("%s after %d", name, early), func(t *testing.T) {
				proxy.Hold()
				w := claim(t, old)
				want = append(want, appendSizes(t, w, 10)...)
				proxy.Hold("ordo.journal.batch")
				failed := inBackground(func() error { return w.Append(batchAfter(want[len(want)-1].Tip, 3*window*smallPart)) })
				eventually(t, "a window is on its way", func() bool { return len(proxy.Held()) >= window })
				for _, p := range proxy.Held()[:early] {
					if !release(t, proxy, p) {
						t.Fatal("a slot of the present writer was refused")
					}
				}
				eventually(t, "the window has moved", func() bool { return len(proxy.Held()) >= window })

				next := claim(t, rival)
				held := proxy.Take()
				if arrange(held); len(held) != window {
					t.Fatalf("%d slots are unconfirmed", len(held))
				}
				// The new writer's slots bring the stream through other numbers meanwhile.
				for i, p := range held {
					if release(t, proxy, p) {
						t.Fatalf("the deposed writer's slot %d was stored", i)
					}
					if i >= len(held)/2 {
						want = append(want, appendSizes(t, next, 20)...)
					}
				}
				if err := <-failed; !errors.Is(err, ErrDeposed) || w.Current() == nil {
					t.Fatalf("the deposed writer got %v", err)
				}
			})
		}
	}
	expectBatches(t, rival, journal.Tip{}, want)
}

// The window is as large as it may be, which also shows that the test above could fail.
func TestOneSlotPastTheWindowWouldGetThrough(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	confirmed := claim(t, j).confirmed
	claim(t, j)
	for slot, leaks := range map[uint64]bool{confirmed + window: false, confirmed + window + 1: true} {
		reply, err := j.conn.RequestMsgWithContext(patient(t), &nats.Msg{
			Subject: j.subject(beat), Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(slot-1, 10)}},
		})
		check(t, err)
		if _, err := readAck(reply); (err == nil) != leaks {
			t.Errorf("slot %d, with %d confirmed: %v", slot, confirmed, err)
		}
	}
}

func TestOfRivalClaimsOneWins(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Options{Servers: 3})
	var rivals []*Journal
	for _, url := range cluster.URLs() {
		options := optionsFor(url, patience)
		options.Replicas = 3
		rivals = append(rivals, openWith(t, options))
		rivals[len(rivals)-1].unbeating = true
	}
	options := rivals[0].options
	options.URL = cluster.URL()
	for range 5 {
		if j := openWith(t, options); j.conn.ConnectedServerName() != j.stream.CachedInfo().Cluster.Leader {
			t.Errorf("with every address, a journal starts at %s and not at the leader", j.conn.ConnectedServerName())
		}
	}
	for round := range 20 {
		end := endOf(t, rivals[0])
		var claims []<-chan error
		for _, j := range rivals {
			claims = append(claims, inBackground(func() error {
				w, err := j.Claim(patient(t), end, Term{})
				if err == nil {
					defer w.Close()
					err = w.Append(batchAfter(end.Tip, 100))
				}
				return err
			}))
		}
		winners := 0
		for _, claimed := range claims {
			if err := <-claimed; err == nil {
				winners++
			} else if !errors.Is(err, ErrOutrun) {
				t.Fatal(err)
			}
		}
		if winners != 1 {
			t.Fatalf("round %d had %d winners", round, winners)
		}
	}
}

func follow(t *testing.T, j *Journal, until func(*Reader) bool) *Reader {
	t.Helper()
	r, ctx := j.Read(testBus, journal.Tip{}), patient(t)
	t.Cleanup(r.Close)
	for !until(r) {
		check(t, ctx.Err())
		_, err := r.Next(ctx)
		check(t, err)
	}
	return r
}

func vacant(r *Reader) bool {
	_, vacant := r.Vacant()
	return vacant
}

// atEnd holds once a reader could claim, but for the lease.
func atEnd(r *Reader) bool {
	seen := r.journal.sighting.Load()
	return r.found && seen.last == r.end.number && seen.asked.After(r.heard)
}

func TestOnlyItsOwnProcessFollowsATermAtOnceUnlessItResigns(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	own, other := open(t, url), open(t, url)
	w := claim(t, own)
	follow(t, own, vacant)
	if vacant(follow(t, other, atEnd)) {
		t.Fatal("another process may claim within the lease")
	}
	check(t, w.Resign())
	if follow(t, other, vacant); w.Current() == nil {
		t.Fatal("a writer that has resigned is still current")
	}
}

func TestAReaderWaitsForTheWritersLeaseAndNotItsOwn(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	claim(t, open(t, url))
	const short = 100 * time.Millisecond
	hasty := openWith(t, optionsFor(url, short))
	if vacant(follow(t, hasty, func(r *Reader) bool { return vacant(r) || atEnd(r) && r.Silence() > 3*short })) {
		t.Fatal("a reader with a short lease would depose a writer that relies on a long one")
	}
}

func TestAWriterThatIsCutOffStopsServingBeforeAnotherMayClaim(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	link := natstest.NewLink(t, url)
	j, standby := openWith(t, optionsFor(link.URL(), time.Second)), open(t, url)
	var w *Writer
	eventually(t, "the claim is answered in time", func() bool {
		end, err := j.End(patient(t))
		if end.Bus = testBus; err == nil {
			w, err = j.Claim(patient(t), end, Term{})
		}
		return err == nil
	})
	defer w.Close()
	link.BlackHole()
	r := follow(t, standby, vacant)
	if w.Current() == nil {
		t.Fatal("the writer is current although another may claim")
	}
	<-w.Life().Done()
	if err := w.Append(batchAfter(r.tip, 10)); !problem.Has(err, problem.Unavailable) {
		t.Fatalf("a writer that has given up says %v", err)
	}
}
