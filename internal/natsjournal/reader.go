package natsjournal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A reader counts as current for this many leases after the stream was last known to be no further on.
const leasesCurrent = 2

// ErrGap lies under the error of a reader whose next batch has left the stream.
var ErrGap = errors.New("the stream lacks what lies")

// Reader follows the stream from a tip, and knows when the journal has no writer.
// It is for one goroutine, except where it says otherwise.
type Reader struct {
	journal *Journal
	bus     uint64
	tip     journal.Tip
	draft   journal.Draft
	body    []byte // the parts so far of the next batch
	packer  packer

	feed    *feed
	end     End  // as far as the feed has come
	found   bool // the feed has reached the tip
	last    bool // it had nothing more
	heard   time.Time
	stalled time.Time // since when the stream is known to have more

	proof   sighting // the reader is current as of this, once it has come as far
	current deadline
	trouble atomic.Pointer[problem.Problem]
}

// Read returns a reader of the batches after a tip.
func (j *Journal) Read(bus uint64, after journal.Tip) *Reader {
	return &Reader{journal: j, bus: bus, tip: after, heard: time.Now()}
}

// Next waits a moment for a slot. If that ends a batch it returns it, valid until the
// next call, and otherwise nil. It rides out any fault of NATS, so an error is final.
func (r *Reader) Next(ctx context.Context) (*journal.Draft, error) {
	const glancesPerLease = 50
	glance := min(r.journal.options.Lease/glancesPerLease, 20*time.Millisecond)
	if r.feed == nil {
		if err := r.open(ctx); problem.Has(err, problem.Unavailable) {
			r.trouble.Store(problem.From(err, problem.Unavailable))
			r.journal.failing.Store(true)
			pause(ctx, 5*glance)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	number, raw, last, err := r.feed.next(glance)
	switch seen := r.journal.sighting.Load(); {
	case number != 0:
		r.end.number, r.last, r.heard, r.stalled = number, last, time.Now(), time.Time{}
		whole, err := r.take(raw)
		if err != nil {
			return nil, r.journal.faultAt(number, err)
		}
		if r.gauge(seen); whole {
			return &r.draft, nil
		}
	case err != nil || !r.stalled.IsZero() && time.Since(r.stalled) > r.journal.options.answerTime()/2:
		r.Close()
	case seen.err == nil && seen.last != r.end.number && seen.asked.After(r.heard):
		if r.stalled.IsZero() {
			r.stalled = time.Now()
		}
	default:
		r.stalled = time.Time{}
		r.gauge(seen)
	}
	return nil, nil
}

// open starts a feed at the tip's own slot or before, so that the stream is seen to go through the tip.
func (r *Reader) open(ctx context.Context) error {
	from, _, err := r.journal.lastPartOf(ctx, r.tip.Batch)
	if err == nil {
		r.feed, err = r.journal.openFeed(ctx, from)
	}
	if err == nil {
		r.end, r.found, r.last, r.body, r.stalled, r.proof = End{}, false, false, nil, time.Time{}, sighting{}
	}
	return err
}

func (r *Reader) take(raw []byte) (whole bool, _ error) {
	s, err := readSlot(raw)
	switch {
	case errors.Is(err, errStray):
		r.journal.options.Logger.Warn("passing over a message in the stream that is not Ordo's", "number", r.end.number)
		r.body = r.body[:0]
		return false, nil
	case err != nil:
		return false, err
	case s.bus != r.bus:
		return false, problem.New(problem.Conflict, "the stream holds bus %d, and this node's folder bus %d", s.bus, r.bus).
			Fix("check --journal and cluster.name, or give the node an empty folder")
	case s.term < r.end.last.term:
		return false, damaged("a writer of term %d got past the fences of term %d", s.term, r.end.last.term)
	case s.before.Batch > r.tip.Batch:
		return false, damaged("%w between messages %d and %d", ErrGap, r.tip.Sequence, s.before.Sequence+1)
	}
	r.end.Bus, r.end.Tip, r.end.last = s.bus, s.after(), s
	r.end.last.data = nil
	switch {
	case s.before == r.tip:
		r.found, r.end.Tip = true, r.tip
		return r.gather(&s)
	case !r.found && s.after() == r.tip:
		r.found = true
	case r.found || s.after().Batch >= r.tip.Batch:
		return false, problem.New(problem.Corrupt, "the stream and this node's copy differ at or before message %d, so NATS has lost writes or the stream was replaced", r.tip.Sequence).
			Fix("keep the folder, which may hold messages that the stream lacks, and start the node with an empty one")
	}
	return false, nil
}

// gather adds a slot to the batch in hand. Any slot but its next part drops that batch.
func (r *Reader) gather(s *slot) (whole bool, _ error) {
	if s.kind != part || int(s.offset) != len(r.body) {
		r.body = r.body[:0]
	}
	if s.kind != part || int(s.offset) != len(r.body) {
		return false, nil
	}
	body := s.data
	if s.offset > 0 || !s.ends() {
		r.body = append(r.body, s.data...)
		body = r.body
	}
	if !s.ends() {
		return false, nil
	}
	r.draft.Reset()
	r.draft.Add(nil, uint64(s.count))
	read := addPlain
	if s.packed != 0 {
		read = r.packer.unpack
	}
	if !read(body, int(s.recordsSize), &r.draft) || r.draft.After(r.tip).Tip != s.after() {
		return false, damaged("the batch with messages %d to %d does not match its checksum", r.tip.Sequence+1, s.after().Sequence)
	}
	r.tip, r.end.Tip, r.body = s.after(), s.after(), sized(r.body, 0)
	return true, nil
}

var (
	errCatchingUp = problem.New(problem.Unavailable, "this node is catching up with the journal").Fix("try again, or another node")
	errNoWriter   = problem.New(problem.Unavailable, "no node is active").Fix("try again")
	errMoving     = problem.New(problem.Unavailable, "the bus is being moved").Fix("wait for `ordo cluster import` to end, or run it again")
)

// gauge notes how current the reader is. It goes by the leader's word and not by
// what has just arrived, which may have lain in a buffer. A leader with no quorum
// still answers, so only an answer in which the stream has grown counts.
func (r *Reader) gauge(seen *sighting) {
	if r.proof.grew.IsZero() || r.end.number >= seen.last {
		r.proof = *seen
	}
	if r.found && !r.proof.grew.IsZero() && r.end.number >= r.proof.last {
		r.current.set(r.proof.grew.Add(leasesCurrent * r.journal.options.Lease))
		r.proof = sighting{}
	}
	switch {
	case r.end.Move() != 0:
		r.trouble.Store(errMoving)
	case r.end.number < seen.last:
		r.trouble.Store(errCatchingUp)
	case !r.found && r.end.Bus != 0:
		r.trouble.Store(r.journal.fault(problem.New(problem.Unavailable,
			"the stream ends at message %d and this node's copy at %d, so NATS has lost writes", r.end.Tip.Sequence, r.tip.Sequence).
			Fix("stop the nodes, and put back the copy that has the most with `ordo cluster import`")))
	default:
		r.trouble.Store(errNoWriter)
	}
}

// Current fails unless the reader has all that was stored a moment ago. Any goroutine may call it.
func (r *Reader) Current() error {
	if !r.current.passed() {
		return nil
	}
	if p := r.journal.sighting.Load().err; p != nil {
		return p
	}
	if p := r.trouble.Load(); p != nil {
		return p
	}
	return errCatchingUp
}

// Silence returns how long ago a slot last came.
func (r *Reader) Silence() time.Duration { return time.Since(r.heard) }

// Tip returns that of the last batch that was read.
func (r *Reader) Tip() journal.Tip { return r.tip }

// Passed reports whether the reader has come to anything after an earlier end.
func (r *Reader) Passed(end End) bool { return r.end.number > end.number }

// Base returns the last message that the writer's retention had taken, as of the last slot.
func (r *Reader) Base() uint64 { return r.end.last.base }

// Vacant returns the stream's end if the reader is there, and its writer has resigned, is this process, or has been silent for its lease.
func (r *Reader) Vacant() (End, bool) {
	seen, last := r.journal.sighting.Load(), &r.end.last
	there := seen.err == nil && seen.last == r.end.number
	switch {
	case r.feed == nil || !r.found:
		return End{}, false
	case last.move == 0 && (last.kind == resign || last.writer == r.journal.writer):
		return r.end, there || r.last && seen.err == nil
	case last.kind == resign:
		return r.end, there && seen.asked.After(r.heard)
	}
	// An outage of NATS silences the writer too, and it should have the first chance afterwards.
	return r.end, there && time.Since(r.heard) >= last.lease && time.Since(seen.since) >= last.lease
}

// Close frees the reader's consumer. Next opens another.
func (r *Reader) Close() {
	if r.feed != nil {
		r.feed.close()
		r.feed = nil
	}
}
