package edits

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/leaders"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Owner is an instance of the application that published some values.
type Owner struct {
	Application string
	Fence       uint64 // its term as leader, or 0
	MayPublish  func(message.Topic) bool
}

func (o Owner) owns(e *edit) bool {
	topic, err := message.ParseTopic(e.Topic)
	return err == nil && e.Owner == o.Application && !e.ByServer && o.MayPublish(topic)
}

// leads reports whether the owner is its application's leader, or there is none and it does not claim to be.
func (d *Desk) leads(o Owner) bool {
	return d.bus.Relay.Value([]byte(leaders.Fence(o.Application, 0).Key)).Sequence == o.Fence
}

// taker is an instance that has an edit in hand.
type taker struct {
	connection context.Context
	fence      uint64
	unwatch    func() bool
}

// holds reports whether it may yet answer, while the application's fence is this one.
func (t *taker) holds(fence uint64) bool {
	return t != nil && t.fence == fence && t.connection.Err() == nil
}

func (t *taker) forget() {
	if t != nil {
		t.unwatch()
	}
}

// Next waits a while for an edit of one of an application's values. While the
// application has a leader, only the caller with its fence gets one. The
// offer's SequenceNumber is 0 if none came. An edit that is still open when the
// connection ends, or the leader changes, is offered again.
func (d *Desk) Next(connection context.Context, owner Owner) wire.OfferedEdit {
	const longestWait = time.Second // which is also how soon a change of leader is noticed
	ctx, cancel := context.WithTimeout(connection, longestWait)
	defer cancel()
	for ctx.Err() == nil {
		offer, arrived := d.take(connection, owner)
		if offer.SequenceNumber != 0 {
			return offer
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
	return wire.OfferedEdit{}
}

func (d *Desk) take(connection context.Context, owner Owner) (_ wire.OfferedEdit, arrived <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.leads(owner) {
		return wire.OfferedEdit{}, d.arrived
	}
	for _, e := range slices.Clone(d.waiting) {
		if e.taker.holds(owner.Fence) || !owner.owns(e) {
			continue
		}
		_, offer, err := d.propose(&e.EditRequest)
		if err == nil {
			e.taker.forget()
			e.taker = &taker{connection, owner.Fence, context.AfterFunc(connection, func() {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.announce()
			})}
			offer.SequenceNumber, offer.Requester = e.sequence, e.Requester
			return offer, nil
		}
		_ = d.refuse(e, problem.From(err, problem.Internal)) // or else it times out
	}
	return wire.OfferedEdit{}, d.arrived
}

// Answer settles an edit as its value's publisher says.
func (d *Desk) Answer(owner Owner, answer wire.EditAnswer) (wire.Edited, error) {
	const longestReason = 1000
	d.mu.Lock()
	defer d.mu.Unlock()
	e, application, fence := d.edits[answer.ID], owner.Application, owner.Fence
	if e == nil || !owner.owns(e) {
		return wire.Edited{}, problem.New(problem.NotFound, "no edit %.40q waits for %q", answer.ID, application).
			Fix("answer one that this application was offered in the last ten minutes")
	}
	var err error
	switch {
	case e.Accepted && !answer.Accept:
		return wire.Edited{}, problem.New(problem.Conflict, "the edit has already been accepted").In("%s", e.Topic).Fix("publish the value that it should have")
	case !e.open():
	case !d.leads(owner):
		err = problem.New(problem.NotLeader, "the application's leader has changed since this instance took the edit").In("%s", e.Topic).
			Fix("leave it to the instance that gets it next")
	case !answer.Accept:
		err = d.refuse(e, problem.New(problem.Rejected, "%s rejected the edit: %.*s", application, longestReason, cmp.Or(answer.Reason, "no reason given")))
	case answer.JSON:
		err = d.accept(e, message.JSON(answer.Payload), leaders.Fence(application, fence))
	default:
		err = d.accept(e, message.Bytes(answer.Payload), leaders.Fence(application, fence))
	}
	if e.open() || !answer.Accept {
		return wire.Edited{}, err
	}
	return e.outcome()
}
