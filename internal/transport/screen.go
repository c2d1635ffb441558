package transport

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// screening is what is remembered from record to record of one frame.
type screening struct {
	*Server
	caller     Caller
	restricted bool
	known      wire.TypeID // the last type that was found to be in use
	knownName  string
}

// screen checks all that needs no lock. Records that cannot be told apart are
// an error; one that is merely wrong is a fault of its own.
func (s *Server) screen(caller Caller, records []byte, faults []sequencer.Fault) ([]sequencer.Fault, error) {
	frame := screening{Server: s, caller: caller, restricted: !caller.Grant.PublishesAll()}
	var unitBytes, units int
	var unitRefused bool
	for index := uint64(0); len(records) > 0; index++ {
		if frame.known != 0 && !frame.restricted && unitBytes == 0 {
			size, count := wire.CutUsual(records, frame.known, s.MaxMessageBytes)
			if records, index, units = records[size:], index+uint64(count), units+count; len(records) == 0 {
				break
			}
		}
		r, rest, err := wire.Cut(records)
		if err != nil {
			return nil, err
		}
		records, unitBytes = rest, unitBytes+len(r)
		if !unitRefused {
			fault := sequencer.Fault{Index: index, Reason: sequencer.TooLarge, Value: uint64(s.MaxMessageBytes)}
			if unitRefused = unitBytes > s.MaxMessageBytes; !unitRefused {
				fault.Reason, unitRefused = frame.faultOf(r)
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

func (s *screening) faultOf(r wire.Record) (_ sequencer.Reason, found bool) {
	id, name := r.Type(), s.knownName
	switch {
	case !r.ValidTopic():
		return sequencer.BadTopic, true
	case !r.WellFormed():
		return sequencer.BadSections, true
	case id == wire.TypePosition:
		topic := r.Topic("")
		own := wire.PositionTopic(s.caller.Application, topic.ID)
		if topic.Source != own.Source || topic.Group != own.Group || len(r) > wire.MaxPositionBytes || r.CacheMode() != message.CacheForever {
			return sequencer.BadPosition, true
		}
		// Its batch was made from messages that no longer exist, and nobody could resume from it.
		saved, _ := wire.ReadState[wire.Position](r) // a void has none
		return sequencer.LostPosition, s.relay.Lost(saved)
	case id.System():
		return sequencer.ReservedType, true
	case id != s.known || id == 0:
		switch name = s.names.TypeName(id); {
		case s.names.Accepts(id):
			s.known, s.knownName = id, name
		case r.Voided() && s.names.AcceptsVoid(id):
		case name != "":
			return sequencer.RetiredType, true
		default:
			return sequencer.UnknownType, true
		}
	}
	if s.restricted && !s.caller.Grant.MayPublish(r.Topic(name)) {
		return sequencer.NotAllowed, true
	}
	if !r.TouchesCache() {
		if _, conditional := r.Condition(); conditional {
			return sequencer.UncachedCondition, true
		}
	}
	return 0, false
}
