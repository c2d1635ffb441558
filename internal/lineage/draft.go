package lineage

import (
	"encoding/hex"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	pageBytes = journal.PageBytes
	// mostPlaces leaves room for the page that passes it.
	mostPlaces   = lastPlace - 2*pageBytes/wire.HeaderSize
	mostPostings = 1 << 20
)

// draft is a volume in memory. Adding to it only appends; it is sorted as far as it is asked about.
type draft struct {
	first uint64

	mu      sync.Mutex
	last    uint64
	bytes   int64 // of the journal
	witness witness
	tables  [tableCount][]uint64
	sorted  [pages][]int // where each sorted run of a table ends
}

// witness is the batch that holds a volume's last message.
type witness struct {
	page journal.Page
	tip  journal.Tip
}

// newDraft takes over the memory of an old one, unless that is nil.
func newDraft(first uint64, old *draft) *draft {
	d := &draft{first: first, last: first - 1}
	if old != nil {
		for t, words := range old.tables {
			if cap(words) <= 2*mostPostings {
				d.tables[t] = words[:0]
			}
		}
	}
	return d
}

func (d *draft) span() (first, last uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.first, d.last
}

func (d *draft) full(mostBytes int64) bool {
	return d.last+1-d.first >= mostPlaces || len(d.tables[byInput]) >= mostPostings || d.bytes >= mostBytes
}

// add indexes a batch's records from an offset on, and returns where it became full, or their end.
func (d *draft) add(batch *journal.Batch, reader *journal.Reader, at int, mostBytes int64) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	for records := batch.Records; at < len(records) && !d.full(mostBytes); {
		page, to := reader.PageAt(records, at)
		d.post(records[at:to])
		d.addPage(wire.First(records[at:]), page)
		d.bytes, d.witness, at = d.bytes+int64(max(int(page.Size), to-at)), witness{reader.Page(), batch.Tip}, to
	}
	return at
}

func (d *draft) post(records []byte) {
	// Growing step by step would leave four times a table's size as garbage.
	for t, words := range d.tables[:pages] {
		if len(words) >= mostPostings/16 && cap(words) < mostPostings {
			d.tables[t] = slices.Grow(words, mostPostings-len(words))
		}
	}
	topics, place := d.tables[byTopic], d.last+1-d.first
	for at := 0; at < len(records); place++ {
		r := wire.First(records[at:])
		fixed := wire.Fixed(r)
		if at += len(r); fixed.TouchesCache() || fixed.Type() == wire.TypeEviction {
			topics = append(topics, posting(topicKey(r.Key()), place))
		} else {
			topics = append(topics, posting(passingKey(r.Key()), place))
		}
		if cause := fixed.Cause(); cause != 0 {
			d.tables[byInput] = append(d.tables[byInput], posting(cause, place))
		}
		if fixed.HasSections() {
			d.postSections(r, place)
		}
	}
	d.tables[byTopic], d.last = topics, d.first+place-1
}

func (d *draft) postSections(r wire.Record, place uint64) {
	before := len(d.tables[byInput])
	for input := range r.Inputs() {
		inputs := d.tables[byInput]
		if added := inputs[before:]; len(inputs) == cap(inputs) && len(added) >= mostPostings {
			slices.Sort(added) // repeats must not make one message cost many times its size
			inputs = slices.Grow(inputs[:before+len(slices.Compact(added))], mostPostings)
		}
		d.tables[byInput] = append(inputs, posting(input, place))
	}
	if packed := r.PackedTraceID(); packed != nil {
		d.tables[byTrace] = append(d.tables[byTrace], posting(xxhash.Sum64(packed), place))
	} else if id := r.TraceID(); len(id) > 0 {
		d.tables[byTrace] = append(d.tables[byTrace], posting(traceKey(id), place))
	}
}

func topicKey(key []byte) uint64 { return xxhash.Sum64(key) }

// passingKey is for messages that leave the cache alone, so that a search for a topic's value never meets them.
func passingKey(key []byte) uint64 { return ^topicKey(key) }

func traceKey(id []byte) uint64 {
	if !traceid.Valid(id) {
		id = []byte(traceid.W3C(string(id)))
	}
	var packed [16]byte
	_, _ = hex.Decode(packed[:], id) // it is valid
	return xxhash.Sum64(packed[:])
}

// addPage lets small batches share a page.
func (d *draft) addPage(first wire.Record, page journal.Page) {
	if rows := d.tables[pages]; len(rows) > 0 {
		row := pageRow(rows[len(rows)-pageWidth:])
		if both, ok := row.page().Through(page); ok && both.Size <= pageBytes {
			row.setPage(both)
			return
		}
	}
	d.tables[pages] = appendPageRow(d.tables[pages], first.Sequence()-d.first, first.Time(), page)
}

func (d *draft) search(_ *blockCache, t tableID, past beyond) (before, after []uint64, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t == pages {
		before, after, _ = split(d.tables[t], pageWidth, past)
		return slices.Clone(before), slices.Clone(after), nil
	}
	d.sortNew(t)
	start := 0
	for _, end := range d.sorted[t] {
		b, a, _ := split(d.tables[t][start:end], 1, past)
		if start = end; b != nil && (before == nil || b[0] > before[0]) {
			before = b
		}
		if a != nil && (after == nil || a[0] < after[0]) {
			after = a
		}
	}
	return slices.Clone(before), slices.Clone(after), nil
}

// sortNew makes a sorted run of what was added since the last. Each run is kept under half of the one before, so there are few.
func (d *draft) sortNew(t tableID) {
	ends, size := d.sorted[t], len(d.tables[t])
	endOf := func(run int) int {
		if run < 0 {
			return 0
		}
		return ends[run]
	}
	last := len(ends) - 1
	if endOf(last) == size {
		return
	}
	for last >= 0 && endOf(last)-endOf(last-1) <= 2*(size-endOf(last)) {
		last--
	}
	sortPostings(d.tables[t][endOf(last):], nil)
	d.sorted[t] = append(ends[:last+1], size)
}

// seal sorts each table whole. Nothing is added afterwards, so they no longer change.
func (d *draft) seal(scratch []uint64) []uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	for t := range d.sorted {
		scratch = sortPostings(d.tables[t], scratch)
		d.sorted[t] = []int{len(d.tables[t])}
	}
	return scratch
}
