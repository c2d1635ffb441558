package natsjournal

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natstest"
)

const (
	patience = 90 * time.Second
	testBus  = 4821
	// With this lease no writer doubts or gives up while a test arranges things.
	endless = 10 * time.Minute
	// smallPart is what a slot carries on a server of smallPayloads.
	smallPart = 1024
)

func smallPayloads(o *server.Options) { o.MaxPayload = smallPart + headroom }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func optionsFor(url string, lease time.Duration) Options {
	return Options{URL: url, Name: "ordo", Replicas: 1, Lease: lease}
}

func openWith(t *testing.T, options Options) (j *Journal) {
	t.Helper()
	eventually(t, "the journal opens", func() bool {
		var err error
		j, err = Open(t.Context(), options, true)
		return err == nil
	})
	t.Cleanup(j.Close)
	return j
}

func open(t *testing.T, url string) *Journal { return openWith(t, optionsFor(url, endless)) }

func standalone(t *testing.T) string {
	return natstest.Start(t, natstest.Options{Configure: smallPayloads}).URL()
}

func endOf(t *testing.T, j *Journal) End {
	t.Helper()
	end, err := j.End(patient(t))
	check(t, err)
	r, ctx := j.Read(testBus, end.Tip), patient(t)
	defer r.Close()
	for r.end.number < end.number {
		_, err := r.Next(ctx)
		check(t, errors.Join(err, ctx.Err()))
	}
	r.end.Bus = testBus
	return r.end
}

// claim begins a term in which the writer sends only what the test asks for.
func claim(t *testing.T, j *Journal) *Writer {
	t.Helper()
	j.unbeating = true
	w, err := j.Claim(patient(t), endOf(t, j), Term{})
	check(t, err)
	t.Cleanup(w.Close)
	return w
}

func batchAfter(tip journal.Tip, size int) journal.Batch {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(tip.Batch), byte(size)}).Read(body) // so that packing leaves its size alone
	var d journal.Draft
	d.Add(body[:size*3/4], 3)
	d.Notes = body[size*3/4:]
	return d.After(tip)
}

func appendSizes(t *testing.T, w *Writer, sizes ...int) (batches []journal.Batch) {
	t.Helper()
	for _, size := range sizes {
		batches = append(batches, batchAfter(w.tip, size))
		check(t, w.Append(batches[len(batches)-1]))
	}
	return batches
}

// readAll returns the batches after a tip, through the stream's present end.
func readAll(t *testing.T, j *Journal, after journal.Tip) (batches []journal.Batch, _ error) {
	t.Helper()
	info, err := j.info(patient(t))
	check(t, err)
	r, ctx := j.Read(testBus, after), patient(t)
	defer r.Close()
	for r.end.number < info.State.LastSeq {
		check(t, ctx.Err())
		draft, err := r.Next(ctx)
		if err != nil {
			return batches, err
		}
		if draft != nil {
			batch := draft.After(after)
			batch.Records, batch.Notes, after = bytes.Clone(batch.Records), bytes.Clone(batch.Notes), batch.Tip
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

func expectBatches(t *testing.T, j *Journal, after journal.Tip, want []journal.Batch) {
	t.Helper()
	got, err := readAll(t, j, after)
	check(t, err)
	if len(got) != len(want) {
		t.Fatalf("read %d batches after %+v, want %d", len(got), after, len(want))
	}
	for i, batch := range got {
		if batch.Tip != want[i].Tip || !bytes.Equal(batch.Records, want[i].Records) || !bytes.Equal(batch.Notes, want[i].Notes) {
			t.Fatalf("batch %d is %+v, want %+v", i, batch.Tip, want[i].Tip)
		}
	}
}

func inBackground(do func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return done
}
