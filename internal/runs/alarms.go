package runs

import (
	"container/heap"
	"time"
)

// alarm is when a run must next be stepped.
type alarm struct {
	due   time.Time // zero unless it is among the alarms
	index int
}

// alarms is a heap, earliest first. One timer serves them all.
type alarms []*execution

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].alarm.due.Before(a[j].alarm.due) }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].alarm.index, a[j].alarm.index = i, j
}

func (a *alarms) Push(item any) {
	x := item.(*execution)
	x.alarm.index, *a = len(*a), append(*a, x)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	x := (*a)[last]
	(*a)[last], *a, x.alarm.due = nil, (*a)[:last], time.Time{}
	return x
}

func (a *alarms) remove(x *execution) {
	if !x.alarm.due.IsZero() {
		heap.Remove(a, x.alarm.index)
	}
}

// setAlarm replaces a run's alarm; the zero time is none.
func (s *Service) setAlarm(x *execution, due time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarms.remove(x); due.IsZero() || s.ctx.Err() != nil {
		return
	}
	x.alarm.due = due
	if heap.Push(&s.alarms, x); x.alarm.index == 0 {
		s.timer.Reset(time.Until(due))
	}
}

func (s *Service) ring() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for now := time.Now(); len(s.alarms) > 0 && s.ctx.Err() == nil; {
		if wait := s.alarms[0].alarm.due.Sub(now); wait > 0 {
			s.timer.Reset(wait)
			return
		}
		s.spawnLocked(heap.Pop(&s.alarms).(*execution).step)
	}
}
