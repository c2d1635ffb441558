package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/message"
)

// quotes are one publisher's records, as a sequencer leaves them.
func quotes(count int, vary func(i int, d *Draft)) (records []byte) {
	for i := range count {
		d := Draft{Type: 7, Payload: make([]byte, 128), Header: message.Header{
			Topic: message.Topic{Source: "ebs", Group: "fx", ID: fmt.Sprint(i % 1500)}, ApplicationSequenceNumber: uint64(i), PublicationNanoTime: 1e18 + int64(i)*337,
		}}
		vary(i, &d)
		start := len(records)
		records = AppendRecord(records, &d)
		Record(records[start:]).Stamp(uint64(i+1), 1e18+int64(i/300)*5e4, 2)
	}
	return records
}

func packAll(records []byte) (packed []byte, read int) {
	packed = make([]byte, PackedRoom(len(records)))
	written, read := Pack(packed, records, len(records))
	return packed[:written], read
}

func TestAPackedHeaderAndRepeatedSectionsTakeAFewBytes(t *testing.T) {
	const count, topicAndPayload = 1000, 8 + 128
	records := quotes(count, func(i int, d *Draft) {
		d.Header.CauseSequenceNumber, d.Engine = uint64(i), bytes.Repeat([]byte("path"), 15)[:54]
	})
	if packed, read := packAll(records); read != len(records) || len(packed)/count > topicAndPayload+6 {
		t.Errorf("%d bytes of %d were read, and a record takes %d", read, len(records), len(packed)/count)
	}
}

func FuzzPackingLosesNothingAndUnpackingTakesAnything(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 1))
	some := func() uint64 { return random.Uint64() >> random.IntN(70) }
	for range 50 {
		records := quotes(1+random.IntN(20), func(_ int, d *Draft) {
			h := &d.Header
			h.CauseSequenceNumber, h.ApplicationSequenceNumber, h.PublicationNanoTime, d.Type = some(), some(), -int64(some()), TypeID(some())
			if d.Payload = d.Payload[:random.IntN(2)*random.IntN(128)]; random.IntN(4) > 0 {
				d.Engine = make([]byte, 1+random.IntN(200))
				d.Engine[random.IntN(len(d.Engine))] = 1
			}
		})
		packed, read := packAll(records)
		if read != len(records) {
			f.Fatalf("%d bytes of %d were read", read, len(records))
		}
		f.Add(records, uint16(0))
		f.Add(packed, uint16(read))
		f.Add(packed[:random.IntN(len(packed))], uint16(read))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		Unpack(make([]byte, size), data)
		packed, read := packAll(data)
		back := make([]byte, read)
		if rest, sound := Unpack(back, packed); !sound || len(rest) > 0 || !bytes.Equal(back, data[:read]) {
			t.Fatalf("%x came back as %x", data[:read], back)
		}
	})
}

func BenchmarkPacking(b *testing.B) {
	const count = 80
	records := quotes(count, func(int, *Draft) {})
	packed, _ := packAll(records)
	for name, work := range map[string]func(){
		"pack":   func() { Pack(packed[:cap(packed)], records, len(records)) },
		"unpack": func() { Unpack(records, packed) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/record")
		})
	}
}
