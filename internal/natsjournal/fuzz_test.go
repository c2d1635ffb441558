package natsjournal

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/journal"
)

var slotSeparator = []byte("\xfe|\xfe")

// sampleStream has a fence, a batch in two parts, a beat, a stray, a batch cut short, and a packed one.
func sampleStream() []byte {
	var slots [][]byte
	var tip journal.Tip
	add := func(s slot) {
		s.bus, s.term, s.before = testBus, window, tip
		slots = append(slots, s.append(nil))
	}
	addParts := func(b journal.Batch, body []byte, packed uint8, ends ...int) {
		from := 0
		for _, end := range ends {
			add(slot{
				kind: part, packed: packed, checksum: b.Checksum, count: uint32(b.Sequence - tip.Sequence),
				recordsSize: uint32(len(b.Records)), bodySize: uint32(len(body)), offset: uint32(from), data: body[from:end],
			})
			from = end
		}
	}
	add(slot{kind: fence})
	first := batchAfter(tip, 40)
	addParts(first, first.Body(), 0, 16, 40)
	tip = first.Tip
	add(slot{kind: beat})
	slots = append(slots, []byte("stray"))
	addParts(batchAfter(tip, 40), first.Body(), 0, 16)
	var d journal.Draft
	d.Add(quotes(20, noise(2)).Records, 20)
	last := d.After(tip)
	packed, _ := new(packer).pack(&last)
	addParts(last, packed, 1, len(packed))
	return bytes.Join(slots, slotSeparator)
}

// readSlots gives a reader each slot with its header's checksum mended, and returns the batches that it lets through.
func readSlots(t *testing.T, stream []byte) (batches int) {
	r := (&Journal{options: Options{Logger: slog.New(slog.DiscardHandler)}}).Read(testBus, journal.Tip{})
	for raw := range bytes.SplitSeq(stream, slotSeparator) {
		if raw = slices.Clone(raw); len(raw) >= slotHeaderSize {
			le.PutUint32(raw[8:], headerChecksum(raw))
		}
		s, err := readSlot(raw)
		if err == nil && !bytes.Equal(s.append(nil), raw) {
			t.Fatalf("%x is read as %+v", raw, s)
		}
		before := r.tip
		whole, err := r.take(raw)
		switch {
		case len(r.body) > len(stream):
			t.Fatalf("%d bytes of slots made a body of %d", len(stream), len(r.body))
		case !whole && r.tip != before:
			t.Fatalf("the tip went from %+v to %+v with no batch", before, r.tip)
		case err != nil:
			return batches
		case whole:
			var d journal.Draft
			d.Add(r.draft.Records(), r.tip.Sequence-before.Sequence)
			if d.Notes = r.draft.Notes; s.before != before || d.After(before).Tip != r.tip || r.tip.Checksum != s.checksum {
				t.Fatalf("the batch of %+v does not lead from %+v to %+v", s, before, r.tip)
			}
			batches++
		}
	}
	return batches
}

func TestAReaderTakesTheWholeBatchesOfAStream(t *testing.T) {
	if batches := readSlots(t, sampleStream()); batches != 2 {
		t.Errorf("it took %d", batches)
	}
}

func FuzzAReaderTakesOnlyBatchesThatChain(f *testing.F) {
	f.Add(sampleStream())
	f.Fuzz(func(t *testing.T, stream []byte) { readSlots(t, stream) })
}

func FuzzAURLIsReadAsItIsWrittenAndShownWithoutItsSecret(f *testing.F) {
	f.Add("nats://a:4222,b, tls://user:pass@[::1]:4222/,c", "pass")
	f.Add("nats://to%2Cken@a", "p,a@s/s")
	f.Fuzz(func(t *testing.T, text, password string) {
		const mark = "hush"
		// A password that holds a whole address cannot be told from a list.
		if !strings.Contains(text+password, mark) && !strings.Contains(password, "://") {
			if shown := Redact(fmt.Sprintf("nats://user:%s%s@%s", mark, password, text)); strings.Contains(shown, mark) {
				t.Fatalf("the password is in %s", shown)
			}
		}
		servers, err := ParseURL(text)
		if err != nil {
			return
		}
		// The library splits what connect gives it at commas again.
		again, err := ParseURL(joined(servers))
		if err != nil || joined(again) != joined(servers) {
			t.Fatalf("%s came back as %v, %v", joined(servers), again, err)
		}
	})
}
