package runs

import (
	"maps"

	"github.com/ordo-bus/ordo/internal/engine"
)

// Counts is how the runs stand, children and schedules included.
type Counts struct {
	// Started and Ended count from the server's start. Ended has every status that a run can end in.
	Started uint64
	Ended   map[string]uint64
	// Queued runs wait for a place. Of the Running ones, Waiting have a message that waits for a signal.
	Queued, Running, Waiting int
}

// Counts returns the present figures.
func (s *Service) Counts() Counts {
	c := Counts{Started: s.started.Load(), Waiting: int(s.waiting.Load()), Ended: map[string]uint64{}}
	for _, status := range []engine.Status{engine.Success, engine.Failed, engine.Stopped, engine.Cancelled, engine.TimedOut, engine.Aborted} {
		c.Ended[status.String()] = 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	maps.Copy(c.Ended, s.history.ended)
	c.Queued, c.Running = len(s.queue), len(s.live)-len(s.queue)
	return c
}

// countWaiting needs the turn.
func (x *execution) countWaiting(waits bool) {
	if waits && !x.waits {
		x.service.waiting.Add(1)
	} else if !waits && x.waits {
		x.service.waiting.Add(-1)
	}
	x.waits = waits
}
