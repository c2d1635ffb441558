package transport

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

type method struct {
	role access.Role
	run  func(ctx context.Context, caller Caller, in []byte) (any, error)
}

// mostCallValues is checked before decoding, when each {} of a list would come to take thirty times its bytes.
const mostCallValues = 1 << 16

// commasIn counts those of a JSON text that are outside its strings.
func commasIn(text []byte) (count int) {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			count++
		}
	}
	return count
}

// Handle adds a call, before the server takes connections. Clients repeat one
// whose answer is lost, unless they know that it is not safe to.
func Handle[In, Out any](s *Server, name string, role access.Role, run func(context.Context, Caller, In) (Out, error)) {
	s.methods[name] = method{role, func(ctx context.Context, caller Caller, text []byte) (any, error) {
		var in In
		if commasIn(text) >= mostCallValues {
			return nil, problem.New(problem.TooLarge, "the call %s holds over %d values", name, mostCallValues).Fix("send less at a time")
		}
		if len(text) > 0 {
			if err := json.Unmarshal(text, &in); err != nil {
				return nil, problem.New(problem.Usage, "the call %s cannot be read: %w", name, err).Fix("follow docs/formats.md")
			}
		}
		return run(ctx, caller, in)
	}}
}

// Call makes a call, with JSON each way unless its answer has a layout of its own.
func (s *Server) Call(ctx context.Context, caller Caller, name string, in []byte) (out []byte, _ error) {
	m, found := s.methods[name]
	if !found {
		return nil, problem.New(problem.NotFound, "the server has no call %.60q", name).Fix("use an Ordo client no newer than the server")
	}
	if err := caller.needs(m.role, "call "+name); err != nil {
		return nil, err
	}
	result, err := m.run(ctx, caller, in)
	if err != nil {
		return nil, err
	}
	if laidOut, ok := result.(encoding.BinaryMarshaler); ok {
		return laidOut.MarshalBinary()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // an answer may hold a payload, which keeps its spelling
	err = encoder.Encode(result)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// call answers a frame of KindCall, with heartbeats while it takes long.
func (c *connection) call(body []byte) error {
	name, in, err := wire.ReadCall(body)
	if err != nil {
		return err
	}
	stopBeating := c.beat()
	out, err := c.Call(c.ctx, c.caller, name, in)
	stopBeating()
	c.releaseLargeFrame() // a client that does not read its answer must not keep the room from others
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	var refusal *problem.Problem
	if list, several := errors.AsType[problem.List](err); several && len(list) > 1 {
		refusal = problem.New(list[0].Code, "%v", list)
	} else if err != nil {
		refusal = problem.From(err, problem.Internal)
	}
	return c.out.send(wire.AppendAnswer(c.appendNewNames(nil), brief(refusal), out))
}

// beat sends heartbeats until stop is called, and ends the connection if the client has gone.
func (c *connection) beat() (stop func()) {
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Add(1)
	timer := time.AfterFunc(relay.Heartbeat, func() {
		defer beating.Done()
		ticker := time.NewTicker(relay.Heartbeat)
		defer ticker.Stop()
		for c.out.send(wire.AppendFrame(nil, wire.KindHeartbeat)) == nil {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
		}
		c.cancel()
	})
	return func() {
		if close(done); !timer.Stop() {
			beating.Wait()
		}
	}
}

type nothing struct{}

func (s *Server) handleBus() {
	Handle(s, wire.CallVoidMatching, access.Operator, s.voidMatching)
	Handle(s, wire.CallApplications, access.Viewer, func(context.Context, Caller, nothing) ([]Application, error) {
		return s.Applications(), nil
	})

	Handle(s, wire.CallEdit, access.Operator, func(ctx context.Context, c Caller, request wire.EditRequest) (wire.Edited, error) {
		topic, err := message.ParseTopic(request.Topic)
		if err != nil {
			return wire.Edited{}, problem.From(err, problem.InvalidTopic)
		}
		if topic.Reserved() || !c.Grant.MayEdit(topic) {
			return wire.Edited{}, problem.New(problem.Forbidden, "the key may not edit this topic").In("%s", topic).Fix("use a key whose edit filters select it")
		}
		return s.edits.Request(ctx, c.Application, request)
	})
	Handle(s, wire.CallNextEdit, access.Operator, func(ctx context.Context, c Caller, _ nothing) (wire.OfferedEdit, error) {
		return s.edits.Next(ctx, c.owner()), nil
	})
	Handle(s, wire.CallAnswerEdit, access.Operator, func(_ context.Context, c Caller, answer wire.EditAnswer) (wire.Edited, error) {
		return s.edits.Answer(c.owner(), answer)
	})

	Handle(s, wire.CallLead, access.Operator, func(ctx context.Context, c Caller, campaign wire.Campaign) (wire.Term, error) {
		return s.leaders.Lead(ctx, c.Application, c.Address, campaign)
	})
	Handle(s, wire.CallRenew, access.Operator, func(_ context.Context, c Caller, term wire.Term) (nothing, error) {
		return nothing{}, s.leaders.Renew(c.Application, term.Fence)
	})
	Handle(s, wire.CallResign, access.Operator, func(_ context.Context, c Caller, term wire.Term) (nothing, error) {
		return nothing{}, s.leaders.Resign(c.Application, term.Fence)
	})

	Handle(s, wire.CallGroups, access.Viewer, func(_ context.Context, c Caller, _ nothing) ([]wire.Group, error) {
		return slices.DeleteFunc(s.groups.List(), func(g wire.Group) bool { return c.mayReadWhole(g.Filters) != nil }), nil
	})
	Handle(s, wire.CallDeleteGroup, access.Operator, func(_ context.Context, c Caller, group wire.Group) (nothing, error) {
		return nothing{}, s.groups.Delete(group.Name, c.mayReadWhole)
	})
}

// mayReadWhole refuses a caller whose key would cut any of a group's filters down.
func (c Caller) mayReadWhole(texts []string) error {
	filters, err := parseFilters(texts)
	if err != nil {
		return err
	}
	narrowed, err := c.Grant.Narrow(filters)
	if err == nil && slices.ContainsFunc(filters, func(f message.Filter) bool { return !slices.Contains(narrowed, f) }) {
		return problem.New(problem.Forbidden, "the key may not read all of the group's topics").Fix("use a key whose subscribe filters cover them")
	}
	return err
}

func parseFilters(texts []string) (filters []message.Filter, _ error) {
	if len(texts) == 0 || len(texts) > wire.MaxFilters {
		return nil, problem.New(problem.LimitReached, "there are %d filters", len(texts)).Fix("give 1 to %d", wire.MaxFilters)
	}
	for _, text := range texts {
		filter, err := message.ParseFilter(text)
		if err != nil {
			return nil, problem.From(err, problem.InvalidTopic)
		}
		filters = append(filters, filter)
	}
	return filters, nil
}
