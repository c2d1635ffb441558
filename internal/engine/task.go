package engine

import (
	"iter"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// Phase is what an unfinished message is waiting for.
type Phase uint8

// The phases. Their numbers are stored.
const (
	InQueue    Phase = iota // its turn
	Ready                   // the next call of its node
	Working                 // its node to return
	BackingOff              // its next attempt
	Parked                  // what its node asked for
	Done                    // earlier messages, which leave first
)

// task is one unfinished message at one node.
type task struct {
	item  node.Item
	stage *stage
	// ordinary says that the last edge found nothing in the message for the
	// engine to act on: no label to remove, no expiration, no span, and a size that fits.
	// route is then the message's, kept here since reading it copies the message.
	ordinary bool
	route    message.Route
	progress
}

// progress is the part of a task that starts at zero for each message.
type progress struct {
	ticket  uint64
	phase   Phase
	attempt int
	err     error // of the last attempt
	expired bool

	emitted uint64      // outputs of this attempt; each one's seed comes from its place
	outputs []output    // those kept back
	used    []uint64    // see Call.Uses
	split   *node.Split // what this attempt is splitting the message into
	opened  bool        // the run counts that split's parts

	resumption   *node.Resumption
	due          *timer // ends a back-off or a parking
	attemptTimer *timer
	work         *work
	mark         mark
	trace        *attemptTrace // nil without a tracer

	previous, next *task
}

// taskList is a queue from which any member can leave. A task is in one at a time.
type taskList struct {
	first, last *task
	len         int
}

func (l *taskList) push(t *task) {
	t.previous, t.next = l.last, nil
	if l.last == nil {
		l.first = t
	} else {
		l.last.next = t
	}
	l.last = t
	l.len++
}

func (l *taskList) remove(t *task) {
	if t.previous == nil {
		l.first = t.next
	} else {
		t.previous.next = t.next
	}
	if t.next == nil {
		l.last = t.previous
	} else {
		t.next.previous = t.previous
	}
	l.len--
}

// all lets the caller remove the task that it was just given.
func (l *taskList) all() iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for t := l.first; t != nil; {
			next := t.next
			if !yield(t) {
				return
			}
			t = next
		}
	}
}
