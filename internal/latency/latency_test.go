package latency_test

import (
	"testing"

	"github.com/ordo-bus/ordo/internal/latency"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func TestSamplesAreSpacedBoundedAndTakenOnce(t *testing.T) {
	const step = int64(latency.Every)
	record := wire.AppendRecord(nil, &wire.Draft{
		Type: wire.NewTypeID(wire.SchemaJSON, 1), Header: message.Header{Topic: message.MustParseTopic("T/s/g/i"), PublicationNanoTime: 7},
	})
	wire.Record(record).Stamp(1, 8, 2)
	var s latency.Sampler
	s.Offer(wire.Eviction(1), step)
	s.Offer(record, step+1)
	s.Offer(record, 2*step)
	if got := s.Take(); len(got) != 1 || got[0] != (latency.Sample{Published: 7, Sequenced: 8, Relayed: step + 1}) {
		t.Fatalf("took %v", got)
	}
	for i := range int64(latency.Kept + 5) {
		s.Offer(record, (3+i)*step)
	}
	if got := s.Take(); len(got) != latency.Kept || got[0].Relayed != 8*step || s.Take() != nil {
		t.Fatalf("took %d samples, from %v", len(got), got[0])
	}
}
