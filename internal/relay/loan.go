package relay

import "github.com/ordo-bus/ordo/internal/wire"

// A long run of records is kept as a frame, so that any number of subscribers
// can be lent the very same bytes, and none need copy them.
const (
	leastFramedBytes = 8 << 10
	liveHeaderBytes  = wire.FrameHeaderSize + wire.LiveHeaderSize
	// A subscriber that stalls keeps its block in memory, so only this many are lent at a time.
	mostLentBlocks = 16
)

// lendable returns how many of the inbox's first spans are frames that lie side by side, or 0. It needs the lock.
func (s *Subscription) lendable() (count int) {
	waiting := s.inbox.waiting()
	if len(waiting) == 0 || !waiting[0].framed || s.stride > stepBytes {
		return 0
	}
	b := waiting[0].block
	if b.loans.Load() == 0 && s.relay.recent.lent.Load() >= mostLentBlocks {
		return 0
	}
	for count = 1; count < len(waiting) && waiting[count-1].to-waiting[0].from < stepBytes; count++ {
		if next := &waiting[count]; !next.framed || next.block != b || next.from != waiting[count-1].to+liveHeaderBytes {
			break
		}
	}
	if count == len(waiting) && waiting[count-1].last != s.inbox.through {
		return count - 1 // the last frame must say how far the stream is complete
	}
	return count
}

func (m *recent) lend(b *block) *block {
	if b.loans.Add(1) == 1 {
		m.lent.Add(1)
	}
	return b
}

// borrowed returns the frames where they lie, with no room to append to.
func (d *delivery) borrowed() []byte {
	from, to := d.spans[0].from-liveHeaderBytes, d.spans[len(d.spans)-1].to
	clear(d.spans)
	d.spans = d.spans[:0]
	return d.lender.data[from:to:to]
}

func (s *Subscription) endLoan() {
	b := s.delivery.lender
	if s.delivery.lender = nil; b == nil {
		return
	}
	if b.loans.Add(-1) == 0 {
		s.relay.recent.lent.Add(-1)
	}
	b.readers.Add(-1)
}
