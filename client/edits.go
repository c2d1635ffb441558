package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Edit asks for a change to a topic's value.
type Edit struct {
	_ [0]func()

	// Topic must have a cached value that is editable.
	Topic message.Topic
	// Version is the sequence number of the value that the asker saw. Zero is whichever is there now.
	Version uint64
	// Patch is a JSON merge patch: its members replace the value's, and a null removes one.
	Patch message.Payload
	// Timeout is how long the value's publisher has to answer. The default is five seconds.
	Timeout time.Duration
	// TraceParent and TraceState are the W3C headers of the asker's span, if it
	// has one. The request, its outcome and the new value are then in that trace.
	TraceParent, TraceState string
}

// Edit asks the application that published a value to change it, and returns
// the new value. It fails with [ErrNotFound] if there is no value, [ErrForbidden]
// if it is not editable, [ErrConflict] if it has another version, [ErrRejected]
// or [ErrTimedOut]. After any of those the edit never takes effect. If the new
// value cannot be read back, as with a key that may only edit, the result has
// just its topic and sequence number.
func (c *Client) Edit(ctx context.Context, edit Edit) (message.Message, error) {
	if err := edit.Topic.Validate(); err != nil {
		return message.Message{}, public(problem.From(err, problem.InvalidTopic))
	}
	patch, err := edit.Patch.JSON()
	if err != nil {
		return message.Message{}, public(problem.New(problem.InvalidMessage, "the patch is not JSON: %w", err).
			In("%s", edit.Topic).Fix(`write a JSON merge patch, such as {"limit":10}`))
	}
	request := wire.EditRequest{
		ID: rand.Text(), Topic: edit.Topic.String(), Version: edit.Version, Patch: patch,
		TimeoutMs: (edit.Timeout + time.Millisecond - 1).Milliseconds(),
	}
	request.TraceParent, request.TraceState = edit.TraceParent, edit.TraceState
	var edited wire.Edited
	if err = c.publisher.settledOrWait(ctx); err == nil {
		err = c.call(ctx, wire.CallEdit, request, &edited)
	}
	if dial.Passing(err) {
		err = problem.New(problem.OutcomeUnknown, "the server did not say what became of the edit: %w", err).Fix("read the topic")
	}
	if err != nil {
		return message.Message{}, public(err)
	}
	for m, err := range c.Log(ctx, LogOptions{Filters: []string{request.Topic}, From: edited.SequenceNumber, To: edited.SequenceNumber}) {
		if err == nil {
			return m.Clone(), nil
		}
	}
	return message.Message{}.WithHeader(message.Header{Topic: edit.Topic, SequenceNumber: edited.SequenceNumber}), nil
}

// EditRequest is an edit as the value's publisher gets it. One that is neither
// accepted nor rejected times out.
type EditRequest struct {
	// Edit is what was asked for.
	Edit
	// SequenceNumber is the request's own, and becomes the new value's cause.
	SequenceNumber uint64
	// Requester is the application that asks.
	Requester string
	// Current is the value as JSON, and Proposed that with the patch applied.
	Current, Proposed message.Payload

	client *Client
	id     string
}

// HandleEdits calls handle with each edit of a value that this application
// published, one at a time, until ctx ends or handle fails. Each goes to one
// instance, and is offered again if that stops handling edits or loses its
// connection before it answers. While the application has a leader they go only
// to the [Term]'s client.
//
// The handler may return the error of Accept or Reject as it is: one that says
// only that the edit was already over does not end HandleEdits.
func (c *Client) HandleEdits(ctx context.Context, handle func(*EditRequest) error) error {
	// It keeps to one connection, by which the server knows that this instance is still there.
	return public(c.persist(ctx, func(l *link, healthy func()) error {
		for {
			var offer wire.OfferedEdit
			if err := cmp.Or(c.callOn(l, wire.CallNextEdit, nil, &offer)); err != nil {
				return err
			}
			healthy()
			topic, err := message.ParseTopic(offer.Topic)
			if err != nil {
				continue // none came
			}
			err = handle(&EditRequest{
				Edit: Edit{
					Topic: topic, Version: offer.Version, Patch: message.JSON(offer.Patch), Timeout: time.Duration(offer.TimeoutMs) * time.Millisecond,
					TraceParent: offer.TraceParent, TraceState: offer.TraceState,
				},
				SequenceNumber: offer.SequenceNumber, Requester: offer.Requester,
				Current: message.JSON(offer.Current), Proposed: message.JSON(offer.Proposed), client: c, id: offer.ID,
			})
			if refusal, ours := errors.AsType[*Error](err); err != nil && (!ours || !refusal.late) {
				return handlerError{err}
			}
		}
	}))
}

// Accept publishes the new value, usually Proposed, with the old one's cache
// mode and labels and the request's trace. It fails with [ErrConflict] if the
// value has changed since, and with [ErrTimedOut] if it is too late; the asker
// is then told the same.
func (r *EditRequest) Accept(ctx context.Context, value message.Payload) (Ack, error) {
	var edited wire.Edited
	err := r.client.publisher.settledOrWait(ctx)
	if err == nil {
		err = r.client.call(ctx, wire.CallAnswerEdit, wire.EditAnswer{ID: r.id, Accept: true, Payload: value.Bytes(), JSON: value.IsJSON()}, &edited)
	}
	return Ack{First: edited.SequenceNumber, Last: edited.SequenceNumber}, r.refusal(err)
}

// Reject tells the asker why the value stays as it is.
func (r *EditRequest) Reject(ctx context.Context, reason string) error {
	return r.refusal(r.client.call(ctx, wire.CallAnswerEdit, wire.EditAnswer{ID: r.id, Reason: reason}, nil))
}

// refusal is public, and marks what is no fault of the handler's. Any asker can bring that about, with a short Timeout.
func (r *EditRequest) refusal(err error) error {
	err = public(err)
	if e, ours := errors.AsType[*Error](err); ours {
		locked := e.Code == ErrForbidden && e.Place == r.Topic.String() // with another place it is about the key
		e.late = locked || slices.Contains([]Code{ErrConflict, ErrTimedOut, ErrNotFound, ErrRejected}, e.Code)
	}
	return err
}
