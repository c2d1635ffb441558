package journal

import (
	"slices"
	"sync/atomic"
	"time"
)

// SyncBounds are the upper bounds of the histogram of sync times.
var SyncBounds = [...]time.Duration{
	50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second,
}

// Stats counts what the journal has done since it was opened.
type Stats struct {
	BytesWritten uint64
	Syncs        uint64
	SyncTime     time.Duration
	// SyncsWithin counts the syncs that took no longer than each of SyncBounds.
	SyncsWithin [len(SyncBounds)]uint64
}

type counters struct {
	written  atomic.Uint64
	syncTime atomic.Int64
	syncs    [len(SyncBounds) + 1]atomic.Uint64 // the last is for those beyond every bound
}

func (c *counters) synced(took time.Duration) {
	bucket, _ := slices.BinarySearch(SyncBounds[:], took)
	c.syncs[bucket].Add(1)
	c.syncTime.Add(int64(took))
}

// Stats takes no lock and allocates nothing.
func (j *Journal) Stats() Stats {
	c := &j.counters
	s := Stats{BytesWritten: c.written.Load(), SyncTime: time.Duration(c.syncTime.Load())}
	for i := range c.syncs {
		if s.Syncs += c.syncs[i].Load(); i < len(SyncBounds) {
			s.SyncsWithin[i] = s.Syncs
		}
	}
	return s
}
