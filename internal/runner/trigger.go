package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// trigger is one BUS_TRIGGER of a compiled workflow.
type trigger struct {
	*triggerOptions
	node       *engine.Node
	takesVoids bool

	seed      node.Seed
	loops     loopWatch
	firstStep string // the trail of a message that no workflow led to
}

func triggersOf(w *engine.Workflow) (triggers []*trigger) {
	for _, n := range w.Triggers() {
		if options, onBus := n.Options.(*triggerOptions); onBus {
			triggers = append(triggers, &trigger{triggerOptions: options, node: n, takesVoids: n.Wired(voidedPort)})
		}
	}
	return triggers
}

func startsFrom(triggers []*trigger, from string) bool {
	return slices.ContainsFunc(triggers, func(t *trigger) bool { return t.from == from })
}

func (t *trigger) begin(busID uint64, n name) {
	seed := node.NewSeed(strconv.FormatUint(busID, 10), n.SessionID, n.WorkflowID, t.node.ID)
	t.seed, t.loops = seed, loopWatch{mark: uint32(seed.Low)}
	t.firstStep = trail(nil).entering(t.loops.mark)
}

// seedOf needs the time too: a power cut may give the number to another message, which must not get the same ids.
func (t *trigger) seedOf(r wire.Record) node.Seed {
	return t.seed.DerivePair(r.Sequence(), uint64(r.Time()))
}

func (t *trigger) wants(topic *message.Topic, voided bool, delivery message.Delivery, afterStart bool) bool {
	if delivery == message.Cached && t.from != fromCache || delivery == message.Live && !afterStart && t.from != fromStart {
		return false
	}
	return (t.takesVoids || !voided) && selects(t.filters, topic)
}

func selects(filters []message.Filter, topic *message.Topic) bool {
	for i := range filters {
		if filters[i].Matches(*topic) {
			return true
		}
	}
	return false
}

func portOf(voided bool) string {
	if voided {
		return voidedPort
	}
	return node.DefaultPort
}

// take gives a record to the triggers that want it. The position must stand just before it.
func (f *feed) take(r wire.Record, delivery message.Delivery, relayNanoTime int64) error {
	sequence, input := r.Sequence(), wire.PartsOf(&f.input)
	f.decoder.DecodeInto(&f.input, r, delivery, relayNanoTime)
	for i, t := range f.triggers {
		if !t.wants(&input.Header.Topic, r.Voided(), delivery, sequence > f.at.Start) ||
			f.at.Partly.Sequence == sequence && slices.Contains(f.at.Partly.Triggers, t.node.ID) {
			continue
		}
		var origin engine.Origin
		origin.Seed, origin.Cause, origin.Trail = t.seedOf(r), sequence, t.firstStep
		var cutOff string
		if r.HasSections() {
			origin.Hops, f.steps = r.Ancestry(f.steps[:0])
			if cutOff = t.loops.cutOff(origin.Hops, f.steps); len(f.steps) > 0 {
				origin.Trail = trail(f.steps).entering(t.loops.mark)
			}
		}
		if cutOff != "" || !f.shortcuts.take(i, r, &origin) {
			if err := f.give(t, r, &origin, cutOff); err != nil {
				return err
			}
		}
		if i+1 < len(f.triggers) {
			if f.at.Partly.Sequence != sequence {
				f.at.Partly = partlyTaken{Sequence: sequence}
			}
			f.at.Partly.Triggers = append(slices.Clip(f.at.Partly.Triggers), t.node.ID)
		}
		f.taken = true
	}
	if f.at.Partly.Sequence != 0 && f.at.Partly.Sequence <= sequence {
		f.at.Partly = partlyTaken{}
	}
	return nil
}

// give pushes the input, or makes it a dead letter.
func (f *feed) give(t *trigger, r wire.Record, origin *engine.Origin, cutOff string) error {
	header := &wire.PartsOf(&f.input).Header
	var m message.Message
	f.decoder.DecodeInto(&m, f.own(r), header.MessageType, header.RelayNanoTime)
	undecodable := f.asJSON(&m, r.Type())
	origin.Time = time.Unix(0, r.Time())
	if why := cmp.Or(cutOff, f.unfit(&m, undecodable)); why != "" {
		f.buryAtTrigger(t, m, *origin, why)
		return nil
	}
	return f.push(t, &m, origin)
}

// own copies a record out of the subscription's buffer, since the run may keep
// its message. The last copy's memory is used again if nothing can still see it.
func (f *feed) own(r wire.Record) wire.Record {
	const mostReused = 64 << 10
	if f.blocks || f.run.Unfinished() > 0 || cap(f.record) > mostReused {
		f.record = nil
	}
	f.record = append(f.record[:0], r...)
	return f.record
}

// asJSON decodes a payload by its type. Malformed JSON is left for the first node that reads it to refuse.
func (f *feed) asJSON(m *message.Message, id wire.TypeID) error {
	parts := wire.PartsOf(m)
	if parts.Payload.Size() == 0 && parts.Header.Voided {
		return nil
	}
	payload, err := f.runner.bus.Names.ToJSON(id, parts.Payload)
	if err == nil {
		parts.Payload = payload
	} else if id.JSON() {
		return nil
	}
	return err
}

// unfit says why a message is a dead letter from the start, or returns "". One
// that is too large stops the workflow first, as it would at any node.
func (f *feed) unfit(m *message.Message, undecodable error) string {
	switch {
	case undecodable != nil:
		return fmt.Sprintf("the payload cannot be decoded: %v", undecodable)
	case f.tooLarge(m) && f.at.skipOf(m.Header().SequenceNumber) != nil:
		return "the payload is over messaging.max-payload-bytes"
	}
	return ""
}

func (f *feed) tooLarge(m *message.Message) bool {
	limit := f.runner.options.MaxPayloadBytes
	return limit > 0 && wire.PartsOf(m).Payload.Size() > limit
}

func (f *feed) buryAtTrigger(t *trigger, m message.Message, origin engine.Origin, why string) {
	input := node.Item{Message: m, Provenance: node.Provenance{Seed: origin.Seed, Cause: origin.Cause, Trail: t.firstStep}}
	f.driver.bury(engine.DeadLetter{NodeID: t.node.ID, Input: input, Message: m}, why)
}

// push waits for room, and meanwhile does all else that the run needs.
func (f *feed) push(t *trigger, m *message.Message, origin *engine.Origin) error {
	for {
		if !f.crowded {
			err := f.run.Push(t.node, portOf(wire.PartsOf(m).Header.Voided), *m, *origin)
			if err != engine.ErrBusy { //nolint:errorlint // Push returns it bare
				return cmp.Or(f.fault, err)
			}
		}
		if err := f.driver.awaitRoom(); err != nil {
			return err
		}
	}
}
