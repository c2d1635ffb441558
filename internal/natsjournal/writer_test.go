package natsjournal

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
)

func TestBatchesOfAnySizeAreReadBackFromAnyTip(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	var batches []journal.Batch
	for _, size := range []int{0, 1, smallPart - 1, smallPart, smallPart + 1, 2 * smallPart, window * smallPart, 5*window*smallPart + 7, 0} {
		batches = append(batches, appendSizes(t, claim(t, j), size, 40)...)
	}
	var d journal.Draft
	d.Add(quotes(100, noise(50)).Records, 100)
	batches = append(batches, d.After(batches[len(batches)-1].Tip))
	check(t, claim(t, j).Append(batches[len(batches)-1]))
	for i, batch := range batches {
		expectBatches(t, j, batch.Before, batches[i:])
	}
}

func TestALostSlotIsSentAgain(t *testing.T) {
	t.Parallel()
	proxy := natstest.NewProxy(t, standalone(t))
	j := openWith(t, optionsFor(proxy.URL(), 8*time.Second))
	w := claim(t, j)
	var parts atomic.Int64
	proxy.HoldIf(func(p *natstest.Publish) bool { return p.Subject == j.subject(part) && parts.Add(1) == 3 })
	batches := appendSizes(t, w, 2*window*smallPart, 10)
	if late := proxy.Take(); len(late) != 1 || release(t, proxy, late[0]) || j.Stats().Resends == 0 {
		t.Fatalf("%d slots were held, and there were %d resends", len(late), j.Stats().Resends)
	}
	expectBatches(t, j, journal.Tip{}, batches)
}

func TestASlotWhoseAnswerIsLostIsReadBack(t *testing.T) {
	t.Parallel()
	proxy := natstest.NewProxy(t, standalone(t))
	j := openWith(t, optionsFor(proxy.URL(), 8*time.Second))
	w, batch := claim(t, j), batchAfter(journal.Tip{}, 3*smallPart)
	proxy.Hold(j.subject(part)) // so that no resend is answered either
	appended := inBackground(func() error { return w.Append(batch) })
	eventually(t, "the parts are held", func() bool { return len(proxy.Held()) >= 3 })
	proxy.Cut()
	eventually(t, "the connection is gone", func() bool { return !j.conn.IsConnected() })
	for _, p := range proxy.Take()[:3] {
		release(t, proxy, p)
	}
	proxy.Heal()
	check(t, <-appended)
	expectBatches(t, j, journal.Tip{}, []journal.Batch{batch})
}

func TestAStrayMessageEndsATermAndLosesNothing(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	w := claim(t, j)
	batches := appendSizes(t, w, 10)
	_, err := j.js.Publish(patient(t), j.subject(part), []byte("hello"))
	check(t, err)
	// Its first part is refused and the others are stored, so their answers must not confirm the first.
	if err := w.Append(batchAfter(w.tip, 3*smallPart)); !problem.Has(err, problem.Unavailable) || !strings.Contains(err.Error(), "something else published") {
		t.Fatalf("the append got %v", err)
	}
	_, err = j.js.Publish(patient(t), j.subject(part), []byte("again"))
	check(t, err)
	if end := endOf(t, j); end.Tip != batches[0].Tip {
		t.Fatalf("the stream is taken to end at %+v, want %+v", end.Tip, batches[0].Tip)
	}
	batches = append(batches, appendSizes(t, claim(t, j), 2*smallPart)...)
	expectBatches(t, j, journal.Tip{}, batches)
	expectBatches(t, j, batches[0].Tip, batches[1:])
}

func TestAFullStreamEndsTheTermWithTheReason(t *testing.T) {
	t.Parallel()
	j := openWith(t, optionsFor(standalone(t), time.Second))
	w := claim(t, j)
	config := j.streamConfig()
	config.MaxBytes = 1 + window*512
	_, err := j.js.UpdateStream(patient(t), config)
	check(t, err)
	if err := w.Append(batchAfter(w.tip, window*smallPart)); err == nil || !strings.Contains(err.Error(), "maximum bytes exceeded") {
		t.Fatalf("the append got %v", err)
	}
}

func TestOldBeatsAreSweptAndNoReaderMinds(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	w := claim(t, j)
	var batches []journal.Batch
	for range 20 {
		batches = append(batches, appendSizes(t, w, 10)...)
		check(t, w.settle(errors.Join(w.push(w.slot(beat)), w.push(w.slot(beat)))))
	}
	check(t, w.SweepBeats(patient(t))) // with nothing marked
	w.stale.Store(w.confirmed)
	check(t, w.SweepBeats(patient(t)))
	info, err := j.stream.Info(patient(t), jetstream.WithSubjectFilter(j.anySubject()))
	check(t, err)
	if left := info.State.Subjects; left[j.subject(beat)] != 1 || left[j.subject(part)] != 20 {
		t.Fatalf("the stream has %v", left)
	}
	for i, batch := range batches {
		expectBatches(t, j, batch.Before, batches[i:])
	}
}
