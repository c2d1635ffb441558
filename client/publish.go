package client

import (
	"cmp"
	"context"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Ack says where the bus stored a message, or a batch of them.
type Ack struct {
	_ [0]func()

	// First and Last are sequence numbers. For one message they are the same.
	First, Last uint64
}

// Publish stores one message and waits for the answer. A type that is new to
// the bus is registered, for JSON or for bytes as the payload is.
//
// If ctx ends first, the message may still be stored.
func (c *Client) Publish(ctx context.Context, m message.Message) (Ack, error) {
	return c.publishNow(ctx, []entry{newEntry(m, false, 0)})
}

// PublishIf is [Client.Publish] on condition that the topic's cached value has
// the sequence number version, or that it has none if version is 0. Otherwise
// it fails with [ErrConflict].
func (c *Client) PublishIf(ctx context.Context, m message.Message, version uint64) (Ack, error) {
	return c.publishNow(ctx, []entry{newEntry(m, true, version)})
}

// PublishBatch stores all of a batch, with no other message between, or none of it.
func (c *Client) PublishBatch(ctx context.Context, b *Batch) (Ack, error) {
	entries, err := b.finished(c.options.Application)
	if err != nil {
		return Ack{}, public(err)
	}
	return c.publishNow(ctx, entries)
}

func (c *Client) publishNow(ctx context.Context, entries []entry) (Ack, error) {
	for i := range entries {
		entries[i].ServerEdits = c.options.ServerEdits
	}
	pending, err := c.publisher.add(ctx, entries, false)
	if err != nil {
		return Ack{}, public(err)
	}
	return pending.Wait(ctx)
}

// Send is [Client.Publish] without the wait, and the fast way to publish many
// messages. It copies the message, so the payload's bytes are the caller's
// again on return. It blocks while 65,536 messages or 16 MiB are unanswered.
//
// An error means that the message was not sent. A later refusal is reported by
// the [Pending] and by the next [Client.Flush].
func (c *Client) Send(ctx context.Context, m message.Message) (Pending, error) {
	if pending := c.publisher.addUsual(ctx, wire.PartsOf(&m)); pending.frame != nil {
		return pending, nil
	}
	var one [1]entry
	one[0].set(&m)
	one[0].ServerEdits = c.options.ServerEdits
	pending, err := c.publisher.add(ctx, one[:], true)
	return pending, public(err)
}

// Flush waits until everything published so far has been answered. It returns
// the first failure of a [Client.Send] since the last Flush.
func (c *Client) Flush(ctx context.Context) error { return public(c.publisher.flush(ctx)) }

// Pending is a message that was sent and may not have been answered yet.
type Pending struct {
	frame        *frame
	index, count uint64
}

// Wait returns the answer.
func (p Pending) Wait(ctx context.Context) (Ack, error) {
	if p.frame == nil {
		return Ack{}, public(problem.New(problem.Usage, "the message was not sent").Fix("check the error from Send"))
	}
	if err := p.frame.wait(ctx); err != nil {
		return Ack{}, public(err)
	}
	outcome, skip := p.frame.outcomeOf(p.index)
	if outcome.Refusal != nil {
		return Ack{}, public(outcome.Refusal)
	}
	return Ack{First: outcome.Sequence + skip, Last: outcome.Sequence + skip + p.count - 1}, nil
}

// VoidMatching voids every cached topic that a filter selects, all at one place
// in the order. The voids are numbered from First to Last; both are 0 if there were none.
// It is never done twice, which could void newer values. If its answer is lost,
// or ctx ends while it is under way, it fails with [ErrOutcomeUnknown].
func (c *Client) VoidMatching(ctx context.Context, filters ...string) (Ack, error) {
	if err := c.publisher.settledOrWait(ctx); err != nil {
		return Ack{}, public(err)
	}
	var stored wire.Stored
	sent, refusal, err := c.callOnce(ctx, wire.CallVoidMatching, wire.VoidMatching{Filters: filters}, &stored)
	if sent && err != nil {
		err = problem.New(problem.OutcomeUnknown, "the server did not say whether it voided the topics (%w)", cmp.Or(context.Cause(ctx), err)).
			Fix("read them to see; it voids all or none")
	}
	return Ack{First: stored.First, Last: stored.Last}, public(cmp.Or(err, refusal))
}
