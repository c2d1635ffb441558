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
		// An idle connection may have died unnoticed, here or beyond a relay. A harmless question finds that out.
		if err = l.write(wire.AppendFrame(nil, wire.KindAskLast)); err == nil {
			_, err = l.await(wire.KindLast)
		}
		if err != nil {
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

// callOn makes a call once. After a refusal the connection is still good.
func (c *Client) callOn(l *link, method string, request []byte, out any) (refusal, err error) {
	if err := l.write(wire.AppendCall(nil, method, request)); err != nil {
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
		err = page.decode(body, l.names)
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

// settledOrWait returns once all that was published so far has its place, so that a call comes after it.
func (p *publisher) settledOrWait(ctx context.Context) error {
	p.mu.Lock()
	if len(p.queue) == 0 {
		p.mu.Unlock()
		return nil
	}
	last := p.queue[len(p.queue)-1]
	p.filling = nil
	p.wakeWriter()
	p.mu.Unlock()
	return last.wait(ctx)
}

// Application is one that is connected to the bus.
type Application struct {
	_ [0]func()

	Name string
	// Connections counts those of all its instances, and Publishers the instances that publish.
	Connections, Publishers int
	// Leader is the address of its leader and Fence that leader's fencing number, if it has one.
	Leader string
	Fence  uint64
}

// Applications returns who is connected, by name. One that only reads through a relay is not among them.
func (c *Client) Applications(ctx context.Context) (all []Application, _ error) {
	err := c.call(ctx, wire.CallApplications, nil, &all)
	return all, public(err)
}

// Group describes a subscriber group.
type Group struct {
	_ [0]func()

	Name    string
	Filters []string
	Members int
	// Position is how far all its topics have been handled, and Lag how much of the journal lies beyond.
	Position, Lag uint64
}

// Groups returns the subscriber groups whose topics this client may read, by name.
func (c *Client) Groups(ctx context.Context) (all []Group, _ error) {
	err := c.call(ctx, wire.CallGroups, nil, &all)
	return all, public(err)
}

// DeleteGroup forgets a group that has no members, and with it its place in the stream.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	return public(c.call(ctx, wire.CallDeleteGroup, wire.Group{Name: name}, nil))
}
