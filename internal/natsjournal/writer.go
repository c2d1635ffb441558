package natsjournal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Writer stores batches for one term, and beats while there are none. It is safe for any number of goroutines.
type Writer struct {
	journal   *Journal
	bus, term uint64
	base      func() uint64
	lease     deadline
	life      context.Context // ends with the term, for its cause
	end       context.CancelCauseFunc
	beating   sync.WaitGroup
	stale     atomic.Uint64 // beats before this slot may be purged

	mu     sync.Mutex // held while slots are unconfirmed
	move   Move
	tip    journal.Tip
	packer packer
	flight
}

var errResigned = problem.New(problem.Unavailable, "this node has handed over").Fix("try again")

func newWriter(j *Journal, at End, term Term) *Writer {
	w := &Writer{journal: j, bus: at.Bus, term: at.number + window, base: term.Base, move: term.Move, tip: at.Tip}
	w.confirmed, w.sent = w.term, w.term
	return w
}

func (w *Writer) begin(claimed time.Time) (err error) {
	conn := w.journal.conn
	w.inbox, w.acks = conn.NewInbox(), make(chan *nats.Msg, 4*window)
	if w.replies, err = conn.ChanSubscribe(w.inbox+".*.*", w.acks); err != nil {
		return err
	}
	w.renew(claimed)
	w.life, w.end = context.WithCancelCause(context.Background())
	if !w.journal.unbeating {
		w.beating.Go(w.keepBeating)
	}
	return nil
}

// renew runs the lease from when a confirmed slot was first sent. No reader saw it
// earlier, so none claims before the lease is over. A tenth is left for clocks that differ in speed.
func (w *Writer) renew(sent time.Time) {
	lease := w.journal.options.Lease
	w.lease.set(sent.Add(lease - lease/10))
	w.journal.progressed()
}

func (w *Writer) slot(k kind) *slot {
	s := &slot{kind: k, move: w.move, lease: w.journal.options.Lease, bus: w.bus, term: w.term, writer: w.journal.writer, before: w.tip}
	if w.base != nil {
		s.base = w.base()
	}
	return s
}

// Current fails unless no other term can have begun.
func (w *Writer) Current() error {
	if err := context.Cause(w.life); err != nil || !w.lease.passed() {
		return err
	}
	return w.journal.explain(context.DeadlineExceeded)
}

// Life ends with the term. Its cause says why.
func (w *Writer) Life() context.Context { return w.life }

// Append returns once a majority has the batch, which must follow the last.
// After an error it may be stored or not, and the term is over.
func (w *Writer) Append(batch journal.Batch) error {
	began := time.Now()
	if err := w.AppendAll(func(add func(journal.Batch) error) error { return add(batch) }); err != nil {
		return err
	}
	w.journal.counters.batches.Add(1)
	w.journal.counters.nanos.Add(uint64(time.Since(began)))
	return nil
}

// AppendAll is Append for all that batches adds, with several on their way at once.
func (w *Writer) AppendAll(batches func(add func(journal.Batch) error) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.settle(batches(w.add))
}

func (w *Writer) add(batch journal.Batch) error {
	if batch.Before != w.tip {
		return problem.New(problem.Internal, "batch %d does not follow the stream's last, %d", batch.Batch, w.tip.Batch)
	}
	s := w.slot(part)
	body, packed := w.packer.pack(&batch)
	if packed {
		s.packed = 1
	}
	s.checksum, s.count = batch.Checksum, uint32(batch.Sequence-batch.Before.Sequence)
	s.recordsSize, s.bodySize = uint32(len(batch.Records)), uint32(len(body))
	for most := w.partBytes(); ; s.offset += uint32(most) {
		rest := body[s.offset:]
		s.data = rest[:min(most, len(rest))]
		if err := w.push(s); err != nil || s.ends() {
			w.tip = batch.Tip
			return err
		}
	}
}

func (w *Writer) partBytes() int {
	return int(min(mostPartBytes, max(w.journal.conn.MaxPayload()-headroom, headroom)))
}

// settle waits until all is confirmed. Any error ends the term.
func (w *Writer) settle(err error) error {
	if err == nil {
		err = w.await(w.sent)
	}
	if err != nil {
		w.end(err)
	}
	return err
}

func (w *Writer) keepBeating() {
	const beatsKept = 4096
	every := w.journal.options.beat()
	var marked uint64
	for beats, wait := 0, every; pause(w.life, wait); {
		w.mu.Lock()
		if wait = every - time.Since(w.lastSent); wait <= 0 {
			_ = w.settle(w.push(w.slot(beat))) // an error ends the term
			if beats++; beats%beatsKept == 1 {
				w.stale.Store(marked)
				marked = w.confirmed
			}
			wait = every - time.Since(w.lastSent)
		}
		w.mu.Unlock()
	}
}

// Resign ends the term, and tells readers that they need not wait for the lease.
// Nothing may be served from it afterwards, even if it fails.
func (w *Writer) Resign() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lease.set(start)
	w.resigning = true
	err := w.settle(w.push(w.slot(resign)))
	w.end(errResigned)
	return err
}

// Open is Resign for a move in, after which nodes may take the journal up.
func (w *Writer) Open() error {
	w.mu.Lock()
	w.move = 0
	w.mu.Unlock()
	return w.Resign()
}

// End ends the term without a word, so readers wait for its lease.
func (w *Writer) End(why error) { w.end(why) }

// Close ends the term without a word, and frees the writer.
func (w *Writer) Close() {
	w.end(errResigned)
	w.beating.Wait()
	_ = w.replies.Unsubscribe() // it fails only with the connection
}
