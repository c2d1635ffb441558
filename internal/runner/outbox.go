package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// A commit is made once this much is waiting, however much input is left.
const commitBytes = 1 << 20

// outbox gathers a workflow's outputs, and commits them with its position.
type outbox struct {
	ctx      context.Context
	runner   *Runner
	name     name
	workflow *workflow
	names    *registry.Mirror

	records []byte
	count   uint64 // of records
	outputs uint64 // ever, these included
	section []byte
	trail   trail // for the outputs of the input in hand

	// What the inputs that are wholly dealt with have come to.
	settled      progress
	settledBytes int
	settledCount uint64

	committed atomic.Pointer[progress]
	version   uint64 // the last commit's sequence number
}

func newOutbox(ctx context.Context, r *Runner, w *workflow) *outbox {
	return &outbox{ctx: ctx, runner: r, name: w.stored.name, workflow: w, names: r.bus.Names.Mirror()}
}

func (o *outbox) load() (err error) {
	o.settled, o.version, err = o.runner.loadProgress(o.name)
	o.outputs = o.settled.Outputs
	o.committed.Store(new(o.settled))
	return err
}

func (o *outbox) publish(c node.Call, topic message.Topic, t *terminalOptions) error {
	m, from := c.Input(), c.Provenance()
	payload := m.Payload()
	id, err := o.typeOf(topic.Type, payload.IsJSON() || payload.Size() == 0 && (t.void || m.Header().Voided))
	if err != nil {
		return err
	}
	if id.JSON() && !payload.IsJSON() && (payload.Size() > 0 || !t.void) {
		payload = message.JSON(payload.Bytes())
	}
	if payload, err = payload.Checked(); err != nil {
		return problem.New(problem.InvalidMessage, "the type %s holds JSON, and the payload has %w", topic.Type, err).
			Fix("make JSON of it with a MAPPER, or give these bytes a type of their own")
	}
	if len(from.Inputs) > 0 || len(m.Inputs()) > 0 {
		m = m.WithInputs(from.Inputs...)
	}
	o.section = provenance{from.Hops + 1, from.Attempts, o.workflow.stored.Version, o.workflow.sequence, o.name.SessionID, t.nodeID, o.trail}.append(o.section[:0])
	before := len(o.records)
	o.records = wire.AppendRecord(o.records, &wire.Draft{
		Type: id, Payload: payload.Bytes(), Rest: &m, Engine: o.section,
		Header: message.Header{
			Topic: topic, CacheMode: t.cacheMode, Editable: t.editable, Voided: t.void, CauseSequenceNumber: from.Cause,
			ApplicationSequenceNumber: o.outputs + 1, PublicationNanoTime: c.Now().UnixNano(),
		},
	})
	if limit := o.runner.options.MaxMessageBytes; len(o.records)-before > limit {
		o.records = o.records[:before]
		return problem.New(problem.TooLarge, "the message for %s is over the limit of %d bytes", topic, limit).Fix("publish less, or raise bus.max-message-bytes")
	}
	o.count, o.outputs = o.count+1, o.outputs+1
	return nil
}

func (o *outbox) typeOf(name string, json bool) (id wire.TypeID, err error) {
	if id, found := o.names.TypeID(name); found && !id.System() {
		return id, nil
	}
	schema := wire.SchemaBytes
	if json {
		schema = wire.SchemaJSON
	}
	err = o.whileDiskFull(func() (err error) {
		id, err = o.runner.bus.Names.Type(name, schema, o.runner.bus.Sequencer)
		return err
	})
	o.names.Refresh()
	return id, err
}

// bury keeps a message that has nowhere to go as a dead letter.
func (o *outbox) bury(nodeID string, m message.Message, from node.Provenance, why string, attempts int) {
	d := deadLetter{stamped: stamped{stateFormat, o.name}, NodeID: nodeID, Error: why, Attempts: attempts, Message: &m}.draft()
	d.Header.Topic.Group, d.Header.Topic.ID = d.Header.Topic.ID, from.Seed.Derive(node.NewSeed(nodeID).Low).UUID()
	d.Header.CauseSequenceNumber = from.Cause
	o.records = wire.AppendRecord(o.records, d)
	o.count++
}

// settle says that every input up to the settled position has had all its effects.
func (o *outbox) settle() error {
	o.settledBytes, o.settledCount, o.settled.Outputs = len(o.records), o.count, o.outputs
	if len(o.records) >= commitBytes {
		return o.commit()
	}
	return nil
}

// takeBack drops the outputs of an input that was not finished.
func (o *outbox) takeBack() {
	o.records, o.count, o.outputs = o.records[:o.settledBytes], o.settledCount, o.settled.Outputs
}

// commit stores the outputs, all settled, with the position that accounts for them.
func (o *outbox) commit() error {
	if o.settled == *o.committed.Load() && o.count == 0 {
		return nil
	}
	batch := wire.Atomic(wire.AppendRecord(o.records, o.name.draft(wire.TypeCommit, o.settled).If(o.version)))
	err := o.whileDiskFull(func() error {
		first, err := o.runner.bus.Sequencer.Commit(batch)
		if err == nil {
			o.version = first + o.count
			o.committed.Store(new(o.settled))
		}
		return err
	})
	// After a failure the work is forgotten, and done again when the workflow next starts.
	o.settled = *o.committed.Load()
	o.records, o.count, o.outputs, o.settledBytes, o.settledCount = batch[:0], 0, o.settled.Outputs, 0, 0
	if cap(batch) > 4*commitBytes {
		o.records = nil
	}
	return err
}

// whileDiskFull repeats an attempt until there is room for it, or the worker is stopped.
func (o *outbox) whileDiskFull(attempt func() error) error {
	for {
		err := attempt()
		if !problem.Has(err, problem.DiskFull) {
			return err
		}
		select {
		case <-o.ctx.Done():
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}
