package relay

import "github.com/ordo-bus/ordo/internal/wire"

const (
	// frameBytes is the size past which a frame is ended.
	frameBytes = 60 << 10
	// A subscriber has two buffers, one filling while it sends the other. Each
	// may always grow to the first size; past that all share one budget.
	freeBufferBytes = 16 << 10
	maxBufferBytes  = 8 << 20
	allBufferBytes  = 128 << 20
)

// liveFrames is a buffer of KindLive frames, the last of which may be open.
type liveFrames struct {
	data  []byte
	open  bool
	start int // of the open frame
}

func (f *liveFrames) add(r wire.Record, relayNanoTime int64) {
	if !f.open {
		f.data, f.start = wire.BeginLive(f.data, relayNanoTime)
		f.open = true
	}
	f.data = append(f.data, r...)
	if len(f.data)-f.start >= frameBytes {
		f.end(r.Sequence())
	}
}

func (f *liveFrames) end(through uint64) {
	if f.open {
		f.data, f.open = wire.EndLive(f.data, f.start, through), false
	}
}

// mark ends the buffer with word that the stream is complete through a number.
func (f *liveFrames) mark(through uint64) {
	if !f.open {
		f.data, f.start = wire.BeginLive(f.data, 0)
		f.open = true
	}
	f.end(through)
}

// inbox is the part of a subscription that Apply writes, under the relay's lock.
type inbox struct {
	frames liveFrames
	// joined means that every selected record is added. It ends when the buffer is full.
	joined bool
	// through is how far the frames are complete; while joined, at least that far.
	through uint64
	after   uint64 // the frames hold nothing numbered this or lower
	touched bool
	wake    chan struct{}
}

func (s *Subscription) push(r wire.Record, relayNanoTime int64) {
	in := &s.inbox
	sequence := r.Sequence()
	if !in.joined || sequence == in.through {
		return
	}
	if !in.touched {
		in.touched = true
		s.relay.touched = append(s.relay.touched, s)
	}
	need := len(in.frames.data) + wire.FrameHeaderSize + wire.LiveHeaderSize + len(r)
	if need > cap(in.frames.data) && !s.grow(need) {
		in.joined, in.through = false, sequence-1
		in.frames.end(in.through)
		s.relay.overflowed[s] = struct{}{}
		return
	}
	in.frames.add(r, relayNanoTime)
	in.through = sequence
}

func (s *Subscription) grow(need int) bool {
	old := s.inbox.frames.data
	size := min(max(2*need, 1<<10), maxBufferBytes)
	if need <= freeBufferBytes {
		size = min(size, freeBufferBytes)
	} else if need > size || !s.relay.makeRoom(size-cap(old)) {
		return false
	}
	s.relay.bufferBytes += size - cap(old)
	s.inbox.frames.data = append(make([]byte, 0, size), old...)
	return true
}

// makeRoom reports whether the budget has this much left, if need be after
// taking the buffers of those that have fallen behind: they will read the
// journal anyway, and must not leave the others without.
func (r *Relay) makeRoom(bytes int) bool {
	for s := range r.overflowed {
		if r.bufferBytes+bytes <= allBufferBytes {
			break
		}
		in := &s.inbox
		r.bufferBytes -= cap(in.frames.data)
		in.frames, in.through = liveFrames{}, in.after
		delete(r.overflowed, s)
	}
	return r.bufferBytes+bytes <= allBufferBytes
}

// release hands over what one Apply added.
func (s *Subscription) release(through uint64) {
	in := &s.inbox
	in.touched = false
	in.frames.end(through)
	select {
	case in.wake <- struct{}{}:
	default:
	}
}
