package natsjournal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
)

func TestAReaderNeverSkipsWhatWasPurged(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	batches := appendSizes(t, claim(t, j), 10, 3*smallPart, 3*smallPart, 10)
	check(t, j.purgeBefore(patient(t), testBus, batches[2].Batch))
	expectBatches(t, j, batches[2].Tip, batches[3:])
	for _, batch := range batches[:3] {
		if got, err := readAll(t, j, batch.Before); !errors.Is(err, ErrGap) || len(got) > 0 {
			t.Errorf("after batch %d: read %d batches, and then %v", batch.Before.Batch, len(got), err)
		}
	}
}

func TestAReaderStopsAtASlotThatBreaksTheChain(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	for name, c := range map[string]struct {
		spoil func(s *slot) []byte
		says  string
	}{
		"body":    {func(s *slot) []byte { s.data[0]++; return s.append(nil) }, "does not match its checksum"},
		"header":  {func(s *slot) []byte { raw := s.append(nil); raw[50]++; return raw }, "header does not match"},
		"version": {func(s *slot) []byte { raw := s.append(nil); raw[4]++; return raw }, "run the Ordo that wrote it"},
		"size":    {func(s *slot) []byte { s.bodySize--; return s.append(nil) }, "larger than its batch"},
		"packing": {func(s *slot) []byte { s.packed = 1; return s.append(nil) }, "does not match its checksum"},
		"bus":     {func(s *slot) []byte { s.bus++; return s.append(nil) }, "holds bus 4822"},
		"term":    {func(s *slot) []byte { s.term--; return s.append(nil) }, "got past the fences"},
		"ahead":   {func(s *slot) []byte { s.before.Batch++; return s.append(nil) }, "lacks what lies between messages 3 and 4"},
		"behind":  {func(s *slot) []byte { s.before = journal.Tip{}; return s.append(nil) }, "differ"},
		"other":   {func(s *slot) []byte { s.before.Checksum++; return s.append(nil) }, "differ"},
	} {
		options := optionsFor(url, endless)
		options.Name = name
		j := openWith(t, options)
		w := claim(t, j)
		appendSizes(t, w, 10)
		s, next := w.slot(part), batchAfter(w.tip, 8)
		s.checksum, s.count, s.recordsSize, s.bodySize, s.data = next.Checksum, 3, 6, 8, next.Body()
		_, err := j.js.Publish(patient(t), j.subject(part), c.spoil(s))
		check(t, err)
		if got, err := readAll(t, j, journal.Tip{}); len(got) != 1 || err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), "message 34") {
			t.Errorf("%s: read %d batches, and then %v", name, len(got), err)
		}
	}
}

func TestACopyThatIsAheadOfTheStreamNeitherServesNorClaims(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	w := claim(t, j)
	ahead := batchAfter(appendSizes(t, w, 10)[0].Tip, 20)
	check(t, w.Resign())
	r, ctx := j.Read(testBus, ahead.Tip), patient(t)
	defer r.Close()
	for err := r.Current(); !strings.Contains(err.Error(), "ends at message 3 and this node's copy at 6"); err = r.Current() {
		if _, err := r.Next(ctx); err != nil || ctx.Err() != nil || vacant(r) || r.Current() == nil {
			t.Fatalf("the reader says %v, and %v", err, r.Current())
		}
	}
	appendSizes(t, claim(t, j), 30)
	if _, err := readAll(t, j, ahead.Tip); !problem.Has(err, problem.Corrupt) {
		t.Fatalf("once the stream has gone another way: %v", err)
	}
}

func TestAReaderOutlivesItsConsumerAndTheServer(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t, natstest.Options{Configure: smallPayloads})
	j := openWith(t, optionsFor(nats.URL(), 2*time.Second))
	r, ctx := j.Read(testBus, journal.Tip{}), patient(t)
	defer r.Close()
	for _, fault := range []func(){
		func() {},
		func() {
			if err := j.stream.DeleteConsumer(ctx, r.feed.name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
				check(t, err)
			}
		},
		func() { nats.Restart(0) },
	} {
		fault()
		want := appendSizes(t, claim(t, open(t, nats.URL())), 3*smallPart)[0]
		for r.tip != want.Tip {
			_, err := r.Next(ctx)
			check(t, errors.Join(err, ctx.Err()))
		}
	}
}

func TestAReaderIsCurrentOnlyWhileTheStreamGrowsAndItHearsOfIt(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	link, j := natstest.NewLink(t, url), open(t, url)
	w, err := j.Claim(patient(t), endOf(t, j), Term{})
	check(t, err)
	defer w.Close()
	r, ctx := openWith(t, optionsFor(link.URL(), 500*time.Millisecond)).Read(testBus, journal.Tip{}), patient(t)
	defer r.Close()
	for _, step := range []struct {
		do      func()
		current bool
	}{{func() {}, true}, {link.BlackHole, false}, {link.Heal, true}, {w.Close, false}} {
		for step.do(); (r.Current() == nil) != step.current; {
			_, err := r.Next(ctx)
			check(t, errors.Join(err, ctx.Err()))
		}
	}
}

// A leader that is cut off answers as a stream does that nobody writes.
func TestAnswersInWhichTheStreamStoodStillMakeNoReaderCurrent(t *testing.T) {
	t.Parallel()
	url := standalone(t)
	w := claim(t, open(t, url))
	appendSizes(t, w, 10)
	j := open(t, url)
	r := follow(t, j, atEnd)
	j.stop()
	j.watching.Wait()
	want := appendSizes(t, w, 10, 10, 10)[0].Tip
	for ctx := patient(t); r.tip != want; {
		_, err := r.Next(ctx)
		check(t, errors.Join(err, ctx.Err()))
	}
	if r.Current() == nil {
		t.Fatal("the reader is current with two batches to go")
	}
}
