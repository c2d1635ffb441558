package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// These tests are the contract that both journals keep.

func readerFrom(t *testing.T, k kept, sequence uint64) *journal.Reader {
	t.Helper()
	j, _ := k.readable()
	reader, err := j.ReadFrom(sequence)
	check(t, err)
	t.Cleanup(reader.Close)
	return reader
}

// history is the batches that were appended, apart from the journal's own record of them.
type history []journal.Batch

// add appends random bytes, which a journal does not read, and checks their place in the chain.
func (h *history) add(t *testing.T, k kept, count uint64, recordBytes, noteBytes int) {
	t.Helper()
	body, before := make([]byte, recordBytes+noteBytes), k.Tip()
	_, _ = rand.NewChaCha8([32]byte{byte(len(*h))}).Read(body) // it never fails
	records, notes := body[:recordBytes], body[recordBytes:]
	d := journal.Draft{Notes: slices.Clone(notes)}
	d.Add(records, count)
	batch, err := k.Append(&d)
	check(t, err)
	if batch.Before != before || batch.Batch != before.Batch+1 || batch.Sequence != before.Sequence+count || batch.Checksum == before.Checksum || k.Tip() != batch.Tip {
		t.Fatalf("%d records after %+v gave %+v after %+v, and the tip %+v", count, before, batch.Tip, batch.Before, k.Tip())
	}
	*h = append(*h, journal.Batch{Tip: batch.Tip, Before: before, Records: records, Notes: notes})
}

// want reads to the end, and expects these batches. A journal may put empty ones of its own between them.
func (h history) want(t *testing.T, reader *journal.Reader) {
	t.Helper()
	for last := (journal.Tip{}); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) && len(h) == 0 {
			return
		} else if err != nil || last != (journal.Tip{}) && batch.Before != last {
			t.Fatalf("after %+v, with %d batches to come: got one after %+v, %v", last, len(h), batch.Before, err)
		}
		if last = batch.Tip; len(batch.Body()) == 0 && (len(h) == 0 || batch.Batch < h[0].Batch) {
			continue
		}
		if len(h) == 0 || batch.Tip != h[0].Tip || batch.Before != h[0].Before || !bytes.Equal(batch.Records, h[0].Records) || !bytes.Equal(batch.Notes, h[0].Notes) {
			t.Fatalf("batch %+v, with %d and %d bytes, is not the next that was appended", batch.Tip, len(batch.Records), len(batch.Notes))
		}
		h = h[1:]
	}
}

func TestReadingFromAnyNumberAcrossSegmentsAndRestarts(t *testing.T) {
	onEachKind(t, 1<<20, func(t *testing.T, k kept) {
		random := rand.New(rand.NewPCG(1, 1))
		var total uint64
		for range 3 {
			for range 100 {
				count := random.IntN(1 << random.IntN(12))
				add(t, k, count)
				total += uint64(count)
			}
			for i := range 30 {
				if i == 15 {
					k.restart()
				}
				j, _ := k.readable()
				from := 1 + random.Uint64N(total+1)
				if last, err := readFrom(j, from); err != nil || last != total {
					t.Fatalf("from %d: read to %d of %d, %v", from, last, total, err)
				}
			}
		}
		if _, folder := k.readable(); len(filesEnding(folder, ".journal")) < 3 {
			t.Errorf("only these segments were tried: %v", filesEnding(folder, ".journal"))
		}
	})
}

func TestNumbersChecksumsAndTheBusGoOnAcrossRestarts(t *testing.T) {
	onEachKind(t, 200, func(t *testing.T, k kept) {
		first, _ := k.readable()
		if k.restart(); k.Tip() != (journal.Tip{}) {
			t.Fatalf("an empty journal is at %+v", k.Tip())
		}
		var h history
		for count := range uint64(4) {
			h.add(t, k, count+1, 100, 0)
			h.add(t, k, 1, 100, 10)
			k.restart()
			h.want(t, readerFrom(t, k, 1))
		}
		if last, _ := k.readable(); last.Bus() != first.Bus() || k.Tip().Sequence != 14 {
			t.Errorf("bus %d became bus %d, at message %d", first.Bus(), last.Bus(), k.Tip().Sequence)
		}
	})
}

func TestNotesAloneTakeNoNumberAndAreReadWithTheNextMessage(t *testing.T) {
	onEachKind(t, 1<<20, func(t *testing.T, k kept) {
		var h history
		h.add(t, k, 0, 0, 5)
		h.add(t, k, 2, 100, 5)
		h.add(t, k, 0, 0, 1)
		h.add(t, k, 0, 0, 0)
		h.add(t, k, 0, 0, 3*smallPayload)
		h.add(t, k, 1, 100, 0)
		h.add(t, k, 0, 0, 7)
		for range 2 {
			for from, want := range map[uint64]history{1: h, 2: h[1:], 3: h[2:], 4: h[6:]} {
				want.want(t, readerFrom(t, k, from))
			}
			k.restart()
		}
	})
}

func TestABatchOfAnySizeComesBackWhole(t *testing.T) {
	onEachKind(t, 1<<20, func(t *testing.T, k kept) {
		var h history
		// These lie about the sizes at which NATS's messages end, with the notes on either side of that.
		for _, edge := range []int{2, smallPayload - 512, smallPayload, 2 * (smallPayload - 512), 256 << 10} {
			for size := edge - 1; size <= edge+1; size++ {
				h.add(t, k, 1, size, 0)
				h.add(t, k, 1, size, 2)
			}
		}
		h.add(t, k, 1000, 9<<20, 300<<10) // more than a writer may have unconfirmed
		h.add(t, k, 1, 1, 0)
		h.want(t, readerFrom(t, k, 1))
		k.restart()
		h.want(t, readerFrom(t, k, 1))
	})
}

func TestAReaderAtTheEndLaterGetsMore(t *testing.T) {
	onEachKind(t, 300, func(t *testing.T, k kept) {
		reader := readerFrom(t, k, 1)
		for batches := range 5 {
			var h history
			for range batches {
				h.add(t, k, 2, 100, 5)
			}
			h.want(t, reader)
			history{}.want(t, readerFrom(t, k, k.Tip().Sequence+1))
		}
	})
}

func TestAReaderFollowsTheWriterAcrossSegments(t *testing.T) {
	onEachKind(t, 8<<10, func(t *testing.T, k kept) {
		reader, done := readerFrom(t, k, 1), make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 500 && err == nil; i++ {
				err = tryAdd(k, 4)
			}
			done <- err
		}()
		for want := uint64(1); want <= 500 || done != nil; {
			batch, err := reader.Next()
			if err == nil && batch.Batch == want {
				want++
				continue
			} else if !errors.Is(err, io.EOF) {
				t.Fatalf("batch %d in place of %d: %v", batch.Batch, want, err)
			}
			select {
			case err := <-done:
				check(t, err)
				done = nil
			case <-time.After(100 * time.Microsecond):
			}
		}
	})
}

func TestTrimStopsOnlyTheReadersThatItOvertakes(t *testing.T) {
	onEachKind(t, 100, func(t *testing.T, k kept) {
		add(t, k, 2, 2, 2, 2)
		readerAfter := func(batches int) *journal.Reader {
			reader := readerFrom(t, k, 1)
			for range batches {
				_, err := reader.Next()
				check(t, err)
			}
			return reader
		}
		behind, level := readerAfter(1), readerAfter(3)
		j, folder := k.readable()
		if k.trim(j.Boundaries()[3].Tip); len(filesEnding(folder, ".journal")) != 1 {
			t.Fatalf("it leaves %v", filesEnding(folder, ""))
		}
		for range 2 {
			if _, err := behind.Next(); !problem.Has(err, problem.PositionLost) || !strings.Contains(err.Error(), "messages 3 to 6") {
				t.Errorf("the overtaken reader got %v", err)
			}
		}
		if batch, err := level.Next(); err != nil || batch.Before.Sequence != 6 {
			t.Errorf("the reader at the base got %+v, %v", batch.Tip, err)
		}
	})
}

func TestTrimFreesSpaceAndARestartGoesOnFromTheBase(t *testing.T) {
	const rounds, batches, batchBytes = 6, 4, 50 << 10
	onEachKind(t, 100, func(t *testing.T, k kept) {
		for round := range rounds {
			var h history
			for range batches {
				h.add(t, k, 3, batchBytes, 5)
			}
			left := round % 3 // with none, the journal is trimmed to its very end
			base := h[batches-left-1].Tip
			k.trim(base)
			k.restart()
			h[batches-left:].want(t, readerFrom(t, k, base.Sequence+1))
			j, _ := k.readable()
			if _, err := j.ReadFrom(1); !problem.Has(err, problem.PositionLost) || !strings.Contains(err.Error(), fmt.Sprintf("messages 1 to %d ", base.Sequence)) {
				t.Fatalf("in round %d, a reader of what was trimmed got %v", round, err)
			}
		}
		// JetStream keeps what follows the base before the last.
		if size := k.bytes(); size > 2*batches*batchBytes {
			t.Errorf("%d bytes are kept of %d", size, rounds*batches*batchBytes)
		}
	})
}
