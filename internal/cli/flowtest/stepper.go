package flowtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/message"
)

// mostJumps ends a case whose timers would go on for ever.
const mostJumps = 100_000

// stepper drives one run on a clock that stands still while any node works,
// and otherwise jumps from timer to timer.
type stepper struct {
	*engine.Run
	ctx       context.Context
	start     time.Time
	elapsed   atomic.Int64 // workers read the clock
	jumps     int
	decisions map[string]string
	blocks    bool            // some node has workers
	parked    []engine.Record // oldest first; some may have timed out since
	letters   []engine.DeadLetter
}

func newStepper(ctx context.Context, w *engine.Workflow, options engine.Options, start time.Time, decisions map[string]string) *stepper {
	s := &stepper{ctx: ctx, start: start, decisions: decisions}
	s.blocks = slices.ContainsFunc(w.Nodes, func(n *engine.Node) bool { return n.Plan.Blocks })
	keep := options.OnDeadLetter
	options.Clock = s.now
	options.OnPark = func(record engine.Record) { s.parked = append(s.parked, record) }
	options.OnDeadLetter = func(letter engine.DeadLetter) {
		s.letters = append(s.letters, letter)
		keep(letter)
	}
	s.Run = w.NewRun(options)
	return s
}

func (s *stepper) now() time.Time { return s.start.Add(time.Duration(s.elapsed.Load())) }

// rest does all that can be done before the clock moves.
func (s *stepper) rest() error {
	for s.ctx.Err() == nil {
		s.Step()
		if s.attend() {
			continue
		}
		if !s.blocks || !slices.ContainsFunc(s.State().Records, func(r engine.Record) bool { return r.Phase == engine.Working }) {
			return nil
		}
		select {
		case <-s.Wake():
		case <-s.ctx.Done():
		}
	}
	return context.Cause(s.ctx)
}

// attend lets go of dead letters and gives standing answers. It reports whether there were any.
func (s *stepper) attend() bool {
	letters, parked, acted := s.letters, s.parked, len(s.letters) > 0
	s.letters, s.parked = nil, nil
	var unanswered []engine.Record
	for _, record := range parked {
		if decision, given := s.decisions[record.Wait.Signal]; given {
			s.Signal(record.Ticket, waiting.Answer{Decision: decision}.Encode())
			acted = true
		} else {
			unanswered = append(unanswered, record)
		}
	}
	s.parked = append(unanswered, s.parked...)
	for _, letter := range letters {
		s.Discard(letter)
	}
	return acted
}

// jump moves the clock to the next timer, if there is one no later than limit. A zero limit is none.
func (s *stepper) jump(limit time.Time) (moved bool, _ error) {
	due, ok := s.NextDue()
	if !ok || s.Status().Ended() || !limit.IsZero() && due.After(limit) {
		return false, nil
	}
	if s.jumps++; s.jumps > mostJumps {
		return false, fmt.Errorf(`the run had not ended after %d timers; for one that never ends, wait a while and set "stop: true"`, mostJumps)
	}
	s.elapsed.Add(int64(max(0, due.Sub(s.now()))))
	return true, s.rest()
}

func (s *stepper) wait(span time.Duration) error {
	for until := s.now().Add(span); ; {
		if moved, err := s.jump(until); err != nil {
			return err
		} else if !moved {
			s.elapsed.Add(int64(until.Sub(s.now())))
			return s.rest()
		}
	}
}

// push lets time pass for as long as the run has no room.
func (s *stepper) push(trigger *engine.Node, port string, m message.Message, cause uint64) error {
	for errors.Is(s.Push(trigger, port, m, engine.Origin{Cause: cause}), engine.ErrBusy) {
		if moved, err := s.jump(time.Time{}); err != nil || !moved {
			return errors.Join(err, s.stuck())
		}
	}
	return s.rest()
}

// signal answers the message that has waited longest for it.
func (s *stepper) signal(answer *signal) error {
	for i := 0; i < len(s.parked); i++ {
		if record := s.parked[i]; record.Wait.Signal == answer.name {
			s.parked = slices.Delete(s.parked, i, i+1)
			if i--; s.Signal(record.Ticket, waiting.Answer{Decision: answer.decision, Data: answer.data}.Encode()) {
				return s.rest()
			}
		}
	}
	return fmt.Errorf("no message is waiting for the signal %q", answer.name)
}

func (s *stepper) finish() error {
	s.CloseInput()
	err := s.rest()
	for moved := true; moved && err == nil; {
		moved, err = s.jump(time.Time{})
	}
	if err != nil {
		return err
	}
	return s.stuck()
}

func (s *stepper) stuck() error {
	if s.Status().Ended() {
		return nil
	}
	return node.IllegalState.Errorf("the run waits for ever, with %d unfinished messages", s.Unfinished())
}
