package engine

import (
	"bytes"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/node"
)

const (
	// A batch of held messages is ended past this size.
	heldBatchBytes = 256 << 10
	// One save removes at most this much litter.
	mostSwept = 4096
	// One step fires at most this many timers of a queue, so that its changes stay few.
	timerBurst = 1024
)

// TrackChanges readies a new run for SaveChanges. Call it before the run begins.
func (r *Run) TrackChanges() {
	r.changes, r.timers.burst = &changes{}, timerBurst
	for _, s := range r.stages {
		s.overdue.burst = timerBurst
	}
}

// UnsavedBytes is about how much SaveChanges would write. A host should save
// once this passes 1 MiB: until it does, windows that are due stay open.
func (r *Run) UnsavedBytes() int { return r.changes.bytes }

// SaveChanges hands put each piece of the run that has changed since the last
// save, with nil for one that has gone. The data is good until put returns.
// Stored all together, they bring the pieces to what [ReadSaved] needs. The cost
// is in proportion to what changed, and not to what the run holds.
func (r *Run) SaveChanges(put func(name string, data []byte)) {
	c := r.changes
	if c.heavy() {
		r.workers.wakeOwner()
	}
	w := pieceWriter{put: put}
	swept := max(0, len(c.litter)-mostSwept)
	for _, name := range append(c.gone, c.litter[swept:]...) {
		w.write(name, nil)
	}
	for _, t := range c.tasks {
		if t != nil {
			w.task(t)
		}
	}
	for e, s := range c.entries {
		w.entry(s, e)
	}
	for serial, named := range c.timers {
		t := named.stage.timers[named.key]
		t.mark.stored = true
		w.write(pieceName(timerPiece, serial), w.buffer.Text(named.stage.node.ID, named.key).Time(t.at).Bool(t.queue != &r.timers))
	}
	for open := range c.splits {
		w.split(open)
	}
	for ticket, kept := range c.letters {
		var data node.Encoder
		if letter := r.letters[ticket]; kept {
			data = w.buffer.Text(letter.NodeID).Item(&letter.Input)
		}
		w.write(pieceName(letterPiece, ticket), data)
	}
	*c = changes{serial: c.serial, head: c.head, litter: c.litter[:swept], bytes: min(swept, 1)}
	// Counters ride along with other changes, so a run that holds nothing writes nothing.
	if head := r.appendHead(w.buffer); w.wrote || !bytes.Equal(head, c.head) {
		c.head = append(c.head[:0], head...)
		w.write(string(headPiece), r.appendCounters(head))
	}
}

// EraseSaved hands remove the name of every piece that SaveChanges has stored.
// It is the last thing to do with a run.
func (r *Run) EraseSaved(remove func(name string)) {
	r.Stop(Cancelled) // which gives up its messages, memory and timers
	c := r.changes
	for ticket, kept := range c.letters {
		if !kept {
			remove(pieceName(letterPiece, ticket))
		}
	}
	for key, open := range r.splits {
		if open.mark.stored {
			remove(splitPieceName(key))
		}
	}
	for _, name := range append(c.gone, c.litter...) {
		remove(name)
	}
	if c.head != nil {
		remove(string(headPiece))
	}
	r.changes = nil
}

type pieceWriter struct {
	put    func(name string, data []byte)
	buffer node.Encoder // empty
	wrote  bool
}

func (w *pieceWriter) write(name string, data node.Encoder) {
	w.put(name, data)
	if w.wrote = true; data != nil {
		w.buffer = data[:0]
	}
}

// task writes the message once, however often its progress changes.
func (w *pieceWriter) task(t *task) {
	if !t.mark.stored {
		w.write(pieceName(messagePiece, t.ticket), w.buffer.Text(t.stage.node.ID).Bool(t.mark.redriven).Item(&t.item))
	}
	t.mark.listed, t.mark.stored, t.mark.begun = 0, true, t.phase != InQueue
	if !t.mark.begun {
		return
	}
	e := w.buffer.Count(int(t.phase)).Count(t.attempt).Time(t.due.dueAt()).Time(t.attemptTimer.dueAt()).
		Error(t.err).Bool(t.expired).Uint(t.emitted).Numbers(t.used).Split(t.split).Bool(t.opened).Bool(t.resumption != nil)
	if wait := t.resumption; wait != nil {
		e = e.Time(wait.Until).Text(wait.Signal).Bool(wait.Room).Bytes(wait.State).Bool(wait.Signalled).Bytes(wait.Answer)
	}
	for i := range t.outputs {
		out := &t.outputs[i]
		e = e.Text(out.port).Item(&out.item).Route(out.from).Bool(out.noParts)
	}
	w.write(pieceName(progressPiece, t.ticket), e)
}

// entry writes only the messages that were held since the last save.
func (w *pieceWriter) entry(s *stage, e *Entry) {
	m := &e.mark
	if !m.stored || e.Value != nil {
		w.write(pieceName(entryPiece, m.serial), w.buffer.Text(s.node.ID, e.Key).Bytes(e.Value))
	}
	for m.stored = true; int(m.held) < len(e.Held); m.batches++ {
		batch := w.buffer
		for ; int(m.held) < len(e.Held) && len(batch) < heldBatchBytes; m.held++ {
			batch = batch.Item(&e.Held[m.held])
		}
		w.write(heldPieceName(m.serial, m.batches), batch)
	}
}

// split leaves the counts out: they change with every part, and follow from the other pieces.
func (w *pieceWriter) split(open *openSplit) {
	open.mark.stored = true
	e := w.buffer.Split(open.split).Text(open.splitter.ID)
	for i, rejoiner := range open.splitter.rejoiners {
		e = e.Text(rejoiner.ID).Bool(open.live[i] == over)
	}
	w.write(splitPieceName(open.split.Key), e)
}

func (r *Run) appendHead(e node.Encoder) node.Encoder {
	if e = e.Bool(r.inputClosed).Bool(r.paused); r.paused {
		e = e.Time(r.pausedAt)
	}
	e = e.Count(len(r.stages))
	for _, s := range r.stages {
		e = e.Text(s.node.ID, s.node.Type.Name).Uint(s.node.fingerprint()).Count(int(s.status)).Time(s.started).Time(s.ended).
			Labels(s.notes).Uint(s.ownCalls).Time(s.deadlineTimer.dueAt()).Int(int64(s.idleTimeout)).Count(len(s.failures))
		for _, at := range s.failures {
			e = e.Time(at)
		}
		if e = e.Bool(s.failure != nil); s.failure != nil {
			e = e.Text(s.failure.Node.ID).Count(s.failure.Attempts).Bool(s.failure.TimedOut).Error(s.failure.Err)
		}
	}
	return e
}

func (r *Run) appendCounters(e node.Encoder) node.Encoder {
	left := r.deadlineLeft
	if r.deadline.pending() {
		left = r.deadline.at.Sub(r.clockReading())
	}
	e = e.Uint(r.pushes, r.tickets, r.changes.serial).Int(int64(left))
	for _, s := range r.stages {
		e = e.Uint(s.counts.In, s.counts.Out, s.counts.Failed, s.counts.Dropped)
	}
	return e
}

// fingerprint changes with the node's own options, but not with its policy.
func (n *Node) fingerprint() (sum uint64) {
	for _, m := range n.Definition.Config.Members {
		if m.Key != "engine" {
			sum += mixValue(mixText(0, m.Key), m.Value)
		}
	}
	return sum
}

func mixValue(sum uint64, v *document.Value) uint64 {
	sum = mixText(sum+uint64(v.Kind), v.Text)
	for _, item := range v.Items {
		sum = mixValue(sum, item)
	}
	for _, m := range v.Members {
		sum = mixValue(mixText(sum, m.Key), m.Value)
	}
	return sum
}

// mixText is FNV-1a, without the allocations of hash/fnv.
func mixText(sum uint64, text string) uint64 {
	const prime = 1099511628211
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * prime
	}
	return (sum + 1) * prime
}
