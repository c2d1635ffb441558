package client

import (
	"context"
	"math/rand/v2"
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
	return p.quiet()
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
	p.wakeWriter()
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
	err = p.readAnswers(l, healthy)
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

// close ends the session, telling the server that nothing will be resent.
func (p *publisher) close() {
	p.mu.Lock()
	p.closed = true
	p.announce()
	connected, stopped := p.link != nil && len(p.queue) == 0, p.stopped
	if connected {
		p.control = wire.AppendFrame(p.control, wire.KindClose)
		p.wakeWriter()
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
