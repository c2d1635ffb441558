// Package headroom keeps a server's heap close to what it needs.
//
// Go lets a heap double between collections, to spread the cost of scanning it.
// Most of a server's is plain bytes, which cost nothing to scan: the cache,
// batches, and messages kept for subscribers. Those get a quarter more, and only the rest doubles.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// A collection also has a fixed cost, which this much garbage repays.
const leastBytes = 16 << 20

// Limit sets the collector's pace after each collection from now on, unless GOGC does.
// That is for a whole process, so only a command calls it.
var Limit = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjust(100)
	}
})

func adjust(present int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	wanted := percent(heap[0].Value.Uint64(), heap[1].Value.Uint64())
	if wanted != present {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*byte), adjust, wanted)
}

// percent moves in steps, since setting it stops the program for a moment.
func percent(live, scanned uint64) int {
	const step = 5
	return int(min(100, 100*(live/4+scanned+leastBytes)/max(live, 1)/step*step))
}
