package transport

import (
	"context"
	"encoding/json"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func (s *Server) handleSchemas() {
	Handle(s, wire.CallTypes, access.Viewer, func(_ context.Context, _ Caller, request wire.ListTypes) (wire.TypeList, error) {
		return s.names.List(request), nil
	})
	Handle(s, wire.CallType, access.Viewer, func(_ context.Context, _ Caller, request wire.FindType) (wire.TypeInfo, error) {
		return s.names.Find(request)
	})
	Handle(s, wire.CallDecode, access.Viewer, s.decodePayload)
	Handle(s, wire.CallDeclareType, access.Operator, s.declareType)
	Handle(s, wire.CallAddSchema, access.Admin, func(_ context.Context, _ Caller, request wire.AddSchema) (wire.TypeList, error) {
		return s.names.Add(request, s.bus.Sequencer)
	})
	Handle(s, wire.CallRetireType, access.Admin, func(_ context.Context, _ Caller, request wire.RetireType) (wire.TypeInfo, error) {
		return s.names.Retire(request, s.bus.Sequencer)
	})
}

// declareType lets a publisher define a type that it may publish to, as its first message would.
func (s *Server) declareType(_ context.Context, c Caller, request wire.AddSchema) (wire.TypeList, error) {
	if len(request.Types) != 1 || request.Types[0].Name == "" || request.Types[0].Description != "" {
		return wire.TypeList{}, problem.New(problem.Usage, "the call %s takes one type, with a name and no description", wire.CallDeclareType).
			Fix("use %s", wire.CallAddSchema)
	}
	if name := request.Types[0].Name; !(message.Topic{Type: name}).Reserved() && !c.Grant.MayPublishType(name) {
		return wire.TypeList{}, problem.New(problem.Forbidden, "the key may not publish to this type").In("%.300s", name).
			Fix("use a key whose publish filters select it")
	}
	return s.names.Add(request, s.bus.Sequencer)
}

func (s *Server) decodePayload(_ context.Context, _ Caller, request wire.Decode) (json.RawMessage, error) {
	if len(request.Payload) > wire.MaxDefinitionBytes {
		return nil, problem.New(problem.TooLarge, "the payload is over %d bytes", wire.MaxDefinitionBytes).Fix("decode it with the type's own codec")
	}
	payload, err := s.names.ToJSON(request.ID(), message.Bytes(request.Payload))
	if err == nil && !payload.IsJSON() {
		err = problem.New(problem.NotFound, "no type with the ids %s has a definition", request.ID()).Fix("see `ordo schema list --all`")
	}
	return payload.Bytes(), err
}
