package natsjournal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func quotes(count int, payload func(i int) []byte) journal.Batch {
	var d journal.Draft
	for i := range count {
		r := wire.Record(wire.AppendRecord(nil, &wire.Draft{Type: 7, Payload: payload(i), Header: message.Header{
			Topic: message.Topic{Source: "ebs", Group: "fx", ID: fmt.Sprint(i % 1500)}, ApplicationSequenceNumber: uint64(i), PublicationNanoTime: 1e18 + int64(i)*337,
		}}))
		r.Stamp(uint64(i+1), 1e18+int64(i/300)*5e4, 2)
		d.Add(r, 1)
	}
	d.Notes = []byte("notes")
	return d.After(journal.Tip{})
}

func noise(size int) func(int) []byte {
	random := rand.NewChaCha8([32]byte{})
	return func(int) []byte {
		payload := make([]byte, size)
		_, _ = random.Read(payload)
		return payload
	}
}

func TestAPackedHeaderTakesAFewBytes(t *testing.T) {
	const count, payload = 5000, 128
	batch := quotes(count, noise(payload))
	packed, _ := new(packer).pack(&batch)
	if each := len(packed)/count - payload; each > 16 {
		t.Errorf("a header and its topic take %d bytes", each)
	}
}

func FuzzPackingLosesNothingAndUnpackingTakesAnything(f *testing.F) {
	sample := quotes(40, func(i int) []byte { return fmt.Appendf(nil, `{"bid":%d}`, i*i) })
	packed, _ := new(packer).pack(&sample)
	f.Add(sample.Body(), len(sample.Records))
	f.Add(sample.Body(), len(sample.Records)-9)
	f.Add(packed, len(sample.Records))
	f.Add(make([]byte, 2*worthPacking), 0)
	f.Fuzz(func(t *testing.T, body []byte, recordsSize int) {
		var p packer
		if recordsSize < 0 {
			return
		}
		p.unpack(body, recordsSize, new(journal.Draft))
		var d, back journal.Draft
		if !addPlain(body, recordsSize, &d) {
			return
		}
		batch := d.After(journal.Tip{})
		packed, is := p.pack(&batch)
		if is && (!new(packer).unpack(packed, recordsSize, &back) || !bytes.Equal(back.Records(), batch.Records) || !bytes.Equal(back.Notes, batch.Notes)) {
			t.Fatalf("%d bytes of records and %d of notes came back as %d and %d", recordsSize, len(batch.Notes), len(back.Records()), len(back.Notes))
		}
	})
}

func TestABodyOfManyPagesComesBack(t *testing.T) {
	for _, batch := range []journal.Batch{quotes(3000, noise(16)), quotes(5, func(i int) []byte { return make([]byte, i%2*2*pageBytes) })} {
		var back journal.Draft
		packed, is := new(packer).pack(&batch)
		if !is || !new(packer).unpack(packed, len(batch.Records), &back) || !bytes.Equal(back.Records(), batch.Records) || !bytes.Equal(back.Notes, batch.Notes) {
			t.Errorf("%d bytes of records came back as %d", len(batch.Records), len(back.Records()))
		}
	}
}

func BenchmarkPacking(b *testing.B) {
	batch := quotes(8000, noise(128))
	var packing, unpacking packer
	var d journal.Draft
	b.SetBytes(batch.Size())
	for b.Loop() {
		packed, _ := packing.pack(&batch)
		if d.Reset(); !unpacking.unpack(packed, len(batch.Records), &d) {
			b.Fatal("it does not unpack")
		}
	}
}

func TestABodyThatWouldTakeLongToPackIsLeftAlone(t *testing.T) {
	batch := quotes(1, func(int) []byte { return make([]byte, mostScratch) })
	if _, packed := new(packer).pack(&batch); packed {
		t.Fatal("it was packed")
	}
}
