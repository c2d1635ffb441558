package bus_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

const batchMessages = 10_000

func openOnDisk(b *testing.B, folder disk.Folder, limit int64) *bus.Bus {
	opened, err := bus.Open(folder, bus.Options{Journal: journal.Options{Lazy: true}, CacheTTL: time.Hour, CacheMaxBytes: 1 << 30, JournalMaxBytes: limit})
	if err != nil {
		b.Fatal(err)
	}
	return opened
}

// batchesOver returns one message of 128 bytes for each of this many topics.
func batchesOver(topics int) (batches [][]byte) {
	for first := 0; first < topics; first += batchMessages {
		var records []byte
		for topic := first; topic < first+batchMessages; topic++ {
			records = wire.AppendRecord(records, wiretest.Draft(fmt.Sprint(topic), strings.Repeat("7", 128)))
		}
		batches = append(batches, records)
	}
	return batches
}

func BenchmarkStartWithAMillionTopics(b *testing.B) {
	folder := ownFolder(b)
	first := openOnDisk(b, folder, 0)
	for _, records := range batchesOver(1_000_000) {
		if _, err := first.Sequencer.Commit(records); err != nil {
			b.Fatal(err)
		}
	}
	first.Close()
	for b.Loop() {
		openOnDisk(b, folder, 0).Close()
	}
}

// Give it a few gigabytes: -benchtime 2000x.
func BenchmarkPublishingUnderRetention(b *testing.B) {
	for _, c := range []struct{ topics, limitMiB int }{{10_000, 0}, {10_000, 16}, {10_000, 512}, {500_000, 0}, {500_000, 512}} {
		b.Run(fmt.Sprintf("topics=%d/MiB=%d", c.topics, c.limitMiB), func(b *testing.B) {
			running, batches := openOnDisk(b, ownFolder(b), int64(c.limitMiB)<<20), batchesOver(c.topics)
			defer running.Close()
			running.Retain()
			b.SetBytes(int64(len(batches[0])))
			var peak int64
			for i := 0; b.Loop(); i++ {
				if _, err := running.Sequencer.Commit(batches[i%len(batches)]); err != nil {
					b.Fatal(err)
				}
				peak = max(peak, running.Journal.Size())
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
			b.ReportMetric(float64(running.Stats().BaseMoves), "moves")
		})
	}
}
