package client

import (
	"context"
	"time"

	"github.com/ordo-bus/ordo/internal/wire"
)

// A frame up to this size fits in any socket's buffer, so writing it to an idle connection never blocks.
const smallFrameBytes = 4 << 10

// All here but writeWhenWoken need the publisher's lock.

// wakeWriter sees to it that what is due gets written, and its answer read.
func (p *publisher) wakeWriter() {
	if p.recallReader(); !p.writing && p.due() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// alone reports whether the queue is one frame of at most this size, with nothing to go before it.
func (p *publisher) alone(size int) bool {
	return len(p.queue) == 1 && p.sent == 0 && !p.writing && p.link != nil && len(p.control) == 0 && len(p.queue[0].data) <= size
}

// writeIfAlone is wakeWriter, but for a frame that it can write in less time than waking takes.
func (p *publisher) writeIfAlone(size int) {
	if p.alone(size) {
		p.write()
	}
	p.wakeWriter()
}

// sendFirst is for a Send that finds nothing unanswered. If it comes straight
// after one that wrote, it is part of a burst, which should share a write.
func (p *publisher) sendFirst(f *frame) {
	const straightAfter = 2 * time.Microsecond
	if f.begun.Sub(p.lastSend) > straightAfter && p.alone(smallFrameBytes) {
		p.write()
		p.lastSend = time.Now()
	}
	p.wakeWriter()
}

// ready returns how much of the queue may be sent. A frame that is still
// filling waits while others are unanswered, so batches grow with the load and no timer is needed.
func (p *publisher) ready() int {
	if p.filling != nil && len(p.queue) > 1 {
		return len(p.queue) - 1
	}
	return len(p.queue)
}

func (p *publisher) due() bool { return p.link != nil && (len(p.control) > 0 || p.ready() > p.sent) }

func (p *publisher) writeWhenWoken(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
			p.mu.Lock()
			for !p.writing && p.due() {
				p.write()
			}
			p.mu.Unlock()
		}
	}
}

// write sends some of what is due. It lets go of the lock meanwhile.
func (p *publisher) write() {
	var held [len(p.pieces) - 1]*frame
	l, frames := p.link, held[:copy(held[:], p.queue[p.sent:p.ready()])]
	p.unwritten = p.pieces[:0]
	if len(p.control) > 0 {
		p.unwritten, p.control = append(p.unwritten, p.control), nil
	}
	for _, f := range frames {
		if f == p.filling {
			p.filling = nil
		}
		wire.PutPublishHeader(f.data[wire.FrameHeaderSize:], f.first, p.acked)
		p.unwritten, f.everSent, f.inWrite = append(p.unwritten, wire.EndFrame(f.data, 0)), true, true
	}
	p.sent, p.writing = p.sent+len(frames), true
	p.recallReader()
	p.mu.Unlock()
	if _, err := p.unwritten.WriteTo(l.socket); err != nil {
		l.close() // the reader finds out, and starts again
	}
	p.mu.Lock()
	p.writing = false
	for _, f := range frames {
		if f.inWrite = false; f.outcomes != nil {
			p.recycle(f)
		}
	}
}
