package idle

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// gauge counts goroutines in one state. Reading it takes the scheduler's lock.
type gauge struct {
	mu     sync.Mutex
	sample [1]metrics.Sample
}

var (
	runnable = gauge{sample: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}
	running  = gauge{sample: [1]metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}}}
)

// reaches is false, rather than wait, while another goroutine asks.
func (g *gauge) reaches(count int32) bool {
	if !g.mu.TryLock() {
		return false
	}
	defer g.mu.Unlock()
	metrics.Read(g.sample[:])
	return g.sample[0].Value.Uint64() >= uint64(count)
}

var known struct {
	processors atomic.Int32
	until      atomic.Int64
}

// processors is a recent GOMAXPROCS, which takes the same lock.
func processors(now time.Duration) int32 {
	if int64(now) >= known.until.Load() {
		known.processors.Store(int32(runtime.GOMAXPROCS(0)))
		known.until.Store(int64(now + 10*time.Millisecond))
	}
	return known.processors.Load()
}
