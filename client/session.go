package client

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// run keeps the publisher connected, until the client closes or an outage lasts too long.
func (p *publisher) run() {
	err := p.client.persist(p.client.life, func(l *link, healthy func()) error {
		if err := p.open(l); err != nil {
			return err
		}
		// With frames waiting only an answer counts, or one that never gets through would be resent for ever.
		if p.settled() {
			healthy()
		}
		return p.serve(l, healthy)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		err = errClosed
	}
	p.running, p.failure = false, err
	p.failures++
	clear(p.registering)
	p.abandon(err)
	close(p.stopped)
}

func (p *publisher) settled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue) == 0 && len(p.registering) == 0
}

func (p *publisher) overdue() bool {
	const usualAnswer = 500 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue) > 0 && time.Since(p.queue[0].begun) > usualAnswer
}

// open resumes the publisher on a connection, or else starts a new one.
func (p *publisher) open(l *link) error {
	p.mu.Lock()
	request := wire.Open{Publisher: p.id, Resume: p.id != 0}
	p.mu.Unlock()
	if !request.Resume {
		request.Publisher = rand.Uint64() | 1
	}
	if err := l.write(request.Append(nil)); err != nil {
		return err
	}
	body, err := l.await(wire.KindOpened)
	if err != nil {
		return err
	}
	opened, err := wire.ReadOpened(body)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Queued records carry type ids, which a power cut or a restore may have given to other names.
	if request.Resume && (!opened.Known || l.bus != p.bus || !l.names.Covers(p.names)) {
		forgotten := problem.New(problem.Unavailable, "the server no longer knows this publisher").In("%s", l.address).Fix("publish again")
		p.abandon(forgotten)
		return forgotten
	}
	if !request.Resume {
		p.appSequence = max(p.appSequence, opened.LastAppSequence)
	}
	p.id, p.bus, p.maxMessageBytes = request.Publisher, l.bus, l.maxMessageBytes
	p.learn(l)
	p.link, p.sent, p.control = l, 0, nil
	for name, r := range p.registering {
		p.control = wire.Register{Name: name, Schema: r.schema}.Append(p.control)
	}
	p.writeOrWake(false)
	p.announce()
	return nil
}

// serve writes the queue and reads the answers until the connection fails.
func (p *publisher) serve(l *link, healthy func()) (err error) {
	l.frames.Keep(false)
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() { p.writeWhenWoken(ctx) })
	// A node that is cut off from its journal goes on speaking for a while, and answers nothing.
	l.onHeartbeat = func() {
		if p.overdue() {
			l.doubt()
		}
	}
	defer l.trust()
	var outcomes []wire.Outcome
	for err == nil {
		var kind wire.Kind
		var body []byte
		switch kind, body, err = l.read(); kind {
		case wire.KindAck:
			var first uint64
			if first, outcomes, err = wire.ReadAck(body, outcomes[:0]); err == nil {
				err = p.answered(l, first, outcomes)
			}
		case wire.KindRegistered:
			err = p.registered(l, body)
		}
		if err == nil {
			l.trust()
			healthy()
		}
	}
	l.close()
	cancel()
	writer.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link = nil; p.closed {
		return errClosed
	}
	return err
}

func (p *publisher) answered(l *link, first uint64, outcomes []wire.Outcome) error {
	var count, last uint64
	for _, o := range outcomes {
		if count += o.Count; o.Count == 0 {
			first = 0
		} else if o.Refusal == nil {
			last = o.Sequence + o.Count - 1
		}
	}
	if last != 0 {
		p.client.sawWrite(l, last)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sent == 0 || p.queue[0].first != first || p.queue[0].count != count {
		return problem.New(problem.Protocol, "the server answered a frame that was not next").In("%s", l.address)
	}
	p.settle(outcomes)
	if p.sent == 0 && len(p.queue) > 0 {
		p.writeOrWake(false)
	}
	p.announce()
	return nil
}

// writeOrWake sees to it that the queue gets written. Writing here, when the
// connection is idle and so cannot block, saves waking the writer. It needs the lock.
func (p *publisher) writeOrWake(here bool) {
	if here && len(p.queue) == 1 && !p.writing {
		p.write()
	}
	if !p.writing && p.due() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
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

// write sends some of what is due. It needs the lock, which it lets go of meanwhile.
func (p *publisher) write() {
	if !p.due() {
		return
	}
	const mostFrames = 16
	var held [mostFrames]*frame
	l, frames := p.link, held[:copy(held[:], p.queue[p.sent:p.ready()])]
	buffers := make(net.Buffers, 0, len(frames)+1)
	if len(p.control) > 0 {
		buffers, p.control = append(buffers, p.control), nil
	}
	for _, f := range frames {
		if f == p.filling {
			p.filling = nil
		}
		wire.PutPublishHeader(f.data[wire.FrameHeaderSize:], f.first, p.acked)
		buffers, f.everSent, f.inWrite = append(buffers, wire.EndFrame(f.data, 0)), true, true
	}
	p.sent, p.writing = p.sent+len(frames), true
	p.mu.Unlock()
	if _, err := buffers.WriteTo(l.socket); err != nil {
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

// close ends the session, telling the server that nothing will be resent.
func (p *publisher) close() {
	p.mu.Lock()
	p.closed = true
	p.announce()
	connected, stopped := p.link != nil && len(p.queue) == 0, p.stopped
	if connected {
		p.control = wire.AppendFrame(p.control, wire.KindClose)
		p.writeOrWake(false)
	}
	p.mu.Unlock()
	if connected {
		const farewell = time.Second
		defer time.AfterFunc(farewell, func() { p.client.end(errClosed) }).Stop()
		<-stopped
	}
	p.client.end(errClosed)
	if stopped != nil {
		<-stopped
	}
}
