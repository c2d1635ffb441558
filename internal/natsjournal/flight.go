package natsjournal

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// A writer that has had nothing confirmed for this many leases gives its term up.
	leasesToGiveUp = 3
	// It doubts its slots after this part of a lease, or after a refusal, but no sooner than the second.
	doubtsPerLease, mostDoubtsPerLease = 4, 20
)

// flight is a writer's slots on their way. It is guarded by the writer's lock.
type flight struct {
	confirmed uint64 // every slot up to this one is stored, and the writer's own
	sent      uint64
	slots     [window]flying // by number
	lastSent  time.Time
	resigning bool

	// An answer's subject is the inbox, the round and the slot's number. A round ends with each doubt.
	inbox   string
	round   uint64
	acks    chan *nats.Msg
	replies *nats.Subscription
}

type flying struct {
	subject   string
	raw       []byte
	firstSent time.Time
	stored    bool
}

// ErrDeposed lies under the error of a writer whose slot another has taken.
var ErrDeposed = errors.New("another node has taken over")

// push sends the next slot, once it is within the window.
func (w *Writer) push(s *slot) error {
	if err := w.await(w.sent + 1 - window); err != nil {
		return err
	}
	w.sent, w.lastSent = w.sent+1, time.Now()
	f := &w.slots[w.sent%window]
	*f = flying{subject: w.journal.subject(s.kind), raw: s.append(f.raw[:0]), firstSent: w.lastSent}
	w.send(w.sent)
	return nil
}

func (w *Writer) send(number uint64) {
	f := &w.slots[number%window]
	// What is not sent is not confirmed, and so is sent again.
	_ = w.journal.conn.PublishMsg(&nats.Msg{
		Subject: f.subject, Data: f.raw, Reply: w.inbox + "." + strconv.FormatUint(w.round, 10) + "." + strconv.FormatUint(number, 10),
		Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(number-1, 10)}},
	})
}

// await returns once a slot is confirmed. It adds none meanwhile.
func (w *Writer) await(number uint64) error {
	if err := context.Cause(w.life); err != nil || w.confirmed >= number {
		return err
	}
	lease := w.journal.options.Lease
	timer := time.NewTimer(lease / doubtsPerLease)
	defer timer.Stop()
	for progressed, doubted := time.Now(), (time.Time{}); w.confirmed < number; {
		before := w.confirmed
		select {
		case <-w.life.Done():
			return context.Cause(w.life)
		case ack := <-w.acks:
			if err := w.take(ack); err != nil {
				w.journal.failed(err)
				timer.Reset(time.Until(doubted.Add(lease / mostDoubtsPerLease)))
			}
		case <-timer.C:
			if len(w.acks) > 0 { // this process may have been the slow one
				timer.Reset(0)
				continue
			}
			if err := w.readBack(); err != nil {
				return err
			}
			if w.confirmed == before {
				if time.Since(progressed) > leasesToGiveUp*lease {
					return w.journal.explain(context.DeadlineExceeded)
				}
				w.resend()
			}
			doubted = time.Now()
			timer.Reset(lease / doubtsPerLease)
		}
		if w.confirmed > before {
			progressed = time.Now()
			timer.Reset(lease / doubtsPerLease)
		}
	}
	return nil
}

// take notes an answer, and returns a refusal that is news.
func (w *Writer) take(ack *nats.Msg) error {
	round, text, _ := strings.Cut(ack.Subject[len(w.inbox)+1:], ".")
	number, _ := strconv.ParseUint(text, 10, 64)
	if number <= w.confirmed || number > w.sent {
		return nil
	}
	stored, err := readAck(ack)
	if err == nil && stored == number {
		w.confirm(number)
	} else if round != strconv.FormatUint(w.round, 10) {
		return nil
	}
	return err
}

// confirm notes one slot. It says nothing of the one before, which a stray message may have taken.
func (w *Writer) confirm(number uint64) {
	w.slots[number%window].stored = true
	for w.confirmed < w.sent && w.slots[(w.confirmed+1)%window].stored {
		if w.confirmed++; !w.resigning {
			w.renew(w.slots[w.confirmed%window].firstSent)
		}
	}
}

// readBack confirms what was stored without an answer, and fails if a slot is another's.
// A refusal cannot tell those apart: a slot that is sent twice is refused too.
func (w *Writer) readBack() error {
	for w.confirmed < w.sent {
		number := w.confirmed + 1
		ctx, cancel := context.WithTimeout(w.life, w.journal.options.Lease/2)
		message, err := w.journal.stream.GetMsg(ctx, number)
		if cancel(); err != nil {
			break
		}
		if !bytes.Equal(message.Data, w.slots[number%window].raw) {
			if _, err := readSlot(message.Data); errors.Is(err, errStray) {
				return w.journal.faultAt(number, problem.New(problem.Unavailable, "something else published to the stream").
					Fix("let only Ordo publish to %s", w.journal.anySubject()))
			}
			return problem.New(problem.Unavailable, "%w", ErrDeposed).Fix("try again")
		}
		w.confirm(number)
	}
	return nil
}

func (w *Writer) resend() {
	w.round++
	w.journal.failing.Store(true)
	w.journal.counters.resends.Add(1)
	for number := w.confirmed + 1; number <= w.sent; number++ {
		if !w.slots[number%window].stored {
			w.send(number)
		}
	}
}
