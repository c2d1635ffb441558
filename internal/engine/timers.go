package engine

import (
	"container/heap"
	"time"
)

// timer is something to do at a time.
type timer struct {
	at    time.Time
	order uint64 // ties fire in the order set
	do    func()
	queue *timerQueue // nil once fired or stopped
	index int
	mark  mark
}

// stop is safe on a timer that is nil, fired or stopped.
func (t *timer) stop() {
	if t != nil && t.queue != nil {
		heap.Remove(t.queue, t.index)
	}
}

func (t *timer) pending() bool { return t != nil && t.queue != nil }

// timerQueue holds timers, earliest first.
type timerQueue struct {
	timers []*timer
	count  uint64 // ever set
	burst  int    // the most that fire at once; 0 is all
}

func (q *timerQueue) set(at time.Time, do func()) *timer {
	q.count++
	t := &timer{at: at, order: q.count, do: do, queue: q}
	heap.Push(q, t)
	return t
}

func (q *timerQueue) next() (time.Time, bool) {
	if len(q.timers) == 0 {
		return time.Time{}, false
	}
	return q.timers[0].at, true
}

// fire does what is due by now. It stops at a timer set meanwhile, so that a
// node which always asks for "now" cannot keep the host from its turn.
func (q *timerQueue) fire(now time.Time) {
	for newest, fired := q.count, 0; len(q.timers) > 0 && (q.burst == 0 || fired < q.burst); fired++ {
		t := q.timers[0]
		if t.at.After(now) || t.order > newest {
			return
		}
		t.stop()
		t.do()
	}
}

func (q *timerQueue) postpone(by time.Duration) {
	for _, t := range q.timers {
		t.at = t.at.Add(by)
	}
}

func (q *timerQueue) clear() {
	for _, t := range q.timers {
		t.queue = nil
	}
	q.timers = nil
}

func (q *timerQueue) Len() int { return len(q.timers) }

func (q *timerQueue) Less(i, j int) bool {
	a, b := q.timers[i], q.timers[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (q *timerQueue) Swap(i, j int) {
	q.timers[i], q.timers[j] = q.timers[j], q.timers[i]
	q.timers[i].index, q.timers[j].index = i, j
}

func (q *timerQueue) Push(x any) {
	t := x.(*timer)
	t.index = len(q.timers)
	q.timers = append(q.timers, t)
}

func (q *timerQueue) Pop() any {
	last := len(q.timers) - 1
	t := q.timers[last]
	q.timers[last], q.timers, t.queue = nil, q.timers[:last], nil
	return t
}
