package runner

import (
	"fmt"

	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	// MaxHops is how many workflows in a row may lead to a message that triggers another.
	MaxHops = 64
	// MaxReturns is how many descendants of one message a loop may bring back
	// to a trigger. One that does not multiply brings fewer than MaxHops.
	MaxReturns = 1024
)

// trail lists the triggers that led to a message, oldest first: for each, its
// mark and the sequence number that it took.
type trail []byte

// entering returns the trail of a message that a trigger takes. It lacks its
// last number, which is the message's cause, so most messages share one string.
func (t trail) entering(mark uint32) string {
	return string(wire.AppendUint(t[:len(t):len(t)], uint64(mark)))
}

// steps yields each trigger's mark, and the number that it took.
func (t trail) steps(yield func(mark uint32, sequence uint64) bool) {
	for f := wire.ReadFields(t); f.More() && yield(uint32(f.Uint()), f.Uint()); {
	}
}

func (t trail) visits(mark uint32) (count int) {
	for met := range t.steps {
		if met == mark {
			count++
		}
	}
	return count
}

// loopEntry returns the number of the message that began the looping, or 0 if
// the trail has not been through this trigger. Loops that share messages get
// one entry, and what was multiplied before any loop does not count.
func (t trail) loopEntry(mark uint32) uint64 {
	if t.visits(mark) > 0 {
		for met, sequence := range t.steps {
			if met == mark || t.visits(met) > 1 {
				return sequence
			}
		}
	}
	return 0
}

// loopWatch notices the loops that pass through one trigger. Its counts are
// not stored: a restart only lets a loop grow once more before it is cut off.
type loopWatch struct {
	mark    uint32
	returns map[uint64]int // by the message that entered the loop
}

// cutOff says why the trigger must not take a message, or returns "".
func (w *loopWatch) cutOff(hops int, before trail) string {
	if hops >= MaxHops {
		return fmt.Sprintf("%d workflows in a row led to this message, so they seem to feed each other", MaxHops)
	}
	entry := before.loopEntry(w.mark)
	if entry == 0 {
		return ""
	}
	const mostWatched = 1 << 16
	if w.returns == nil || len(w.returns) == mostWatched {
		w.returns = map[uint64]int{}
	}
	if w.returns[entry]++; w.returns[entry] > MaxReturns {
		return fmt.Sprintf("more than %d messages that follow from message %d have come back to this trigger, so a loop is multiplying them", MaxReturns, entry)
	}
	return ""
}
