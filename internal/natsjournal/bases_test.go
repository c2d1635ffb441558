package natsjournal

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
)

func snapshotOf(batch journal.Batch) []byte {
	contents := make([]byte, 3*window*smallPart+5)
	_, _ = rand.NewChaCha8([32]byte{byte(batch.Batch)}).Read(contents)
	return contents
}

func listed(t *testing.T, j *Journal) (*Bases, []Base) {
	t.Helper()
	bases, err := j.Bases(patient(t), false)
	check(t, err)
	t.Cleanup(bases.Close)
	all, err := bases.List(patient(t), testBus)
	check(t, err)
	return bases, all
}

func TestTwoBasesAreKeptAndTheStreamGoesOnFromTheOlder(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	w := claim(t, j)
	batches := appendSizes(t, w, 10, 2*smallPart, 10, 3*smallPart, 10, 10, 10, 10, 10, 10, 10, 10)
	store := func(i int) {
		check(t, w.StoreBase(patient(t), batches[i].Tip, bytes.NewReader(snapshotOf(batches[i]))))
	}
	store(1)
	expectBatches(t, j, journal.Tip{}, batches) // the empty state stands in for the older one

	_, err := j.js.Publish(patient(t), "$O.ordo-bases.C.abandoned", []byte("what a killed writer left"))
	check(t, err)
	store(3)
	store(10)
	store(10)
	store(5) // as a deposed writer might
	bases, all := listed(t, j)
	if len(all) != 2 || all[0].Batch != batches[10].Batch || all[1].Batch != batches[3].Batch {
		t.Fatalf("the store has %+v", all)
	}
	for i, at := range []int{10, 3} {
		var got bytes.Buffer
		if check(t, bases.Fetch(patient(t), all[i], &got)); !bytes.Equal(got.Bytes(), snapshotOf(batches[at])) {
			t.Errorf("the base at batch %d reads back differently", all[i].Batch)
		}
		expectBatches(t, j, batches[at].Tip, batches[at+1:])
	}
	if _, err := readAll(t, j, batches[2].Tip); !errors.Is(err, ErrGap) {
		t.Errorf("before the older base: %v", err)
	}
	info, err := bases.stream.Info(patient(t), jetstream.WithSubjectFilter("$O.ordo-bases.C.*"))
	if check(t, err); len(info.State.Subjects) != 2 {
		t.Errorf("the store has the chunks of %v", info.State.Subjects)
	}
}

func TestNothingIsPurgedForABaseThatDoesNotReadBack(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	w := claim(t, j)
	batches := appendSizes(t, w, 10, 10, 10)
	check(t, w.StoreBase(patient(t), batches[0].Tip, bytes.NewReader(snapshotOf(batches[0]))))
	// As if a writer was killed before it read this one back.
	bases, _ := listed(t, j)
	unchecked, err := bases.put(patient(t), Base{Batch: 2, name: "4821-2-1"}, bytes.NewReader(snapshotOf(batches[1])))
	check(t, err)
	check(t, bases.stream.Purge(patient(t), jetstream.WithPurgeSubject("$O.ordo-bases.C."+unchecked.nuid), jetstream.WithPurgeKeep(3)))

	if err := w.StoreBase(patient(t), batches[1].Tip, bytes.NewReader(snapshotOf(batches[1]))); !problem.Has(err, problem.Corrupt) {
		t.Fatalf("storing over a damaged base: %v", err)
	}
	expectBatches(t, j, journal.Tip{}, batches)
	check(t, w.StoreBase(patient(t), batches[1].Tip, bytes.NewReader(snapshotOf(batches[1]))))
	if _, all := listed(t, j); len(all) != 2 || all[0].name == unchecked.name {
		t.Fatalf("the store has %+v", all)
	}
}

func TestAnObjectStoreThatExpiresIsRefused(t *testing.T) {
	t.Parallel()
	j := open(t, standalone(t))
	_, err := j.js.CreateObjectStore(patient(t), jetstream.ObjectStoreConfig{Bucket: "ordo-bases", TTL: endless})
	check(t, err)
	if _, err := j.Bases(patient(t), true); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), "no TTL") {
		t.Fatalf("got %v", err)
	}
}

func TestASilentServerHoldsUpNobodyWhoHasGivenUp(t *testing.T) {
	t.Parallel()
	link := natstest.NewLink(t, standalone(t))
	j := open(t, link.URL())
	link.BlackHole()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := j.Bases(ctx, false); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
