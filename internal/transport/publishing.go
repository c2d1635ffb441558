package transport

import (
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A frame up to this size, with nothing behind it, comes from a client that is waiting for the answer.
const loneFrameBytes = 8 << 10

func (c *connection) open(body []byte) error {
	request, err := wire.ReadOpen(body)
	if err != nil {
		return err
	}
	author, err := c.author(c.caller)
	if err != nil {
		return err
	}
	application := author.Application
	var publisher *sequencer.Publisher
	if request.Resume {
		publisher = c.bus.Sequencer.Resume(request.Publisher, application)
	} else if publisher, err = c.bus.Sequencer.Open(request.Publisher, application); err != nil {
		return err
	}
	if publisher == nil {
		return c.out.send(wire.Opened{}.Append(nil))
	}
	c.proposal = &sequencer.Proposal{Publisher: publisher, Fence: author.Fence, Reply: &c.out}
	c.isPublisher.Store(true)
	dial.SetIdle(c.socket, c.Idle)
	c.frames.MaxBody = c.MaxMessageBytes + wire.FrameSlack
	opened := wire.Opened{Known: true}
	if opened.LastAppSequence, err = c.bus.Sequencer.LastNumber(application); err != nil {
		return err
	}
	c.helpers.Go(func() {
		c.out.run(c.ctx)
		c.cancel()
	})
	return c.out.send(opened.Append(c.appendNewNames(nil)))
}

func (c *connection) detach(final bool) {
	if c.proposal != nil {
		c.bus.Sequencer.Detach(c.proposal.Publisher, final)
		c.proposal = nil
	}
}

func (c *connection) register(body []byte) error {
	if len(body) > wire.MaxRequestBytes { // the answer repeats the name
		return problem.New(problem.TooLarge, "a request to register a type has %d bytes", len(body)).Fix("send at most %d", wire.MaxRequestBytes)
	}
	request, err := wire.ReadRegister(body)
	if err != nil {
		return err
	}
	var refusal *problem.Problem
	if _, err := c.TypeID(c.caller, request.Name, request.Schema); err != nil {
		if refusal = problem.From(err, problem.Internal); refusal.Code == problem.Unavailable || refusal.Code == problem.Storage {
			return err // the client asks again after the restart
		}
	}
	return c.out.send(wire.AppendRegistered(c.appendNewNames(nil), request.Name, brief(refusal)))
}

func (c *connection) publish(body []byte) (err error) {
	p := c.proposal
	if p.First, p.Acked, p.Records, err = wire.ReadPublish(body); err != nil {
		return err
	}
	if p.Faults, err = c.screen(c.caller, p.Records, p.Faults[:0]); err != nil {
		return err
	}
	idle := len(body) <= loneFrameBytes && !c.frames.Buffered()
	mustFlush := c.out.hold(idle)
	err = c.bus.Sequencer.Propose(p, idle)
	if p.Records = nil; err == nil && mustFlush {
		return c.out.send(nil)
	}
	return err
}
