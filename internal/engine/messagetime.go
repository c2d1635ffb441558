package engine

import "time"

// reachMessageTime fires the message timers that are due by then.
func (r *Run) reachMessageTime(now time.Time) {
	if r.messageTimers.Len() > 0 {
		r.messageTimers.fire(now)
		r.fireOverdue()
	}
}

// fireOverdue fires each due message timer that no earlier message is on its
// way to. Without that wait, what a window holds would depend on how long a
// service took, and a replay would give other windows.
func (r *Run) fireOverdue() {
	if !r.anyOverdue {
		return
	}
	r.anyOverdue = false
	// Parents first, since what their timers emit is earlier than their children's.
	for _, s := range r.stages {
		at, due := s.overdue.next()
		for due && !r.changes.heavy() && !s.awaitsBefore(at) {
			s.overdue.fire(at)
			at, due = s.overdue.next()
		}
		r.anyOverdue = r.anyOverdue || due
	}
}

// awaitsBefore reports whether a message from before that time may yet reach the stage.
func (s *stage) awaitsBefore(at time.Time) bool {
	if s.awaited != nil && s.awaited.hasBefore(at, s) {
		return true
	}
	for _, other := range s.run.stages[:s.node.index+1] {
		if (other == s || s.node.upstream[other.node.index]) && other.hasBefore(at, s) {
			s.awaited = other
			return true
		}
	}
	return false
}

func (s *stage) hasBefore(at time.Time, asker *stage) bool {
	if own, due := s.overdue.next(); due && s != asker && !own.After(at) {
		return true
	}
	for _, list := range []*taskList{&s.inHand, &s.queue} {
		for t := range list.all() {
			// A person may take weeks, and must not hold everything else back.
			if s.run.signalWaits[t.ticket] == nil && t.item.Message.Envelope().Timestamp.Before(at) {
				return true
			}
		}
	}
	return false
}
