package chaostest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// A history is all that the clients of one run did and saw.
type history struct {
	attempts []attempt
	// order is the stream of one subscriber that missed nothing. All else is checked against it.
	order     []entry
	stretches []stretch
	snapshots []snapshot
}

type outcome int

const (
	unknown outcome = iota
	acknowledged
	refused
	conflicted
)

// An attempt is one message that was published. A publisher's attempts are listed in the order in which it made them.
type attempt struct {
	publisher string
	entry     // Its sequence is that of the acknowledgement.
	outcome   outcome
	bytes     int
	// follows is the id of the message before it in an atomic batch.
	follows string

	conditional      bool
	version          uint64
	called, returned time.Duration
}

// An entry is one message of a stream.
type entry struct {
	sequence, cause uint64
	topic, id       string
	sum             uint64 // Of the payload.
	// lines are an order's, or a total's. counts are the numbers that the workflow's counter gave them.
	lines, counts []int
}

func (e entry) String() string { return fmt.Sprintf("%d (%s %s)", e.sequence, e.topic, e.id) }

func (e entry) same(other entry) bool {
	return e.sequence == other.sequence && e.cause == other.cause && e.topic == other.topic && e.sum == other.sum
}

// A stretch is what a reader got between two positions, with no word of a loss.
type stretch struct {
	reader         string
	after, through uint64
	entries        []entry
}

// A snapshot is the whole cache as a reader got it.
type snapshot struct {
	reader  string
	asOf    uint64
	entries []entry
}

const (
	orderTopic = "Order/a/b/c"
	copyTopic  = "Copy/a/b/c"
	totalTopic = "Total/a/b/c"
)

// check returns the first fault of each kind.
func (h history) check() error {
	return errors.Join(h.checkOnce(), h.checkPublishersOrder(), h.checkOneOrder(), h.checkSnapshots(), h.checkWorkflows(), h.checkConditions())
}

// stored returns the place in the order of each message that a client published.
func (h history) stored() map[string]int {
	places := map[string]int{}
	for i, e := range h.order {
		if e.topic != copyTopic && e.topic != totalTopic {
			places[e.id] = i
		}
	}
	return places
}

func (h history) checkOnce() error {
	stored, published := h.stored(), map[string]bool{}
	for _, a := range h.attempts {
		published[a.id] = true
		i, found := stored[a.id]
		before, foundBefore := stored[a.follows]
		switch {
		case a.outcome == acknowledged && !found:
			return fmt.Errorf("%v was acknowledged and is lost", a.entry)
		case a.follows != "" && (found != foundBefore || found && h.order[before].sequence+1 != h.order[i].sequence):
			return fmt.Errorf("the batch of %s and %s is torn", a.follows, a.id)
		case !found:
		case a.outcome == refused || a.outcome == conflicted:
			return fmt.Errorf("%v was refused and is stored", h.order[i])
		case a.outcome == acknowledged && h.order[i].sequence != a.sequence:
			return fmt.Errorf("%v was acknowledged as %d", h.order[i], a.sequence)
		case h.order[i].sum != a.sum || h.order[i].topic != a.topic:
			return fmt.Errorf("%v is not as it was published", h.order[i])
		}
	}
	for i, e := range h.order {
		switch {
		case e.topic == copyTopic || e.topic == totalTopic:
		case !published[e.id]:
			return fmt.Errorf("%v was never published", e)
		case stored[e.id] != i:
			return fmt.Errorf("%v is stored twice, also as %v", e, h.order[stored[e.id]])
		}
	}
	return nil
}

// checkPublishersOrder lets a message whose publisher gave up on it come after later ones, but not before earlier ones.
func (h history) checkPublishersOrder() error {
	stored, latest := h.stored(), map[string]entry{}
	for _, a := range h.attempts {
		i, found := stored[a.id]
		if !found {
			continue
		}
		if earlier := latest[a.publisher]; h.order[i].sequence < earlier.sequence {
			return fmt.Errorf("%v overtook %v", h.order[i], earlier)
		}
		if a.outcome == acknowledged {
			latest[a.publisher] = h.order[i]
		}
	}
	return nil
}

func (h history) checkOneOrder() error {
	for i := 1; i < len(h.order); i++ {
		if h.order[i].sequence <= h.order[i-1].sequence {
			return fmt.Errorf("the stream went back from %v to %v", h.order[i-1], h.order[i])
		}
	}
	for _, s := range h.stretches {
		want := slices.DeleteFunc(slices.Clone(h.order), func(e entry) bool { return e.sequence <= s.after || e.sequence > s.through })
		if err := compare(s.entries, want); err != nil {
			return fmt.Errorf("the stream of %s after %d %w", s.reader, s.after, err)
		}
	}
	return nil
}

func (h history) checkSnapshots() error {
	for _, s := range h.snapshots {
		values := map[string]entry{}
		for _, e := range h.order {
			if e.sequence <= s.asOf {
				values[e.topic] = e
			}
		}
		want := slices.SortedFunc(maps.Values(values), func(a, b entry) int { return int(a.sequence) - int(b.sequence) })
		if err := compare(s.entries, want); err != nil {
			return fmt.Errorf("the snapshot of %s as of %d %w", s.reader, s.asOf, err)
		}
	}
	return nil
}

func compare(got, want []entry) error {
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got):
			return fmt.Errorf("lacks %v", want[i])
		case i == len(want):
			return fmt.Errorf("has %v too many", got[i])
		case !got[i].same(want[i]):
			return fmt.Errorf("has %v in place of %v", got[i], want[i])
		}
	}
	return nil
}

// checkWorkflows wants one copy and one total of each order, and each line counted once.
func (h history) checkWorkflows() error {
	outputs := map[string]map[uint64][]entry{copyTopic: {}, totalTopic: {}}
	for _, e := range h.order {
		if byCause := outputs[e.topic]; byCause != nil {
			byCause[e.cause] = append(byCause[e.cause], e)
		}
	}
	var counts []int
	for _, order := range h.order {
		if order.topic != orderTopic {
			continue
		}
		for topic, byCause := range outputs {
			made := byCause[order.sequence]
			delete(byCause, order.sequence)
			if len(made) != 1 {
				return fmt.Errorf("%v has %d outputs on %s: %v", order, len(made), topic, made)
			}
			if !slices.Equal(made[0].lines, order.lines) || topic == totalTopic && len(made[0].counts) != len(order.lines) {
				return fmt.Errorf("%v has the lines %v, counted as %v, and its order %v", made[0], made[0].lines, made[0].counts, order.lines)
			}
			counts = append(counts, made[0].counts...)
		}
	}
	for _, byCause := range outputs {
		for _, made := range byCause {
			return fmt.Errorf("%v has no order as its cause", made[0])
		}
	}
	slices.Sort(counts)
	for i, count := range counts {
		if count != i+1 {
			return fmt.Errorf("the workflow's counter gave %d where %d was due", count, i+1)
		}
	}
	return nil
}

// register is one topic, whose state is its version. An operation's input is its attempt.
var register = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		version, a := state.(uint64), input.(attempt)
		if a.outcome == conflicted {
			return version != a.version, version
		}
		return version == a.version && a.sequence > version, a.sequence
	},
}

// checkConditions settles each unknown outcome by the stream: it took effect at any time after its call, or never.
func (h history) checkConditions() error {
	stored, byTopic := h.stored(), map[string][]porcupine.Operation{}
	for _, a := range h.attempts {
		i, found := stored[a.id]
		if !a.conditional || a.outcome == refused || a.outcome == unknown && !found {
			continue
		}
		if a.outcome == unknown {
			a.sequence, a.returned = h.order[i].sequence, math.MaxInt64
		}
		byTopic[a.topic] = append(byTopic[a.topic], porcupine.Operation{Input: a, Call: int64(a.called), Return: int64(a.returned)})
	}
	for topic, operations := range byTopic {
		if !porcupine.CheckOperations(register, operations) {
			return fmt.Errorf("the %d conditional publishes on %s are not linearizable", len(operations), topic)
		}
	}
	return nil
}
