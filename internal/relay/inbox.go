package relay

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
)

// frameBytes is the size past which a frame is ended.
const frameBytes = 60 << 10

// liveFrames is a buffer of KindLive frames, the last of which may be open.
type liveFrames struct {
	data          []byte
	open          bool
	start         int // of the open frame
	relayNanoTime int64
	last          uint64
}

// add appends records, of which the last has this number.
func (f *liveFrames) add(records []byte, last uint64, relayNanoTime int64) {
	if f.open && (relayNanoTime != f.relayNanoTime || len(f.data)-f.start >= frameBytes) {
		f.mark(f.last)
	}
	if !f.open {
		f.data, f.start = wire.BeginLive(f.data, relayNanoTime)
		f.open, f.relayNanoTime = true, relayNanoTime
	}
	f.data, f.last = append(f.data, records...), last
}

// mark ends the buffer with word that the stream is complete through a number.
func (f *liveFrames) mark(through uint64) {
	if !f.open {
		f.data, f.start = wire.BeginLive(f.data, 0)
	}
	f.data, f.open = wire.EndLive(f.data, f.start, through), false
}

// inbox is the part of a subscription that Apply writes, under the relay's lock.
type inbox struct {
	spans []span
	taken int // spans before this one are spent
	// joined means that every selected record is added. It ends when the subscriber falls too far behind.
	joined bool
	// through is how far the spans are complete; while joined, at least that far.
	through uint64
	after   uint64 // they hold nothing numbered this or lower
	asleep  bool   // the subscriber has found it empty, and waits for wake
	wake    chan struct{}
}

func (in *inbox) waiting() []span { return in.spans[in.taken:] }

func (in *inbox) nudge() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) backlogged() bool {
	const much, long = recentBytes / 8, 5 * time.Second
	waiting, bytes := in.waiting(), 0
	for i := 0; i < len(waiting) && bytes < much; i++ {
		bytes += int(waiting[i].to - waiting[i].from)
	}
	return bytes >= much || len(waiting) > 0 && time.Since(time.Unix(0, waiting[0].relayNanoTime)) >= long
}

// push adds records. One that was too large to keep comes alone, and has no block.
func (s *Subscription) push(record *span) {
	in := &s.inbox
	if !in.joined || record.last == in.through {
		return
	}
	if in.asleep {
		in.asleep = false
		s.relay.woken = append(s.relay.woken, s)
	}
	if record.block == nil {
		in.joined, in.through = false, record.last-1
		return
	}
	in.through = record.last
	if n := len(in.spans); n > in.taken {
		if last := &in.spans[n-1]; last.to == record.from && !last.framed && last.block == record.block &&
			last.relayNanoTime == record.relayNanoTime && last.to-last.from < frameBytes {
			last.to, last.last = record.to, record.last
			return
		}
	}
	in.spans = append(in.spans, *record)
	record.block.spans++
	s.relay.recent.bytes += spanBytes
}

// spend gives up the inbox's first spans. It needs the lock.
func (s *Subscription) spend(count int) {
	in := &s.inbox
	spent := in.waiting()[:count]
	for i := range spent {
		spent[i].block.spans--
	}
	clear(spent)
	s.relay.recent.bytes -= count * spanBytes
	if in.taken += count; in.taken > len(in.spans)/2 {
		left := copy(in.spans, in.waiting())
		clear(in.spans[left:])
		in.spans, in.taken = in.spans[:left], 0
	}
}

// dropInbox leaves the subscriber to read the journal. It needs the lock.
func (s *Subscription) dropInbox() {
	in := &s.inbox
	s.spend(len(in.waiting()))
	in.spans, in.joined, in.through = nil, false, in.after
}

// delivery is what one call of Next takes from the inbox. It is pooled, so a
// subscriber that is waiting holds no buffer, and the one it gets is warm.
type delivery struct {
	spans  []span
	bytes  int // of the spans' records
	frames []byte
	lender *block // set if the spans go out as they lie there
}

func (d *delivery) size() int { return cap(d.frames) + cap(d.spans)*spanBytes }

// deliveries is those not in use. It has a lock of its own, so that giving one back never waits for Apply.
type deliveries struct {
	mu    sync.Mutex
	spare []*delivery
	bytes int // of their buffers
}

func (p *deliveries) get() *delivery {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) == 0 {
		return new(delivery)
	}
	d := p.spare[len(p.spare)-1]
	p.spare[len(p.spare)-1], p.spare = nil, p.spare[:len(p.spare)-1]
	p.bytes -= d.size()
	return d
}

func (p *deliveries) put(d *delivery) {
	const mostSpareBytes = 16 << 20
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes+d.size() <= mostSpareBytes && cap(d.frames) <= 2*longStrideBytes {
		p.spare, p.bytes = append(p.spare, d), p.bytes+d.size()
	}
}

// nextLive waits for the inbox. It returns nil if the subscription has fallen
// behind and must replay, or if ctx has ended.
func (s *Subscription) nextLive(ctx context.Context) []byte {
	s.pace.wait(ctx)
	for quiet := false; ; {
		through, behind := s.takeInbox(quiet)
		switch {
		case behind:
			return nil
		case s.delivery != nil:
			return s.delivery.gather(through)
		case quiet:
			return s.progress(through)
		}
		if quiet = s.sleep(ctx); ctx.Err() != nil {
			return nil
		}
	}
}

// sleep waits for the inbox, and reports whether Next should return even if that is empty.
func (s *Subscription) sleep(ctx context.Context) (due bool) {
	if s.outlet != nil {
		s.awake.Unlock()
		defer func() {
			s.awake.Lock()
			due, s.outletStuck = due || s.outletStuck, false
		}()
	}
	select {
	case <-s.inbox.wake:
	case <-s.ticker.C:
		return true
	case <-ctx.Done():
	}
	return false
}

// takeInbox moves some spans, if there are any, to a delivery, and returns how far that completes the stream.
func (s *Subscription) takeInbox(quiet bool) (through uint64, behind bool) {
	r, in := s.relay, &s.inbox
	r.mu.Lock()
	defer r.mu.Unlock()
	if in.joined {
		in.through = r.head
	}
	waiting := in.waiting()
	count, bytes, lendable := 0, 0, s.lendable()
	for ; count < cmp.Or(lendable, len(waiting)) && bytes < s.stride; count++ {
		bytes += int(waiting[count].to - waiting[count].from)
		if count == 0 || waiting[count].block != waiting[count-1].block {
			waiting[count].block.readers.Add(1)
		}
	}
	if through = in.through; count < len(waiting) {
		through = waiting[count-1].last
	}
	in.after, s.caughtUp = through, in.joined && count == 0
	s.position.Store(through)
	switch in.asleep = s.caughtUp; {
	case count > 0:
		s.delivery = r.deliveries.get()
		s.delivery.spans, s.delivery.bytes = append(s.delivery.spans, waiting[:count]...), bytes
		if lendable > 0 {
			s.delivery.lender = r.recent.lend(waiting[0].block)
		}
		s.spend(count)
		s.pace.took(&r.crowd, bytes)
	case !in.joined:
		s.replayTo, in.joined, in.through, in.after = r.head, true, r.head, r.head
		return through, true
	default:
		const mostIdleSpans = 256
		if s.handled.Store(through); quiet && cap(in.spans) > mostIdleSpans {
			in.spans = nil
		}
	}
	return through, false
}

// gather copies the spans into frames, and lets go of their blocks.
func (d *delivery) gather(through uint64) []byte {
	if d.lender != nil {
		return d.borrowed()
	}
	frames := liveFrames{data: slices.Grow(d.frames[:0], d.bytes)}
	for i, s := range d.spans {
		frames.add(s.block.data[s.from:s.to], s.last, s.relayNanoTime)
		if i+1 == len(d.spans) || d.spans[i+1].block != s.block {
			s.block.readers.Add(-1)
		}
	}
	frames.mark(through)
	clear(d.spans)
	d.spans, d.frames = d.spans[:0], frames.data
	return d.frames
}

// releaseDelivery is called once the frames of the last delivery are no longer in use.
func (s *Subscription) releaseDelivery() {
	if s.delivery != nil {
		s.endLoan()
		s.relay.deliveries.put(s.delivery)
	}
	s.delivery = nil
}
