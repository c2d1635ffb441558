package runner

import (
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
)

// meter sums the work of each node over the shifts of one applied workflow. The
// worker sets it between batches of input, so no message pays for it.
type meter struct {
	since time.Time

	mu     sync.Mutex
	totals []engine.Tally // in the workflow's order; nil until a shift begins
}

func newMeter() *meter { return &meter{since: time.Now().UTC()} }

func (m *meter) read() []engine.Tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.totals)
}

// metering is a shift's part in its meter. All are tallies of its run.
type metering struct {
	meter *meter
	// inMeter is what the meter has. It is taken back to stored when the shift
	// ends, since the next one does again whatever was not committed.
	inMeter, stored []engine.Tally
	scratch         []engine.Tally
}

// begin leaves out the counts that the run was saved with.
func (m *metering) begin(to *meter, run *engine.Run) {
	m.meter, m.inMeter, m.stored = to, run.AppendTallies(nil), run.AppendTallies(nil)
	to.mu.Lock()
	defer to.mu.Unlock()
	if to.totals == nil {
		to.totals = make([]engine.Tally, len(m.inMeter))
	}
	for i := range to.totals {
		to.totals[i].Waiting = m.inMeter[i].Waiting
	}
}

func (m *metering) update(run *engine.Run) {
	m.scratch = run.AppendTallies(m.scratch[:0])
	m.moveTo(m.scratch)
}

// landed takes what was in the meter when a commit was cut, once that is stored.
func (m *metering) landed(tallies []engine.Tally) { copy(m.stored, tallies) }

func (m *metering) end() { m.moveTo(m.stored) }

func (m *metering) moveTo(now []engine.Tally) {
	m.meter.mu.Lock()
	defer m.meter.mu.Unlock()
	for i := range now {
		m.meter.totals[i].Advance(&m.inMeter[i], &now[i])
	}
	copy(m.inMeter, now)
}
