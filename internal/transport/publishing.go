package transport

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// A frame up to this size, with nothing behind it, comes from a client that is waiting for the answer.
const loneFrameBytes = 8 << 10

// publishing is the state of a publisher's connection.
type publishing struct {
	proposal  sequencer.Proposal
	knownType wire.TypeID // the last that screening looked up
}

func (c *connection) open(body []byte) error {
	request, err := wire.ReadOpen(body)
	if err != nil {
		return err
	}
	application, err := c.bus.Names.Application(c.application, c.bus.Sequencer)
	if err != nil {
		return err
	}
	var publisher *sequencer.Publisher
	if request.Resume {
		publisher = c.bus.Sequencer.Resume(request.Publisher, application)
	} else if publisher, err = c.bus.Sequencer.Open(request.Publisher, application); err != nil {
		return err
	}
	if publisher == nil {
		return c.out.send(wire.Opened{}.Append(nil))
	}
	c.publishing = &publishing{proposal: sequencer.Proposal{Publisher: publisher, Reply: &c.out}}
	c.frames.MaxBody = c.maxMessageBytes + wire.FrameSlack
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
	if c.publishing != nil {
		c.bus.Sequencer.Detach(c.publishing.proposal.Publisher, final)
		c.publishing = nil
	}
}

func (c *connection) register(body []byte) error {
	request, err := wire.ReadRegister(body)
	if err != nil {
		return err
	}
	var refusal *problem.Problem
	if _, err := c.bus.Names.Type(request.Name, request.Schema, c.bus.Sequencer); err != nil {
		if refusal = problem.From(err, problem.Internal); refusal.Code == problem.Unavailable || refusal.Code == problem.Storage {
			return err // the client asks again after the restart
		}
	}
	return c.out.send(wire.AppendRegistered(c.appendNewNames(nil), request.Name, refusal))
}

func (c *connection) publish(body []byte) (err error) {
	p := &c.publishing.proposal
	if p.First, p.Acked, p.Records, err = wire.ReadPublish(body); err != nil {
		return err
	}
	if p.Faults, err = c.screen(p.Records, p.Faults[:0]); err != nil {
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

// screen checks all that needs no lock. Records that cannot be told apart are
// an error; one that is merely wrong is a fault of its own.
func (c *connection) screen(records []byte, faults []sequencer.Fault) ([]sequencer.Fault, error) {
	var unitBytes, units int
	var unitRefused bool
	for index := uint64(0); len(records) > 0; index++ {
		r, rest, err := wire.Cut(records)
		if err != nil {
			return nil, err
		}
		records, unitBytes = rest, unitBytes+len(r)
		if !unitRefused {
			fault := sequencer.Fault{Index: index, Reason: sequencer.TooLarge, Value: uint64(c.maxMessageBytes)}
			if unitRefused = unitBytes > c.maxMessageBytes; !unitRefused {
				fault.Reason, unitRefused = c.faultOf(r)
			}
			if unitRefused {
				faults = append(faults, fault)
			}
		}
		if !r.Continues() {
			unitBytes, unitRefused, units = 0, false, units+1
		}
	}
	if unitBytes > 0 {
		return nil, problem.New(problem.Protocol, "a frame ends inside an atomic batch").Fix("send each batch in one frame")
	}
	if units > wire.MaxUnacked {
		return nil, problem.New(problem.Protocol, "a frame holds %d messages", units).Fix("send at most %d in one", wire.MaxUnacked)
	}
	return faults, nil
}

func (c *connection) faultOf(r wire.Record) (_ sequencer.Reason, found bool) {
	switch id := r.Type(); {
	case !r.ValidTopic():
		return sequencer.BadTopic, true
	case !r.WellFormed():
		return sequencer.BadSections, true
	case id == wire.TypePosition:
		topic := r.Topic("")
		own := wire.PositionTopic(c.application, topic.ID)
		if topic.Source != own.Source || topic.Group != own.Group || len(r) > wire.MaxPositionBytes || r.CacheMode() != message.CacheForever {
			return sequencer.BadPosition, true
		}
	case id.System():
		return sequencer.ReservedType, true
	case id != c.publishing.knownType || id == 0:
		if c.bus.Names.TypeName(id) == "" {
			return sequencer.UnknownType, true
		}
		c.publishing.knownType = id
	}
	if !r.TouchesCache() {
		if _, conditional := r.Condition(); conditional {
			return sequencer.UncachedCondition, true
		}
	}
	return 0, false
}
