package runner

import (
	"slices"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// publish adds a terminal's input to the next commit.
func (s *shift) publish(c node.Call, topic message.Topic, t *terminalOptions) error {
	if len(s.batch.Records) >= mostOutputBytes {
		c.Park(node.Wait{}) // until the next step, which follows a commit
		return nil
	}
	return s.addOutput(&s.batch, c, topic, t)
}

func (f *feed) addOutput(batch *runstate.Batch, c node.Call, topic message.Topic, t *terminalOptions) error {
	m, from := c.Input(), c.Provenance()
	id, payload, err := f.encode(topic.Type, &m, t.void)
	if err != nil {
		return err
	}
	if len(from.Inputs) > 0 || len(m.Inputs()) > 0 {
		m = m.WithInputs(from.Inputs...)
	}
	section := f.provenance(t, from.Hops, from.Trail, from.Attempts, f.nodesPassed(m.Route()))
	section.Lookups = from.Lookups
	f.section = section.Append(f.section[:0])
	d := wire.Draft{
		Type: id, Payload: payload, Rest: &m, Engine: f.section, ServerEdits: true, Routes: &f.routes,
		Header: message.Header{
			Topic: topic, CacheMode: t.cacheMode, Editable: t.editable, Voided: t.void, CauseSequenceNumber: from.Cause,
			ApplicationSequenceNumber: f.at.Outputs + 1,
		},
	}
	if !f.addWithinLimit(batch, &d) {
		return problem.New(problem.TooLarge, "the message for %s is over the limit of %d bytes", topic, f.runner.options.MaxMessageBytes).
			Fix("publish less, or raise bus.max-message-bytes")
	}
	f.at.Outputs++
	return nil
}

func (f *feed) provenance(t *terminalOptions, hopsBefore int, trail string, attempts, nodes int) wire.Provenance {
	return wire.Provenance{
		Hops: hopsBefore + 1, Attempts: attempts, Version: f.workflow.stored.Version, Definition: f.workflow.sequence,
		SessionID: f.name.SessionID, TerminalID: t.nodeID, Trail: trail, Nodes: nodes,
	}
}

// nodesPassed returns how many of a history's last nodes are this workflow's: those from its trigger on. It is 0 if all are.
func (f *feed) nodesPassed(route message.Route) int {
	const mostKept = 64 // most messages take the same few routes
	count, known := f.ownNodes[route]
	if known {
		return count
	}
	history := route.History()
	for i, nodeID := range history {
		if slices.ContainsFunc(f.triggers, func(t *trigger) bool { return t.node.ID == nodeID }) {
			count = len(history) - i
		}
	}
	if f.ownNodes == nil || len(f.ownNodes) == mostKept {
		f.ownNodes = map[message.Route]int{}
	}
	f.ownNodes[route] = count
	return count
}

func (f *feed) addWithinLimit(b *runstate.Batch, d *wire.Draft) bool {
	before := len(b.Records)
	if b.Add(d); len(b.Records)-before > f.runner.options.MaxMessageBytes {
		b.Records, b.Count = b.Records[:before], b.Count-1
		return false
	}
	return true
}

// encode returns the type under a name, and the message's payload as that type stores it.
func (f *feed) encode(typeName string, m *message.Message, void bool) (wire.TypeID, []byte, error) {
	payload, schema := m.Payload(), wire.SchemaBytes
	switch empty := payload.Size() == 0; {
	case empty && void:
		schema = wire.SchemaVoid
	case payload.IsJSON() || empty && m.Header().Voided:
		schema = wire.SchemaJSON
	}
	id, err := f.typeOf(typeName, schema, void)
	if err != nil || schema == wire.SchemaVoid {
		return id, nil, err
	}
	if payload.Size() == 0 && id.JSON() {
		return id, nil, problem.New(problem.InvalidMessage, "the type %s holds JSON, and the message has no payload", typeName).Fix("give it one with a MAPPER")
	}
	encoded, err := f.runner.bus.Names.FromJSON(id, payload)
	if err != nil && void {
		return id, nil, nil // a void needs none
	}
	return id, encoded, err
}

// typeOf registers an unknown name under the schema.
func (f *feed) typeOf(name string, schema uint32, void bool) (wire.TypeID, error) {
	f.names.Refresh()
	find := f.names.TypeID
	if void {
		find = f.names.LatestTypeID
	}
	if id, found := find(name); found && !id.System() {
		return id, nil
	}
	return f.driver.register(name, schema)
}

func (s *shift) register(name string, schema uint32) (id wire.TypeID, err error) {
	err = s.whileDiskFull(func() (err error) {
		id, err = s.runner.bus.Names.Type(name, schema, s.runner.bus.Sequencer)
		return err
	})
	return id, err
}
