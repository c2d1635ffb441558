package transport

import (
	"context"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/wire"
)

// CallHead is answered by a Head. It is the one call that a relay answers
// itself, so that relays which follow each other in a ring cannot pass it round for ever.
const CallHead = dial.CallHead

// Head is how far the bus has come.
type Head = dial.Head

func (s *Server) handleHead(head func() (Head, error)) {
	Handle(s, CallHead, access.Viewer, func(context.Context, Caller, nothing) (Head, error) { return head() })
}

func (s *Server) ownHead() (Head, error) {
	head, _ := s.relay.Head()
	return Head{SequenceNumber: head.Sequence}, nil
}

func asksHead(kind wire.Kind, body []byte) bool {
	if kind != wire.KindCall {
		return false
	}
	name, _, err := wire.ReadCall(body)
	return err == nil && name == CallHead
}
