package grouping

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// rejoiner undoes splits. For a split of this run the engine says when no more
// parts can come. Parts that were made elsewhere have only their envelope to
// go by, so those are counted.
type rejoiner struct{ *aggregateConfig }

const (
	ownSplit     = "split "
	foreignSplit = "sequence "
	// largestForeign bounds the list of missing places that one message can ask for.
	largestForeign = 1 << 22
)

// answered marks a split that has had a result before its end.
var answered = []byte{1}

func splitKey(split *node.Split) string {
	var buffer [len(ownSplit) + 32]byte
	return string(split.Key.AppendHex(append(buffer[:0], ownSplit...)))
}

// placeKey marks a place of a foreign split as taken.
func placeKey(group string, place int) string { return strconv.Itoa(place) + " of " + group }

func (g rejoiner) add(c node.Call) error {
	if split := c.Provenance().Split; split != nil {
		if c.AwaitsRejoin(split) {
			return g.hold(c, g, splitKey(split), 0)
		}
		return g.hold(c, g, splitKey(split), 1) // too late for the others
	}
	switch envelope := c.Input().Envelope(); {
	case envelope.SequenceID == "":
		return g.hold(c, g, alone, 1)
	case envelope.SequenceNumber < 1 || envelope.SequenceNumber > envelope.SequenceSize || envelope.SequenceSize > largestForeign:
		return node.IllegalArgument.Errorf("the message says that it is part %d of %d; a part counts from 1 to the size, which is at most %d",
			envelope.SequenceNumber, envelope.SequenceSize, largestForeign)
	default:
		return g.addForeign(c, &envelope)
	}
}

// addForeign drops a part that comes twice, so that it cannot stand in for another.
func (g rejoiner) addForeign(c node.Call, envelope *message.Envelope) error {
	key := foreignSplit + strconv.Itoa(envelope.SequenceSize) + " " + envelope.SequenceID
	place := placeKey(key, envelope.SequenceNumber)
	if _, repeated := c.Memory().Get(place); repeated {
		return nil
	}
	c.Memory().Put(place, nil)
	return g.hold(c, g, key, envelope.SequenceSize)
}

func (g rejoiner) emit(c node.Call, key string, parts []node.Item) error {
	if split := parts[0].Split; split != nil {
		if c.AwaitsRejoin(split) {
			c.Memory().Put(key, answered)
		}
		return emitRejoined(c, split, parts)
	}
	if !strings.HasPrefix(key, foreignSplit) {
		return emitMerged(c, parts[0].Message, ungrouped(parts[0].Message), parts, []byte(`,"complete":true,"missing":[]`))
	}
	place := func(part *node.Item) int { return part.Message.Envelope().SequenceNumber }
	for i := range parts {
		c.Memory().Take(placeKey(key, place(&parts[i])))
	}
	linked := parts[0].Message.Envelope()
	more := order(parts, linked.SequenceSize, place)
	envelope := ungrouped(parts[0].Message)
	envelope.CorrelationID = linked.SequenceID
	return emitMerged(c, parts[0].Message, envelope, parts, more)
}

func hasAnswered(m node.Memory, split *node.Split) bool {
	_, hadResult := m.Get(splitKey(split))
	return hadResult
}

func (g rejoiner) splitEnded(c node.Call, split *node.Split) error {
	key := splitKey(split)
	c.CancelTimer(key)
	hadResult := hasAnswered(c.Memory(), split)
	if parts := c.Memory().Take(key); len(parts) > 0 || !hadResult {
		return emitRejoined(c, split, parts)
	}
	return nil
}

func emitRejoined(c node.Call, split *node.Split, parts []node.Item) error {
	more := order(parts, split.Size, func(part *node.Item) int { return part.Part })
	model := split.Parent.Message
	if len(parts) > 0 {
		model = parts[0].Message
	}
	m, err := merged(model, model.Envelope(), parts, more)
	if err == nil {
		c.EmitRejoined(node.DefaultPort, m, split, parts)
	}
	return err
}

// order sorts parts by place, and returns the fields complete and missing.
func order(parts []node.Item, size int, place func(*node.Item) int) []byte {
	// Items are large, so their places are sorted and each is then moved once.
	places, from := make([]int, len(parts)), make([]int, len(parts))
	for i := range parts {
		places[i], from[i] = place(&parts[i]), i
	}
	if !slices.IsSorted(places) {
		slices.SortStableFunc(from, func(a, b int) int { return places[a] - places[b] })
		arrived := slices.Clone(parts)
		for i := range parts {
			parts[i] = arrived[from[i]]
		}
		slices.Sort(places)
	}
	var missing []byte
	next := 1
	for _, present := range append(places, size+1) {
		for ; next < present; next++ {
			missing = strconv.AppendInt(append(missing, ','), int64(next), 10)
		}
		next = present + 1
	}
	if missing == nil {
		return []byte(`,"complete":true,"missing":[]`)
	}
	return slices.Concat([]byte(`,"complete":false,"missing":[`), missing[1:], []byte("]"))
}
