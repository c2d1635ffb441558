package client

import (
	"context"
	"errors"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// reader is who reads the publisher's connection. While publishes come one at
// a time the session's goroutine stands aside, and each reads its own answer,
// which saves waking a thread. Whenever anything else is unanswered, it is recalled.
type reader uint8

const (
	bySession reader = iota
	byNobody
	byCaller
)

const (
	// The session stands aside after this many lone publishes, each within lull of the one before.
	loneStreak = 4
	// It comes back within two lulls of the last, to hear heartbeats and the connection's end.
	lull = 20 * time.Millisecond
)

// answers is the reading side of a publisher.
type answers struct {
	reader   reader
	recall   chan struct{}
	fault    error // that a caller met
	streak   int
	lastLone time.Time

	// These belong to whoever is reading.
	outcomes  []wire.Outcome
	interrupt func()
}

// readAnswers returns once the connection has failed.
func (p *publisher) readAnswers(l *link, healthy func()) error {
	p.interrupt = l.conn.Interrupt
	for {
		aside, err := p.readAnswer(l)
		if err == nil {
			if healthy(); aside {
				err = p.standAside()
			}
		}
		if err != nil && !errors.Is(err, dial.ErrInterrupted) { // which was meant for a caller
			return err
		}
	}
}

// readAnswer deals with one frame, and reports whether it has left the reading to nobody.
func (p *publisher) readAnswer(l *link) (aside bool, _ error) {
	kind, body, err := l.read()
	if err != nil {
		return false, err
	}
	switch l.trust(); kind {
	case wire.KindAck:
		var first uint64
		if first, p.outcomes, err = wire.ReadAck(body, p.outcomes[:0]); err == nil {
			return p.answered(l, first, p.outcomes)
		}
	case wire.KindRegistered:
		err = p.registered(l, body)
	}
	return false, err
}

func (p *publisher) answered(l *link, first uint64, outcomes []wire.Outcome) (aside bool, _ error) {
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
		return false, problem.New(problem.Protocol, "the server answered a frame that was not next").In("%s", l.address)
	}
	f := p.queue[0]
	p.settle(outcomes)
	p.announce()
	if f.pipelined || !p.quiet() || f.begun.Sub(p.lastLone) > lull {
		p.streak = 0
	} else if p.streak++; p.streak >= loneStreak {
		p.reader = byNobody
	}
	if p.lastLone = f.begun; p.sent == 0 && len(p.queue) > 0 {
		p.writeIfAlone(smallFrameBytes)
	}
	return p.reader == byNobody, nil
}

// quiet reports whether the server has nothing to answer. It needs the lock.
func (p *publisher) quiet() bool {
	return len(p.queue) == 0 && len(p.registering) == 0 && !p.closed
}

// standAside returns when it is the session's turn again, with the fault if a caller met one.
func (p *publisher) standAside() error {
	ticker := time.NewTicker(lull)
	defer ticker.Stop()
	for {
		select {
		case <-p.recall:
		case <-ticker.C:
		}
		p.mu.Lock()
		if p.reader == byNobody && time.Since(p.lastLone) > lull {
			p.reader = bySession
		}
		if p.reader == bySession {
			fault := p.fault
			p.fault, p.streak = nil, 0
			p.mu.Unlock()
			return fault
		}
		p.mu.Unlock()
	}
}

// recallReader needs the lock.
func (p *publisher) recallReader() {
	if p.reader == byNobody {
		p.reader = bySession
		select {
		case p.recall <- struct{}{}:
		default:
		}
	}
}

// writeAndRead sends a lone frame, and reads until it is answered or ctx ends. It needs the lock, which it lets go of meanwhile.
func (p *publisher) writeAndRead(ctx context.Context, f *frame) {
	l := p.link
	p.reader = byCaller
	p.write()
	p.wakeWriter()
	p.mu.Unlock()
	stop := func() bool { return true }
	if ctx.Done() != nil {
		stop = context.AfterFunc(ctx, p.interrupt)
	}
	var aside bool
	var err error
	for err == nil && !f.answered.Load() {
		aside, err = p.readAnswer(l)
	}
	stop()
	p.mu.Lock()
	if !aside {
		p.reader, p.fault = byNobody, err
		p.recallReader()
	}
}
