package engine

import (
	"container/list"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
)

// A node may hold heldPayloads times the limit on a payload or, if that is more, bytesPerHeld for each of MaxHeld.
const heldPayloads, bytesPerHeld = 16, 256

// Entry is one key of a node's memory.
type Entry struct {
	Key   string
	Value []byte // nil if none was put
	Held  []node.Item
	mark  mark
	bytes int // of the payloads in Held
}

// memory is a stage's node.Memory.
type memory struct {
	stage   *stage
	entries map[string]*list.Element
	byAge   list.List // of *Entry
	held    int
	bytes   int64 // of the payloads held
	// taken stay counted in their splits until the call is over, since it may
	// yet emit something made from them.
	taken [][]node.Item
}

func (s *stage) ownMemory() *memory {
	if s.memory == nil {
		s.memory = &memory{stage: s, entries: map[string]*list.Element{}}
	}
	return s.memory
}

func (m *memory) find(key string) *Entry {
	if element := m.entries[key]; element != nil {
		return element.Value.(*Entry)
	}
	return nil
}

// entry finds or makes a key. It returns nil, and fails the call, if memory is full.
func (m *memory) entry(key string, newlyHeld int) *Entry {
	e := m.find(key)
	if limit := m.stage.run.options.MaxHeld; m.held+newlyHeld > limit || e == nil && len(m.entries) >= limit {
		m.stage.call.refuse(node.IllegalState.Errorf("the node already remembers %d keys and %d messages, and the limit is %d", len(m.entries), m.held, limit))
		return nil
	}
	if e == nil {
		e = &Entry{Key: key}
		m.entries[key] = m.byAge.PushBack(e)
	}
	m.stage.run.changes.entry(m.stage, e)
	return e
}

func (m *memory) Get(key string) ([]byte, bool) {
	if e := m.find(key); e != nil {
		return e.Value, e.Value != nil
	}
	return nil, false
}

func (m *memory) Put(key string, value []byte) {
	if e := m.entry(key, 0); e != nil {
		if e.Value = value; value == nil {
			e.Value = []byte{}
		}
	}
}

func (m *memory) Hold(key string) int {
	c := &m.stage.call
	if err := m.checkRoom(key, c.input.Message.Payload().Size()); err != nil {
		c.refuse(err)
		return 0
	}
	return m.hold(key, c.input)
}

// checkRoom refuses a group as soon as it could not leave as one payload. What a restart brings back is not checked.
func (m *memory) checkRoom(key string, size int) error {
	limit, total := int64(m.stage.run.options.MaxPayloadBytes), m.bytes+int64(size)
	if limit <= 0 || total <= limit {
		return nil
	}
	if e := m.find(key); e != nil && int64(e.bytes)+int64(size) > limit {
		return node.PayloadTooLarge.Errorf("a group of %d messages has %d bytes, over the limit of %d (messaging.max-payload-bytes); make the groups smaller", len(e.Held)+1, e.bytes+size, limit)
	}
	if total > bytesPerHeld*int64(m.stage.run.options.MaxHeld) && total/heldPayloads > limit {
		return node.PayloadTooLarge.Errorf("the node already holds %d bytes in open groups; close them sooner, or raise messaging.max-payload-bytes", m.bytes)
	}
	return nil
}

func (m *memory) hold(key string, item *node.Item) int {
	e := m.entry(key, 1)
	if e == nil {
		return 0
	}
	if held := len(e.Held); held == cap(e.Held) && item.Split != nil && held < item.Split.Size {
		// Items are large, and append would copy a big split's many times over.
		e.Held = slices.Grow(e.Held, min(3*held+1, item.Split.Size-held))
	}
	e.Held = append(e.Held, *item)
	size := item.Message.Payload().Size()
	m.held, m.bytes, e.bytes = m.held+1, m.bytes+int64(size), e.bytes+size
	m.stage.run.unfinished++
	m.stage.run.countPart(&item.Provenance, m.stage, below, +1)
	return len(e.Held)
}

func (m *memory) Take(key string) []node.Item {
	element := m.entries[key]
	if element == nil {
		return nil
	}
	delete(m.entries, key)
	m.stage.run.changes.entryGone(element.Value.(*Entry))
	e := m.byAge.Remove(element).(*Entry)
	held := e.Held
	if len(held) > 0 {
		m.held, m.bytes = m.held-len(held), m.bytes-int64(e.bytes)
		m.stage.run.unfinished -= len(held)
		m.taken = append(m.taken, held)
	}
	return held
}

func (m *memory) Oldest() (string, bool) {
	if first := m.byAge.Front(); first != nil {
		return first.Value.(*Entry).Key, true
	}
	return "", false
}

func (m *memory) Len() int { return len(m.entries) }

func (s *stage) releaseTaken() {
	if s.memory == nil || s.memory.taken == nil {
		return
	}
	taken := s.memory.taken
	s.memory.taken = nil
	for _, items := range taken {
		for i := range items {
			s.run.countPart(&items[i].Provenance, s, below, -1)
		}
	}
}

func (s *stage) forgetMemory() {
	for _, t := range s.timers {
		s.run.changes.timerGone(t)
		t.stop()
	}
	s.timers = nil
	if s.memory == nil {
		return
	}
	for key, ok := s.memory.Oldest(); ok; key, ok = s.memory.Oldest() {
		s.memory.Take(key)
	}
	s.releaseTaken()
}

func (s *stage) setTimer(queue *timerQueue, key string, at time.Time) error {
	s.cancelTimer(key)
	switch {
	case s.status.Ended():
		return nil
	case s.node.Plan.Timer == nil:
		return node.IllegalState.Errorf("%s set a timer, but has no Timer function", s.node.Type.Name)
	case len(s.timers) >= s.run.options.MaxHeld:
		return node.IllegalState.Errorf("the node already has %d timers, which is the limit", len(s.timers))
	case s.timers == nil:
		s.timers = map[string]*timer{}
	}
	fire := func() {
		s.run.changes.timerGone(s.timers[key])
		delete(s.timers, key)
		s.callOwn(func(c node.Call) error {
			s.call.timer = true
			return s.node.Plan.Timer(c, key)
		})
	}
	if queue == &s.run.timers {
		s.timers[key] = queue.set(at, fire)
	} else {
		s.timers[key] = queue.set(at, func() {
			overdue := s.overdue.set(at, fire)
			overdue.mark = s.timers[key].mark
			s.timers[key], s.run.anyOverdue = overdue, true
		})
	}
	s.run.changes.timer(s, key, s.timers[key])
	return nil
}

func (s *stage) cancelTimer(key string) {
	s.run.changes.timerGone(s.timers[key])
	s.timers[key].stop()
	delete(s.timers, key)
}
