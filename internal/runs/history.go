package runs

import (
	"encoding/base64"
	"slices"
	"strconv"
	"sync"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// historyBytes bounds the records of ended runs.
const historyBytes = 28 << 20

// The sources of ordo.run topics.
const historySource, keySource, autoSource, limitsSource = "history", "idempotency", "autoStart", "limits"

// archived is the payload of an ended run's record.
type archived struct {
	Format      int    `json:"format"`
	ExecutionID string `json:"executionId"`
	Status      string `json:"status"`
	Trace       []byte `json:"trace"`
}

// past is an ended run. Its record is the cached value of a numbered slot. A new
// run takes over the slot of one that must go, so that it needs no second record.
type past struct {
	Summary
	slot  uint64
	bytes int
}

// shelf has one workflow's ended runs, oldest first.
type shelf struct {
	runs  []*past
	bytes int
}

// history is the ended runs. Room is made at the cost of the workflows that have
// the most, so that a busy one does not push out the others'.
type history struct {
	bus *bus.Bus

	mu       sync.Mutex
	byID     map[string]*past
	shelves  map[[2]string]*shelf
	bytes    int
	nextSlot uint64
	ended    map[string]uint64 // by status, since the server started
}

func slotDraft(source string, slot uint64, state any) *wire.Draft {
	return wire.SystemDraft(wire.TypeRun, source, strconv.FormatUint(slot, 10), state)
}

func (h *history) load(r wire.Record, slot uint64) error {
	a, err := wire.ReadState[archived](r)
	if err != nil {
		return err
	}
	t, err := readTrace(a.Trace)
	if err == nil {
		h.nextSlot = max(h.nextSlot, slot+1)
		h.shelve(&past{t.Status().Summary, slot, len(r)}, false)
	}
	return err
}

func (h *history) shelve(p *past, oldest bool) {
	name := [2]string{p.SessionID, p.WorkflowID}
	s := h.shelves[name]
	if s == nil {
		s = &shelf{}
		h.shelves[name] = s
	}
	if oldest {
		s.runs = slices.Insert(s.runs, 0, p)
	} else {
		s.runs = append(s.runs, p)
	}
	h.byID[p.ExecutionID], h.bytes, s.bytes = p, h.bytes+p.bytes, s.bytes+p.bytes
}

// evict takes out the oldest run of a workflow that has at least its share.
func (h *history) evict(name [2]string) *past {
	s := h.shelves[name]
	if s == nil || s.bytes < h.bytes/len(h.shelves) {
		for otherName, other := range h.shelves {
			if s == nil || other.bytes > s.bytes {
				name, s = otherName, other
			}
		}
	}
	p := s.runs[0]
	if s.runs[0], s.runs = nil, s.runs[1:]; len(s.runs) == 0 {
		delete(h.shelves, name)
	}
	delete(h.byID, p.ExecutionID)
	h.bytes, s.bytes = h.bytes-p.bytes, s.bytes-p.bytes
	return p
}

// add puts a run's record into a batch. The caller tells settle how the commit went.
func (h *history) add(batch *runstate.Batch, summary Summary, trace []byte) (settle func(committed bool)) {
	const overhead = 256
	p := &past{Summary: summary, bytes: overhead + base64.StdEncoding.EncodedLen(len(trace))}
	var evicted []*past
	h.mu.Lock()
	for h.bytes+p.bytes > historyBytes && len(h.shelves) > 0 {
		evicted = append(evicted, h.evict([2]string{p.SessionID, p.WorkflowID}))
	}
	if h.bytes += p.bytes; len(evicted) > 0 {
		p.slot = evicted[0].slot
	} else {
		p.slot, h.nextSlot = h.nextSlot, h.nextSlot+1
	}
	h.mu.Unlock()

	// Written by hand, since every run needs one. Ids and statuses have nothing to escape.
	text := strconv.AppendInt(append(make([]byte, 0, p.bytes), `{"format":`...), format, 10)
	text = append(append(append(append(text, `,"executionId":"`...), p.ExecutionID...), `","status":"`...), p.Status...)
	text = append(base64.StdEncoding.AppendEncode(append(text, `","trace":"`...), trace), `"}`...)
	d := slotDraft(historySource, p.slot, nil)
	d.Header.Voided, d.Payload = false, text
	batch.Records = slices.Grow(batch.Records, p.bytes)
	batch.Add(d)
	for i := 1; i < len(evicted); i++ {
		batch.Add(slotDraft(historySource, evicted[i].slot, nil))
	}
	return func(committed bool) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.bytes -= p.bytes; committed {
			h.shelve(p, false)
			h.ended[p.Status]++
			return
		}
		for _, old := range slices.Backward(evicted) {
			h.shelve(old, true)
		}
	}
}

func (h *history) find(id string) *past {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

// read returns a run's trace, or nil if it is not kept.
func (h *history) read(id string) ([]byte, error) {
	p := h.find(id)
	if p == nil {
		return nil, nil
	}
	var record wire.Record
	key := wire.AppendKey(nil, wire.TypeRun, &slotDraft(historySource, p.slot, nil).Header.Topic)
	if h.bus.Relay.View(func(c *cache.Cache, _ uint64) { record = slices.Clone(c.Get(key)) }); record == nil {
		return nil, nil
	}
	a, err := wire.ReadState[archived](record)
	if a.ExecutionID != id { // the slot has just been taken over
		return nil, err
	}
	return a.Trace, err
}

func (h *history) all() []*past {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]*past, 0, len(h.byID))
	for _, s := range h.shelves {
		all = append(all, s.runs...)
	}
	return all
}
