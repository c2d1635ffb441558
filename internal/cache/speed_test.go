package cache

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// updates returns one record for each of so many topics, in a random order.
func updates(topics int) (records []byte) {
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(topics) {
		start := len(records)
		records = wire.AppendRecord(records, &wire.Draft{Type: 7, Payload: make([]byte, 128), Header: message.Header{
			Topic: message.Topic{Source: "ebs", Group: "fx", ID: fmt.Sprint(n)},
		}})
		wire.Record(records[start:]).Stamp(uint64(n+1), 1, 1)
	}
	return records
}

func BenchmarkReplacingValues(b *testing.B) {
	for _, topics := range []int{1000, 10_000, 1_000_000} {
		b.Run(fmt.Sprint(topics), func(b *testing.B) {
			c, records := New(), updates(topics)
			c.Apply(records, 1)
			for b.Loop() {
				c.Apply(records, 1)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*topics), "ns/value")
		})
	}
}
