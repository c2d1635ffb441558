package grouping

import (
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

const (
	labelSourceIDs = "sourceIds"
	labelParentID  = "parentId"
)

const byCount, bySequence, byCorrelation, byWindow = "count", "sequence", "correlation", "window"

type aggregateConfig struct {
	by              string
	size            int
	timeout, window time.Duration
	key             *expr.Program
}

// Aggregate is AGGREGATE.
var Aggregate = node.Define("AGGREGATE", node.Processor,
	"Gathers messages into groups, and emits each as {items, count, sources}. The end of input closes the groups that are open.",
	func(c *aggregateConfig, f *node.Fields) {
		f.Enum(&c.by, "by", "What makes a group: so many messages, the parts of the innermost split, so many of one correlationId, or a window of message time.",
			byCount, bySequence, byCorrelation, byWindow).Default(byCount)
		f.Int(&c.size, "size", "Messages in a group. Needed by count and correlation.").Min(1)
		f.Duration(&c.timeout, time.Millisecond, "timeoutMs", "Close a group this long after its first message. Not for windows.")
		f.Duration(&c.window, time.Millisecond, "windowMs", "The length of each window, counted from the Unix epoch. The result also has key, start and end.")
		f.Expression(&c.key, "key", "Keep a window for each value of this.")
	},
	planAggregate,
	node.Example("Batch by hundreds", `size: 100`, `{"id":1}`, `default {"items":[{"id":1}],"count":1,"sources":["in"]}`),
	node.Example("Undo a split; what is part of none is a group of one", `by: sequence`, `{"id":1}`,
		`default {"items":[{"id":1}],"count":1,"sources":["in"],"complete":true,"missing":[]}`),
	node.Example("Pair by correlationId; what has none is a group of one", "by: correlation\nsize: 2\ntimeoutMs: 5000", `{"id":1}`,
		`default {"items":[{"id":1}],"count":1,"sources":["in"],"complete":true}`),
	node.Example("A minute of trades for each symbol", "by: window\nwindowMs: 60000\nkey: payload.symbol", `{"symbol":"X"}`,
		`default {"items":[{"symbol":"X"}],"count":1,"sources":["in"],"key":"X","start":"2030-01-02T03:04:00Z","end":"2030-01-02T03:05:00Z"}`),
)

// grouper is one way of making groups. Each is held in memory under a key,
// which also names its timer.
type grouper interface {
	// add holds the call's input, and closes its group if that is now full.
	add(c node.Call) error
	// emit sends a group on. Its members are in order of arrival, and at least one.
	emit(c node.Call, key string, members []node.Item) error
}

func planAggregate(c *aggregateConfig, s *node.Setup) node.Plan {
	c.check(s)
	var plan node.Plan
	var g grouper
	switch c.by {
	case byCount:
		g = counter{c}
	case byCorrelation:
		g = correlator{c}
	case byWindow:
		g = windower{c}
	default:
		g, plan.Rejoin, plan.Answered = rejoiner{c}, rejoiner{c}.splitEnded, hasAnswered
	}
	plan.Handle = func(call node.Call) error {
		// Found now, while there is a message to blame.
		if _, err := node.InputValue(call); err != nil {
			return err
		}
		return g.add(call)
	}
	plan.Timer = func(call node.Call, key string) error { return closeGroup(call, g, key) }
	plan.Flush = func(call node.Call) error {
		// Counted first, because closing a group may leave a mark in memory.
		for range call.Memory().Len() {
			key, found := call.Memory().Oldest()
			if !found {
				break
			}
			if err := closeGroup(call, g, key); err != nil {
				return err
			}
		}
		return nil
	}
	return plan
}

func (c *aggregateConfig) check(s *node.Setup) {
	switch {
	case c.size == 0 && (c.by == byCount || c.by == byCorrelation):
		s.Refuse("", "add it", "grouping by %s needs the option \"size\"", c.by)
	case c.window == 0 && c.by == byWindow:
		s.Refuse("", "add it", "grouping by window needs the option \"windowMs\"")
	}
	unused := []string{"windowMs", "key"}
	if c.by == byWindow {
		unused = []string{"size", "timeoutMs"}
	}
	for _, option := range unused {
		if s.Config.Get(option) != nil {
			s.Refuse(option, "remove it, or change \"by\"", "%q means nothing when grouping by %s", option, c.by)
		}
	}
}

// hold adds the input to a group, and closes that at size members; 0 is no limit.
func (c *aggregateConfig) hold(call node.Call, g grouper, key string, size int) error {
	switch held := call.Memory().Hold(key); {
	case size > 0 && held >= size:
		return closeGroup(call, g, key)
	case held == 1 && c.timeout > 0:
		call.SetTimer(key, call.Now().Add(c.timeout))
	}
	return nil
}

func closeGroup(c node.Call, g grouper, key string) error {
	c.CancelTimer(key)
	mark, marked := c.Memory().Get(key)
	members := c.Memory().Take(key)
	if len(members) > 0 {
		return g.emit(c, key, members)
	}
	if marked {
		c.Memory().Put(key, mark)
	}
	return nil
}

// merged returns model with the members as its payload. more is further fields
// of that payload as JSON, each after a comma.
func merged(model message.Message, envelope message.Envelope, members []node.Item, more []byte) (message.Message, error) {
	size := len(more) + 64
	for i := range members {
		size += members[i].Message.Payload().Size() + len(members[i].Message.Route().SourceNodeID()) + 4
	}
	const quotedID = 39
	text, ids := append(make([]byte, 0, size), `{"items":[`...), append(make([]byte, 0, quotedID*len(members)+2), '[')
	for i := range members {
		if i > 0 {
			text, ids = append(text, ','), append(ids, ',')
		}
		if payload := members[i].Message.Payload(); payload.Size() == 0 {
			text = append(text, "null"...)
		} else {
			text = append(text, payload.Bytes()...)
		}
		ids = expr.AppendJSONString(ids, members[i].Message.Envelope().ID)
	}
	text = append(strconv.AppendInt(append(text, `],"count":`...), int64(len(members)), 10), `,"sources":[`...)
	for i := range members {
		if i > 0 {
			text = append(text, ',')
		}
		text = expr.AppendJSONString(text, members[i].Message.Route().SourceNodeID())
	}
	payload, err := node.JSONPayload(append(append(append(text, ']'), more...), '}'))
	if err != nil {
		return model, err
	}
	envelope.Metadata, err = envelope.Metadata.WithJSON(labelSourceIDs, append(ids, ']'))
	return model.WithEnvelope(envelope).WithPayload(payload), err
}

// ungrouped returns a member's envelope without its place in a split.
func ungrouped(m message.Message) message.Envelope {
	envelope := m.Envelope()
	envelope.SequenceID, envelope.SequenceNumber, envelope.SequenceSize = "", 0, 0
	envelope.Metadata = envelope.Metadata.Without(labelParentID)
	return envelope
}

func emitMerged(c node.Call, model message.Message, envelope message.Envelope, members []node.Item, more []byte) error {
	m, err := merged(model, envelope, members, more)
	if err == nil {
		c.EmitMerged(node.DefaultPort, m, members)
	}
	return err
}

// counter groups messages as they come.
type counter struct{ *aggregateConfig }

func (g counter) add(c node.Call) error { return g.hold(c, g, byCount, g.size) }

func (g counter) emit(c node.Call, _ string, members []node.Item) error {
	return emitMerged(c, members[len(members)-1].Message, message.Envelope{}, members, nil)
}

// correlator groups messages of one correlationId.
type correlator struct{ *aggregateConfig }

// alone is the key for a message that belongs with no other. It is closed at once.
const alone = "alone"

func (g correlator) add(c node.Call) error {
	if id := c.Input().Envelope().CorrelationID; id != "" {
		return g.hold(c, g, "id "+id, g.size)
	}
	return g.hold(c, g, alone, 1)
}

func (g correlator) emit(c node.Call, key string, members []node.Item) error {
	more := strconv.AppendBool([]byte(`,"complete":`), key == alone || len(members) >= g.size)
	return emitMerged(c, members[0].Message, ungrouped(members[0].Message), members, more)
}
