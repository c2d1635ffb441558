package client

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

const (
	frameBytes  = 120 << 10 // a frame past this size takes no more
	windowBytes = 16 << 20
)

// publisher numbers what is published, and keeps it until it is answered.
// Its connection is kept up by the goroutine in session.go.
type publisher struct {
	client *Client

	mu      sync.Mutex
	changed chan struct{} // closed when anything that add waits for happens
	closed  bool
	running bool // the session's goroutine is alive
	stopped chan struct{}
	// failures counts the times that the goroutine gave up; failure is why it last did.
	failures int
	failure  error

	// The server knows this publisher under id, and dedupes by its numbers.
	id              uint64 // 0 until it is opened
	bus             uint64
	names           *wire.Names // its own copy
	forgot          bool        // a type, so that names differs from the connection's
	maxMessageBytes int
	last            resolved
	declared        map[wire.TypeID]string // by each Type
	doubts          atomic.Uint64          // rises when a Type's id may have gone
	registering     map[string]*registration

	numbered, acked uint64
	appSequence     uint64
	queue           []*frame // unanswered, oldest first
	filling         *frame   // the last in the queue, while it takes more
	bytes, units    int      // in the queue
	spare           [][]byte
	sendFailure     error // for the next flush

	link    *link  // nil during an outage
	sent    int    // how much of the queue was handed to link
	control []byte // frames to send before more of the queue
	writing bool
	wake    chan struct{}
	// The write under way takes unwritten, which lies in pieces.
	pieces    [17][]byte
	unwritten net.Buffers
	lastSend  time.Time // when a Send last ended a write of its own

	answers
}

func (p *publisher) init(c *Client) {
	p.client, p.registering, p.wake = c, map[string]*registration{}, make(chan struct{}, 1)
	p.declared, p.recall = map[wire.TypeID]string{}, make(chan struct{}, 1)
}

// add queues entries as one atomic unit. A pipelined one may wait for company.
func (p *publisher) add(ctx context.Context, entries []entry, pipelined bool) (Pending, error) {
	for i := range entries {
		if err := entries[i].check(); err != nil {
			return Pending{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return Pending{}, context.Cause(ctx)
	}
	for tries := 1; ; tries++ {
		pending, err := p.enqueue(ctx, entries, pipelined)
		if err != nil || !hasStrayVoid(entries) {
			return pending, err
		}
		// The next message may take the name, and that must not overtake the void.
		_ = pending.frame.wait(ctx) // the Pending gives the same answer
		if !p.retriesStrayVoid(pending.frame, entries, pipelined, tries) {
			return pending, nil
		}
	}
}

func (p *publisher) enqueue(ctx context.Context, entries []entry, pipelined bool) (Pending, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.awaitTurn(ctx, entries); err != nil {
		return Pending{}, err
	}
	if pipelined = pipelined && !hasStrayVoid(entries); !pipelined {
		p.filling = nil
	}
	f := p.filling
	var now int64
	if f == nil {
		f = p.newFrame(pipelined)
		now = f.begun.UnixNano()
	} else {
		now = f.now()
	}
	before, index, appSequence := len(f.data), f.count, p.appSequence
	for i := range entries {
		if err := p.encode(f, &entries[i], now, before); err != nil {
			f.data, p.appSequence = f.data[:before], appSequence
			return Pending{}, err
		}
	}
	if len(entries) > 1 {
		wire.Atomic(f.data[before:])
	}
	count := uint64(len(entries))
	f.count, f.units = f.count+count, f.units+1
	p.numbered, p.units, p.bytes = p.numbered+count, p.units+1, p.bytes+len(f.data)-before
	if index == 0 {
		p.queue, p.filling = append(p.queue, f), f
	}
	switch {
	case !pipelined && p.reader == byNobody && p.alone(smallFrameBytes):
		p.writeAndRead(ctx, f)
	case !pipelined:
		p.filling = nil
		p.writeIfAlone(frameBytes / 2)
	case len(f.data) >= frameBytes:
		p.filling = nil
		p.wakeWriter()
	case index == 0 && len(p.queue) == 1:
		p.sendFirst(f)
	}
	return Pending{f, index, count}, nil
}

// awaitTurn waits until the publisher is open, knows the entries' types and has room.
func (p *publisher) awaitTurn(ctx context.Context, entries []entry) error {
	var asked *registration
	for failures := p.failures; ; {
		switch {
		case p.closed:
			return errClosed
		case p.failures != failures:
			return p.failure
		case asked != nil && asked.refusal != nil:
			return asked.refusal
		case !p.running:
			p.running, p.stopped = true, make(chan struct{})
			go p.run()
		case p.id != 0:
			asked = p.resolve(entries)
			if asked == nil && p.hasRoom() {
				return nil
			}
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
			p.mu.Lock()
		case <-ctx.Done():
			p.mu.Lock()
			return context.Cause(ctx)
		}
	}
}

func (p *publisher) hasRoom() bool {
	return p.bytes < windowBytes && p.units < wire.MaxUnacked && len(p.queue) < wire.MaxUnackedFrames
}

func (p *publisher) announce() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

func (p *publisher) encode(f *frame, e *entry, now int64, unitStart int) error {
	h := &e.Header
	if e.Type.JSON() && !e.json && (len(e.Payload) > 0 || !h.Voided) {
		checked, err := message.ParseJSON(e.Payload)
		if err != nil {
			return problem.New(problem.InvalidMessage, "the type %s holds JSON, and the payload has %w", h.Topic.Type, err).
				In("%s", h.Topic).Fix("publish JSON, or give these bytes a type of their own")
		}
		e.Payload = checked.Bytes()
	}
	if e.json && e.Type.Encoded() {
		return problem.New(problem.InvalidMessage, "the type %s has an encoding of its own, and the payload is JSON", h.Topic.Type).
			In("%s", h.Topic).Fix("publish a value through a client.Type, or the JSON with `ordo pub`")
	}
	if !e.position {
		if h.ApplicationSequenceNumber == 0 {
			h.ApplicationSequenceNumber, e.counted = p.appSequence+1, true
		}
		p.appSequence = h.ApplicationSequenceNumber
	}
	if h.PublicationNanoTime == 0 {
		h.PublicationNanoTime = now
	}
	if len(e.Payload) <= p.maxMessageBytes {
		if f.data = wire.AppendRecord(f.data, &e.Draft); len(f.data)-unitStart <= p.maxMessageBytes {
			return nil
		}
	}
	return problem.New(problem.TooLarge, "the message or its batch is over the server's limit of %d bytes", p.maxMessageBytes).
		In("%s", h.Topic).Fix("send less, or raise bus.max-message-bytes")
}

func (p *publisher) flush(ctx context.Context) error {
	p.mu.Lock()
	var last *frame
	if len(p.queue) > 0 {
		last, p.filling = p.queue[len(p.queue)-1], nil
		p.writeIfAlone(smallFrameBytes)
	}
	p.mu.Unlock()
	if last != nil {
		if err := last.wait(ctx); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.sendFailure
	p.sendFailure = nil
	return err
}

// settledOrWait returns once all that was published so far has its place, so that a call comes after it.
func (p *publisher) settledOrWait(ctx context.Context) error {
	p.mu.Lock()
	if len(p.queue) == 0 {
		p.mu.Unlock()
		return nil
	}
	last := p.queue[len(p.queue)-1]
	p.filling = nil
	p.wakeWriter()
	p.mu.Unlock()
	return last.wait(ctx)
}
