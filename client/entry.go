package client

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// entry is one message of a publish. The publisher fills in what the caller left out.
type entry struct {
	wire.Draft
	json     bool
	given    message.Payload
	position bool

	asked     *registration
	strayVoid bool // a void whose name no type has at present
	counted   bool // its ApplicationSequenceNumber is the publisher's, and not the caller's
}

// set takes a message apart once, since each of its methods copies it.
func (e *entry) set(m *message.Message) {
	e.Header, e.given = m.Header(), m.Payload()
	if !m.Plain() {
		e.Rest = new(*m)
	}
}

func newEntry(m message.Message, conditional bool, version uint64) (e entry) {
	e.set(&m)
	e.Conditional, e.Version = conditional, version
	return e
}

// check does what needs no lock.
func (e *entry) check() (err error) {
	h := &e.Header
	if err := h.Topic.Validate(); err != nil {
		return problem.From(err, problem.InvalidTopic)
	}
	if h.Topic.Reserved() && !e.position {
		return problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").In("%s", h.Topic).Fix("choose another name")
	}
	if h.CacheMode > message.DoNotCache {
		return problem.New(problem.InvalidMessage, "%s is not a cache mode", h.CacheMode).In("%s", h.Topic).Fix("use one of package message's")
	}
	if e.json = e.given.IsJSON(); !e.json {
		e.Payload = e.given.Bytes()
	} else if e.Payload, err = e.given.JSON(); err != nil {
		return problem.New(problem.InvalidMessage, "the payload has %w", err).In("%s", h.Topic).Fix("mend it, or publish it as bytes")
	}
	return nil
}
