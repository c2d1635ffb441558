package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const frameRecordsAt = wire.FrameHeaderSize + wire.PublishHeaderSize

// frame is one publish frame. It is resent whole, and answered whole.
type frame struct {
	first, count uint64 // in the publisher's numbering
	units        int
	pipelined    bool
	begun        time.Time
	data         []byte
	everSent     bool
	inWrite      bool // a write is reading data

	publisher *publisher
	answered  atomic.Bool
	done      chan struct{}  // made by the first to wait, under the publisher's lock
	outcomes  []wire.Outcome // set before answered
	usual     [1]wire.Outcome
}

func (p *publisher) newFrame(pipelined bool) *frame {
	f := &frame{first: p.numbered + 1, pipelined: pipelined, begun: time.Now(), publisher: p}
	if n := len(p.spare); n > 0 {
		f.data, p.spare = p.spare[n-1], p.spare[:n-1]
	}
	f.data, _ = wire.BeginFrame(f.data[:0], wire.KindPublish)
	f.data = append(f.data, make([]byte, wire.PublishHeaderSize)...)
	return f
}

func (f *frame) wait(ctx context.Context) error {
	if f.answered.Load() {
		return nil
	}
	f.publisher.mu.Lock()
	if f.done == nil && !f.answered.Load() {
		f.done = make(chan struct{})
	}
	done := f.done
	if f.publisher.mu.Unlock(); done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// outcomeOf returns the outcome that covers a record, and how far into it the record lies.
func (f *frame) outcomeOf(index uint64) (_ wire.Outcome, skip uint64) {
	i := 0
	for ; index >= f.outcomes[i].Count; i++ {
		index -= f.outcomes[i].Count
	}
	return f.outcomes[i], index
}

// noteRefusals makes each refusal name the topic that it is about, and forgets the types that were retired.
func (p *publisher) noteRefusals(f *frame) {
	var index, outcomeStart uint64
	records := f.data[frameRecordsAt:]
	for i := range f.outcomes {
		o := &f.outcomes[i]
		if o.Refusal != nil {
			for ; index < outcomeStart+min(o.Culprit, o.Count-1); index++ {
				records = records[len(wire.First(records)):]
			}
			r := wire.First(records)
			if o.Refusal = o.Refusal.In("%s", r.Topic(p.names.Type(r.Type()))); o.Refusal.Code == problem.TypeRetired {
				p.forgetType(r.Type())
			}
		}
		outcomeStart += o.Count
	}
}

// settle gives the oldest frame its outcomes, which cover all its records.
func (p *publisher) settle(outcomes []wire.Outcome) {
	f := p.queue[0]
	if p.queue[0], p.sent = nil, max(0, p.sent-1); len(p.queue) == 1 {
		p.queue = p.queue[:0] // which keeps its room for the next
	} else {
		p.queue = p.queue[1:]
	}
	p.bytes, p.units, p.acked = p.bytes-(len(f.data)-frameRecordsAt), p.units-f.units, f.first+f.count-1
	f.outcomes = append(f.usual[:0], outcomes...)
	p.noteRefusals(f)
	p.noteSendFailure(f)
	if !f.inWrite {
		p.recycle(f)
	}
	if f.answered.Store(true); f.done != nil {
		close(f.done)
	}
}

func (p *publisher) noteSendFailure(f *frame) {
	for _, o := range f.outcomes {
		if o.Refusal != nil && f.pipelined && p.sendFailure == nil {
			p.sendFailure = o.Refusal
		}
	}
}

func (p *publisher) recycle(f *frame) {
	const mostSpare = windowBytes / frameBytes
	if cap(f.data) <= 4*frameBytes && len(p.spare) < mostSpare {
		p.spare = append(p.spare, f.data)
	}
	f.data = nil
}

// abandon fails everything unanswered, and leaves the publisher to be opened anew.
func (p *publisher) abandon(cause error) {
	why := problem.From(cause, problem.Unavailable)
	unknown := *errUnanswered
	unknown.Cause, unknown.Err = unknown.Cause+": "+why.Cause, why
	for len(p.queue) > 0 {
		outcome := wire.Outcome{Count: p.queue[0].count, Refusal: why}
		if p.queue[0].everSent {
			outcome.Refusal = &unknown
		}
		p.settle([]wire.Outcome{outcome})
	}
	p.id, p.numbered, p.acked, p.filling, p.last = 0, 0, 0, nil, resolved{}
	p.doubts.Add(1)
	p.announce()
}
