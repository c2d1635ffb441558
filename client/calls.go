package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// call makes a rare request, and repeats it after a lost connection. out may be nil.
func (c *Client) call(ctx context.Context, method string, in, out any) error {
	request, err := json.Marshal(in)
	if err != nil {
		return problem.From(err, problem.InvalidMessage)
	}
	var refusal error
	err = c.persist(ctx, func(l *link, _ func()) (err error) {
		refusal, err = c.callOn(l, method, request, out)
		return err
	})
	return cmp.Or(err, refusal)
}

// callOnce makes a call that must not be repeated. It waits out an outage only until the call is sent.
func (c *Client) callOnce(ctx context.Context, method string, in, out any) (sent bool, refusal, err error) {
	request, err := json.Marshal(in)
	if err != nil {
		return false, nil, problem.From(err, problem.InvalidMessage)
	}
	err = c.persist(ctx, func(l *link, _ func()) (err error) {
		// An idle connection may have died unnoticed, here or beyond a relay.
		if _, err = l.askLast(); err != nil {
			return err
		}
		sent = true
		if refusal, err = c.callOn(l, method, request, out); err != nil {
			return errors.New(problem.From(err, problem.Unavailable).Cause) // with no code, persist does not try again
		}
		return nil
	})
	return sent, refusal, err
}

// checkRequest refuses a frame that the server would hang up on part-way, which looks like an outage.
func checkRequest(frame []byte) error {
	if size := len(frame) - wire.FrameHeaderSize; size > wire.MaxRequestBytes {
		return problem.New(problem.TooLarge, "the request takes %d bytes, and all but a publish must fit in %d", size, wire.MaxRequestBytes).
			Fix("make it smaller; to change a large value, publish it")
	}
	return nil
}

// callOn makes a call once. After a refusal the connection is still good.
func (c *Client) callOn(l *link, method string, request []byte, out any) (refusal, err error) {
	frame := wire.AppendCall(nil, method, request)
	if refusal := checkRequest(frame); refusal != nil {
		return refusal, nil
	}
	if err := l.write(frame); err != nil {
		return nil, err
	}
	body, err := l.await(wire.KindAnswer)
	if err != nil {
		return nil, err
	}
	if body, refusal = wire.ReadAnswer(body); dial.Passing(refusal) {
		return nil, refusal
	} else if refusal != nil || out == nil {
		return refusal, nil
	}
	if page, laidOut := out.(*lineagePage); laidOut {
		err = page.decode(body, l.lendNames())
	} else {
		err = json.Unmarshal(body, out)
	}
	if err != nil {
		return nil, problem.New(problem.Protocol, "the answer to %s cannot be read: %w", method, err).In("%s", l.address)
	}
	if made, ok := out.(interface{ LastSequence() uint64 }); ok {
		c.sawWrite(l, made.LastSequence())
	}
	return nil, nil
}
