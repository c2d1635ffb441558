package engine

import (
	"math"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// What a seed is derived for. Outputs count up from zero, so these count down.
// Changing one changes ids, which a run resumed across the change would notice.
const (
	saltID uint64 = math.MaxUint64 - iota
	saltTrace
	saltSplit
	saltJitter
	saltDeadLetter
	saltOwnCall
)

// Identity returns the bits of the id that a trigger gives a message pushed with this
// seed, and those of its traceId unless it has one.
func (n *Node) Identity(pushed node.Seed) (id, trace node.Seed) {
	seed := pushed.Derive(n.salt)
	return seed.Derive(saltID).AsUUID(), seed.Derive(saltTrace)
}

// giveIdentity does what a trigger does to a message.
func giveIdentity(envelope *message.Envelope, seed node.Seed, at time.Time) {
	const idLength, traceLength = 36, 32
	var buffer [idLength + traceLength]byte
	text := seed.Derive(saltID).AppendUUID(buffer[:0])
	if envelope.TraceID == "" {
		both := string(seed.Derive(saltTrace).AppendHex(text)) // one allocation for the two
		envelope.ID, envelope.TraceID = both[:idLength], both[idLength:]
	} else {
		envelope.ID = string(text)
	}
	envelope.Timestamp = at.UTC()
}

// keepIdentity gives a message that a processor built afresh what it lacks of
// its input's identity.
func keepIdentity(m, input *message.Message) {
	envelope := m.Envelope()
	if envelope.ID != "" && envelope.TraceID != "" {
		return
	}
	original := input.Envelope()
	if envelope.ID == "" {
		envelope.ID = original.ID
	}
	inheritTrace(&envelope, &original)
	*m = m.WithEnvelope(envelope)
}

func inheritTrace(envelope, from *message.Envelope) {
	if envelope.TraceID == "" {
		envelope.TraceID = from.TraceID
	}
	if envelope.Timestamp.IsZero() {
		envelope.Timestamp = from.Timestamp
	}
}

// makePart turns an item into one part of a split.
func makePart(item *node.Item, split *node.Split, number int) {
	envelope, parent := item.Message.Envelope(), split.Parent.Message.Envelope()
	envelope.ID, envelope.TraceID = item.Seed.Derive(saltID).UUID(), parent.TraceID
	inheritTrace(&envelope, &parent)
	envelope.CorrelationID, envelope.SequenceID = parent.ID, parent.ID
	envelope.SequenceNumber, envelope.SequenceSize = number, split.Size
	envelope.Metadata = envelope.Metadata.WithText(labelParentID, parent.ID)
	item.Message = item.Message.WithEnvelope(envelope)
	item.Split, item.Part = split, number
}

// merge returns the item for a message made from members, of which there is at least one.
func merge(m message.Message, members []node.Item, now time.Time) node.Item {
	first := &members[0]
	merged := node.Item{Provenance: first.Provenance}
	numbers, lookups := make([]uint64, 0, len(members)), []uint64(nil)
	for i := range members {
		member := &members[i].Provenance
		if i == 0 || member.Cause != members[i-1].Cause || !slices.Equal(member.Inputs, members[i-1].Inputs) {
			numbers = append(append(numbers, member.Cause), member.Inputs...)
		}
		if i == 0 || !slices.Equal(member.Lookups, members[i-1].Lookups) {
			lookups = append(lookups, member.Lookups...)
		}
		if member.Hops > merged.Hops {
			merged.Trail = member.Trail
		}
		merged.Cause, merged.Hops = max(merged.Cause, member.Cause), max(merged.Hops, member.Hops)
		merged.Attempts = max(merged.Attempts, member.Attempts)
		merged.Split, merged.Part = sharedPart(&merged.Provenance, member)
	}
	merged.Inputs, merged.Lookups = otherInputs(numbers, merged.Cause), otherInputs(lookups, 0)
	merged.Message, merged.Seed = m, first.Seed.Derive(uint64(len(members)))
	if envelope := m.Envelope(); envelope.Timestamp.IsZero() {
		envelope.Timestamp = now.UTC()
		merged.Message = m.WithEnvelope(envelope)
	}
	return merged
}

// nameMerged gives a merged item its new id, and the trace of its first member.
func nameMerged(merged, first *node.Item, rejoined *node.Split) {
	envelope := merged.Message.Envelope()
	envelope.ID, envelope.TraceID = merged.Seed.Derive(saltID).UUID(), first.Message.Envelope().TraceID
	if rejoined != nil {
		// It stands where the parent stood, so that an outer split can be undone in turn.
		parent := rejoined.Parent.Message.Envelope()
		envelope.CorrelationID = parent.ID
		envelope.SequenceID, envelope.SequenceNumber, envelope.SequenceSize = parent.SequenceID, parent.SequenceNumber, parent.SequenceSize
		envelope.Metadata = envelope.Metadata.Without(labelParentID)
		if outer, nested := parent.Metadata.Text(labelParentID); nested {
			envelope.Metadata = envelope.Metadata.WithText(labelParentID, outer)
		}
		merged.Split, merged.Part = rejoined.Parent.Split, rejoined.Parent.Part
	}
	merged.Message = merged.Message.WithEnvelope(envelope)
}

// sharedPart returns the innermost part that both messages belong to, if any.
func sharedPart(a, b *node.Provenance) (*node.Split, int) {
	for ; a.Split != nil; a = &a.Split.Parent.Provenance {
		for b := b; b.Split != nil; b = &b.Split.Parent.Provenance {
			if a.Split.Key == b.Split.Key && a.Part == b.Part {
				return a.Split, a.Part
			}
		}
	}
	return nil, 0
}

// otherInputs sorts numbers in place, and leaves out repeats, zero and the cause.
func otherInputs(numbers []uint64, cause uint64) []uint64 {
	slices.Sort(numbers)
	numbers = slices.DeleteFunc(slices.Compact(numbers), func(n uint64) bool { return n == 0 || n == cause })
	if len(numbers) == 0 {
		return nil
	}
	return numbers
}
