package runs

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
)

// format is the version of a trace, and of every ordo.run payload.
const format = 1

// heading starts a trace: what a run is, which never changes.
type heading struct {
	id, sessionID, workflowID              string
	parentID, rootID, restartOf, initiator string
	version, hops                          int
	definition                             uint64 // the sequence number of its ordo.workflow message
	automatic                              bool   // the one run of a schedule with autoStart
	created                                time.Time
	start                                  []byte
	nodes                                  []nodeName
	under                                  traceid.Context // where its request was in a W3C trace, if in any
	sources                                node.Sources    // of the parent's message, if it is a child
}

type nodeName struct{ id, typeName string }

func (h *heading) append(e node.Encoder) node.Encoder {
	e = e.Count(format).Text(h.id, h.sessionID, h.workflowID, h.parentID, h.rootID, h.restartOf, h.initiator).
		Count(h.version).Count(h.hops).Uint(h.definition).Flags(h.automatic, h.under.ID != "").Time(h.created).Bytes(h.start).Count(len(h.nodes))
	for _, n := range h.nodes {
		e = e.Text(n.id, n.typeName)
	}
	if h.under.ID != "" {
		e = e.Text(h.under.ID, h.under.Parent, h.under.State)
	}
	return e.Uint(h.sources.Cause).Numbers(h.sources.Inputs).Numbers(h.sources.Lookups)
}

// kind says what an entry records. Kinds are stored, so the list only grows at its end.
type kind uint8

const (
	kindBegan    kind = iota
	kindEnded         // number: the status; text: why; data: each node's tally
	kindTask          // number: the node's status; text: its failure; data: its notes
	kindResult        // data: the payload, or nil if it was not kept; text: a child's own lookups for it
	kindLine          // number: the level; text
	kindOutput        // text: the port; data: the item
	kindAsked         // number: the ticket; text: the signal; data: the payload, if kept
	kindSettled       // number: the ticket; text: the input's state; data: the answer
	kindControl       // text: the control state, of the node if there is one
	kindPriority      // number: its bits
	kindCut           // number: the kind of which some were left out, for kindOutput those of the node
	kindLetter        // a message became a dead letter
	kinds
)

// entry is one thing that happened in a run.
type entry struct {
	kind   kind
	at     time.Time
	node   int // its place in the heading, from 1; 0 is the whole run
	number uint64
	text   string
	data   []byte
}

// append gives the time from the run's creation, which is shorter.
func (e *entry) append(dst node.Encoder, created time.Time) node.Encoder {
	return dst.Count(int(e.kind)).Int(e.at.UnixNano() - created.UnixNano()).Count(e.node).Uint(e.number).Text(e.text).Bytes(e.data)
}

// Trace is what the journal holds of a run: a heading, and entries that are only
// ever added to. Its status, results, log and approvals are all folds over it.
type Trace struct {
	heading
	entries []entry
}

func readTrace(data []byte) (*Trace, error) {
	d := new(node.Decoder).Read(data)
	if found := d.Count(); found != format && d.Err() == nil {
		return nil, problem.New(problem.Storage, "a run is stored in format %d, and this Ordo reads format %d", found, format).Fix("run the newer Ordo that wrote it")
	}
	t := &Trace{heading: heading{
		id: d.Text(), sessionID: d.Text(), workflowID: d.Text(), parentID: d.Text(), rootID: d.Text(), restartOf: d.Text(), initiator: d.Text(),
		version: d.Count(), hops: d.Count(), definition: d.Uint(),
	}}
	var joined bool
	t.automatic, joined = d.Flags()
	t.created, t.start = d.Time(), d.Bytes()
	for range d.Length() {
		t.nodes = append(t.nodes, nodeName{d.Text(), d.Text()})
	}
	if joined {
		t.under = traceid.Context{ID: d.Text(), Parent: d.Text(), State: d.Text()}
	}
	t.sources = node.Sources{Cause: d.Uint(), Inputs: d.Numbers(), Lookups: d.Numbers()}
	if err := t.readOn(d); err != nil {
		return nil, err
	}
	return t, nil
}

// readOn adds the entries that follow those which the trace has.
func (t *Trace) readOn(d *node.Decoder) error {
	more := t.readEntries(d)
	err := d.Err()
	if i := slices.IndexFunc(more, t.misfits); i >= 0 && err == nil {
		err = fmt.Errorf("entry %d is of no known kind, node or status", len(t.entries)+i+1)
	}
	if err != nil {
		return problem.New(problem.Corrupt, "the record of run %.100q cannot be read: %w", t.id, err)
	}
	if t.entries == nil {
		t.entries = more
	} else {
		t.entries = append(t.entries, more...)
	}
	return nil
}

// misfits picks an entry that would lead a fold outside its tables.
func (h *heading) misfits(e entry) bool {
	unknownStatus := (e.kind == kindTask || e.kind == kindEnded) && e.number&^terminalMark > uint64(engine.UpstreamFailed)
	return e.kind >= kinds || e.node < 0 || e.node > len(h.nodes) || e.kind == kindTask && e.node == 0 || unknownStatus
}

func (h *heading) readEntries(d *node.Decoder) (entries []entry) {
	for d.More() {
		entries = append(entries, entry{kind(min(d.Uint(), uint64(kinds))), h.created.Add(time.Duration(d.Int())), d.Count(), d.Uint(), d.Text(), d.Bytes()})
	}
	return entries
}

func (t *Trace) of(k kind) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for i := range t.entries {
			if t.entries[i].kind == k && !yield(&t.entries[i]) {
				return
			}
		}
	}
}

// cut reports whether entries of a kind were left out.
func (t *Trace) cut(k kind, node int) bool {
	for e := range t.of(kindCut) {
		if kind(e.number) == k && e.node == node {
			return true
		}
	}
	return false
}

// place returns a node's place from 1, or 0.
func (h *heading) place(nodeID string) int {
	for i, n := range h.nodes {
		if n.id == nodeID {
			return i + 1
		}
	}
	return 0
}

func (h *heading) nodeAt(place int) nodeName {
	if place < 1 || place > len(h.nodes) {
		return nodeName{}
	}
	return h.nodes[place-1]
}

// allowance is how much of one kind a trace may hold.
type allowance struct{ count, bytes int32 }

var allowances = [kinds]allowance{
	kindResult: {1000, 2 << 20},
	kindLine:   {2000, 256 << 10},
	kindOutput: {10000, 1 << 20},
	kindAsked:  {1000, 1 << 20},
	kindLetter: {10000, 0},
	// These are refused past their allowance, since they cannot be left out.
	kindControl:  {1000, 1 << 20},
	kindPriority: {1000, 1 << 20},
}

// childResults is larger, because the parent needs them all.
var childResults = allowance{100_000, 4 << 20}
