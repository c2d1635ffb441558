package sequencer

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Reason is why a record was refused. Reasons are stored, so the list only grows at its end.
type Reason uint8

// The exported reasons are found before a record reaches the sequencer.
const (
	stored Reason = iota
	forgotten
	diskFull
	conflict
	causeAhead
	cacheFull
	stateFull
	BadTopic
	BadSections
	UnknownType
	ReservedType
	TooLarge // its value is the limit
	UncachedCondition
	BadPosition
	NotAllowed
	notLeader
	RetiredType
	LostPosition
)

// verdict is the decision on one message or atomic batch.
type verdict struct {
	reason  Reason
	value   uint64 // the first sequence number, or a figure for the refusal's text
	culprit uint64 // which record of the batch was at fault
}

// outcome is the verdict for count records, starting skip records into its run.
func (v verdict) outcome(count, skip uint64) wire.Outcome {
	if v.reason == stored {
		return wire.Outcome{Count: count, Sequence: v.value + skip}
	}
	return wire.Outcome{Count: count, Refusal: v.problem(), Culprit: v.culprit}
}

// result is the verdict as a commit returns it, unless storing it failed.
func (v verdict) result(storing error) (first uint64, _ error) {
	if storing != nil {
		return 0, storing
	}
	if v.reason != stored {
		return 0, v.problem()
	}
	return v.value, nil
}

// Problem returns the refusal that the fault stands for.
func (f Fault) Problem() *problem.Problem { return verdict{reason: f.Reason, value: f.Value}.problem() }

func (v verdict) problem() *problem.Problem {
	switch v.reason {
	case diskFull:
		return problem.New(problem.DiskFull, "the server's disk is full, so the message was not stored").Fix("free some space, then publish it again")
	case conflict:
		return problem.New(problem.Conflict, "the topic's version is %d, not the one expected", v.value).Fix("read the topic again, then retry")
	case causeAhead:
		return problem.New(problem.InvalidMessage, "its cause or input %d is not an earlier message", v.value).Fix("name a sequence number that exists")
	case cacheFull:
		return problem.New(problem.CacheFull, "CACHE_FOREVER values would pass the cache's %d bytes", v.value).Fix("void some, or raise cache.max-bytes")
	case stateFull:
		return problem.New(problem.CacheFull, "Ordo's own state would pass its %d bytes", v.value).Fix("remove named positions or workflows that are not in use")
	case BadTopic:
		return problem.New(problem.InvalidTopic, "the topic is not valid").
			Fix("make each part 1 to %d bytes of UTF-8, with no control character, and a slash only in the id", message.MaxTopicPart)
	case BadSections:
		return problem.New(problem.InvalidMessage, "the record has flags or sections that a client may not send").Fix("follow docs/formats.md")
	case UnknownType:
		return problem.New(problem.InvalidMessage, "no type in use has the record's schema and template ids").Fix("register the type first")
	case ReservedType:
		return problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").Fix("choose another name")
	case TooLarge:
		return problem.New(problem.TooLarge, "the message or atomic batch is over the limit of %d bytes", v.value).Fix("send less, or raise bus.max-message-bytes")
	case UncachedCondition:
		return problem.New(problem.InvalidMessage, "a DO_NOT_CACHE message cannot be conditional").Fix("cache it, or drop the condition")
	case RetiredType:
		return problem.New(problem.TypeRetired, "the type was retired, so the message was not stored").Fix("publish it again, to use the type that has the name now")
	case NotAllowed:
		return problem.New(problem.Forbidden, "the key may not publish to this topic").Fix("use a key whose publish filters select it")
	case notLeader:
		if v.value == 0 {
			return problem.New(problem.NotLeader, "this instance's term as leader has ended").Fix("seek to lead again")
		}
		return problem.New(problem.NotLeader, "only the application's leader, with fencing number %d, may publish", v.value).
			Fix("publish as the leader, or under another application's name")
	case LostPosition:
		return problem.New(problem.PositionLost, "the position to be saved was lost in a power cut or a restore, so the batch was not stored").
			Fix("load the named position again, and go on from there")
	case BadPosition:
		return problem.New(problem.InvalidMessage, "a named position must be the application's own, CACHE_FOREVER, and at most %d bytes", wire.MaxPositionBytes).
			Fix("shorten its note")
	}
	return problem.New(problem.OutcomeUnknown, "the server no longer remembers whether the message was stored").
		Fix("compare the application's last sequenced number with the message's")
}
