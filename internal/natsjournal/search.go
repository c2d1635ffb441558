package natsjournal

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// End is the stream's end, at one moment. A claim succeeds only if it still is.
type End struct {
	// Bus is 0 if the stream has never had a slot.
	Bus uint64
	// Tip is exact only from Reader.Vacant. Otherwise it is where to read from to get that: a stray may have taken a part of a later batch.
	Tip journal.Tip

	number uint64 // of the last message
	last   slot   // the last that is Ordo's
}

// Move says whether the bus is being moved in or has been moved out, or is 0.
func (e End) Move() Move { return e.last.move }

// End reads the stream's end.
func (j *Journal) End(ctx context.Context) (End, error) {
	asking, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	info, err := j.info(asking)
	if err != nil {
		return End{}, j.explain(err)
	}
	end := End{number: info.State.LastSeq}
	for at := end.number; at >= info.State.FirstSeq && at > 0; at-- {
		s, err := j.slotAt(ctx, at)
		if errors.Is(err, errStray) {
			continue
		} else if err != nil {
			return End{}, err
		}
		if end.Tip = s.before; end.Bus == 0 {
			end.Bus, end.last = s.bus, s
		}
		// An import has several batches on their way, so whole ones may lie up to a window beyond a stray.
		if s.move != In || s.kind == fence || end.number-at > window {
			break
		}
	}
	if end.Bus == 0 && info.State.FirstSeq > 1 {
		return End{}, j.fault(problem.New(problem.Corrupt, "the stream has been purged of the whole journal").
			Fix("stop the nodes, delete the stream, and put a node's copy back with `ordo cluster import`"))
	}
	return end, nil
}

func (j *Journal) slotAt(ctx context.Context, number uint64) (slot, error) {
	ctx, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	message, err := j.stream.GetMsg(ctx, number)
	if err != nil {
		return slot{}, j.explain(err)
	}
	s, err := readSlot(message.Data)
	if err != nil {
		return slot{}, j.faultAt(number, err)
	}
	return s, nil
}

func (j *Journal) faultAt(number uint64, err error) *problem.Problem {
	return problem.From(err, problem.Corrupt).In("the NATS stream %s, message %d", j.options.Name, number)
}

// partFrom returns the first part at or after a number, or the number 0.
func (j *Journal) partFrom(ctx context.Context, from uint64) (number uint64, _ slot, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	for {
		message, err := j.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(j.subject(part)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return 0, slot{}, nil
		} else if err != nil {
			return 0, slot{}, j.explain(err)
		}
		if s, err := readSlot(message.Data); err == nil {
			return message.Sequence, s, nil
		} else if !errors.Is(err, errStray) {
			return 0, slot{}, j.faultAt(message.Sequence, err)
		}
		from = message.Sequence + 1
	}
}

// lastPartOf returns the number of the last part of any batch up to this one, and that part, or 0.
func (j *Journal) lastPartOf(ctx context.Context, batch uint64) (found uint64, last slot, _ error) {
	if batch == 0 {
		return 0, slot{}, nil
	}
	asking, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	newest, err := j.stream.GetLastMsgForSubject(asking, j.subject(part))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, slot{}, nil
	} else if err != nil {
		return 0, slot{}, j.explain(err)
	}
	if s, err := readSlot(newest.Data); err == nil && s.before.Batch < batch {
		return newest.Sequence, s, nil
	}
	for low, high := uint64(1), newest.Sequence; low < high; {
		middle := low + (high-low)/2
		switch number, s, err := j.partFrom(ctx, middle); {
		case err != nil:
			return 0, slot{}, err
		case number != 0 && s.before.Batch < batch:
			found, last, low = number, s, number+1
		default:
			high = middle
		}
	}
	return found, last, nil
}
