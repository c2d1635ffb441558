package runner

import (
	"context"
	"slices"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Outlet is the bus as a run with no BUS_TRIGGER has it. A run's host embeds one
// for BUS_TERMINAL, BUS_LOOKUP and KV_STORE. What they do waits in Batch for Commit.
type Outlet struct {
	Batch runstate.Batch
	// Hops is how many bus workflows in a row led to the run.
	Hops int

	runner     *Runner
	ctx        context.Context
	definition *Definition
	txn        *runstate.Txn // nil until the store is used
}

// Outlet returns one for a run of a definition. It waits for the store no longer than ctx lasts.
func (r *Runner) Outlet(ctx context.Context, d *Definition) Outlet {
	return Outlet{runner: r, ctx: ctx, definition: d}
}

func (o *Outlet) name() name { return name{o.definition.SessionID, o.definition.WorkflowID} }

func (o *Outlet) store() node.Store {
	if o.txn == nil {
		o.txn = o.runner.store.Begin(o.ctx)
	}
	return o.txn.Session(o.definition.SessionID)
}

// Stored is that of node.Store.
func (o *Outlet) Stored(namespace, key string) []byte { return o.store().Stored(namespace, key) }

// Update is that of node.Store.
func (o *Outlet) Update(namespace, key string, change func([]byte, int) ([]byte, error)) error {
	return o.store().Update(namespace, key, change)
}

// Commit stores the batch and the changes to the store, all or none. If patient, it waits out a full disk.
func (o *Outlet) Commit(patient bool) (err error) {
	defer func() { o.Discard(err == nil) }()
	if o.txn != nil {
		o.txn.Save(&o.Batch)
	}
	commit := func() error {
		_, err := o.runner.ledger.Commit(&o.Batch)
		return err
	}
	switch {
	case o.Batch.Count == 0:
		return nil
	case patient:
		return (&worker{ctx: o.ctx}).whileDiskFull(commit)
	}
	return commit()
}

// Discard forgets what waits, so that a run which only waits holds no buffer.
func (o *Outlet) Discard(committed bool) {
	if o.txn != nil {
		o.txn.End(committed)
	}
	o.Batch, o.txn = runstate.Batch{}, nil
}

// Bury adds a dead letter of a run.
func (o *Outlet) Bury(executionID string, letter *engine.DeadLetter) {
	o.Batch.Add(o.name().keepLetter(executionID, letter, whyDead(letter)))
}

// Keeps reports whether a letter that has been committed is still stored.
func (o *Outlet) Keeps(letter *engine.DeadLetter) bool {
	key := wire.AppendKey(nil, wire.TypeDeadLetter, &o.name().letterDraft(letterID(letter), nil).Header.Topic)
	return o.runner.bus.Relay.Value(key).Sequence != 0
}

func (o *Outlet) publish(c node.Call, topic message.Topic, t *terminalOptions) error {
	if len(o.Batch.Records) >= mostOutputBytes {
		c.Park(node.Wait{}) // until the next step, which follows a commit
		return nil
	}
	m, from, b := c.Input(), c.Provenance(), o.runner.bus
	schema := wire.SchemaBytes
	if m.Payload().IsJSON() {
		schema = wire.SchemaJSON
	}
	id, err := b.Names.Type(topic.Type, schema, b.Sequencer)
	if err != nil {
		return err
	} else if id.System() {
		return problem.New(problem.Forbidden, "the type %s is Ordo's own", topic.Type).Fix("choose another name")
	}
	payload, err := b.Names.FromJSON(id, m.Payload())
	if err != nil && !t.void { // a void needs none
		return err
	}
	m = m.WithInputs(from.Inputs...)
	section := wire.Provenance{
		Hops: o.Hops + 1, Attempts: from.Attempts, Version: o.definition.Version, Definition: o.definition.Sequence,
		SessionID: o.definition.SessionID, TerminalID: t.nodeID, Lookups: from.Lookups, ExecutionID: c.Run().ExecutionID,
	}
	before := o.Batch
	o.Batch.Add(&wire.Draft{
		Type: id, Payload: payload, Rest: &m, Engine: section.Append(nil), ServerEdits: true,
		Header: message.Header{
			Topic: topic, CacheMode: t.cacheMode, Editable: t.editable, Voided: t.void,
			CauseSequenceNumber: from.Cause, PublicationNanoTime: c.Now().UnixNano(),
		},
	})
	if most := o.runner.options.MaxMessageBytes; len(o.Batch.Records)-len(before.Records) > most {
		o.Batch = before
		return problem.New(problem.TooLarge, "the message for %s is over the limit of %d bytes", topic, most).Fix("publish less, or raise bus.max-message-bytes")
	}
	return nil
}

// lookUp reads the cache as it is now, since no bus message triggered the run.
func (o *Outlet) lookUp(_ node.Call, filter message.Filter) (found []message.Message, _ error) {
	b, topic := o.runner.bus, filter.Fixed()
	id, known := b.Names.TypeID(topic.Type)
	if !known {
		return nil, nil
	}
	var values *cache.Snapshot
	b.Relay.View(func(c *cache.Cache, head uint64) {
		if topic.Source != "" && topic.Group != "" && topic.ID != "" {
			values = c.Pick(head, [][]byte{wire.AppendKey(nil, id, &topic)})
		} else {
			values = c.Snapshot(head)
		}
	})
	defer values.Close()
	size := 0
	for r, _ := values.Next(); r != nil; r, _ = values.Next() {
		if r.Type() != id || !filter.Matches(r.Topic(topic.Type)) {
			continue
		}
		size += len(r.Payload())
		if err := o.runner.checkFound(filter, size); err != nil {
			return nil, err
		}
		payload := message.Bytes(slices.Clone(r.Payload()))
		if id.JSON() {
			payload = message.JSON(payload.Bytes())
		}
		payload, err := b.Names.ToJSON(id, payload)
		if err != nil {
			return nil, node.IllegalArgument.Errorf("message %d cannot be decoded: %w", r.Sequence(), err)
		}
		found = append(found, message.New(topic, payload).WithHeader(message.Header{Topic: topic, SequenceNumber: r.Sequence()}))
	}
	return found, nil
}
