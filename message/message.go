// Package message holds the one type that crosses both the bus and a
// workflow's edges.
//
// A [Message] is a small immutable value: each With method returns a changed
// copy, and any number of goroutines may share one. It has four parts:
//   - the [Header], which the bus orders, caches and routes by;
//   - the [Envelope], which gives it identity and labels in workflows;
//   - the [Route], which only the workflow engine writes;
//   - the [Payload].
package message

import "slices"

// Message is a payload with its header, envelope and route. The zero value is
// an empty message with no topic.
type Message struct {
	header  Header
	payload Payload
	route   Route
	extras  *extras // nil on a plain bus message; never written once shared
	// packed is set only by a decoder, in place of extras. It shares the payload's buffer.
	packed *identity
}

type extras struct {
	envelope Envelope
	links    *links // nil if it has none; never written once shared
}

// links are what a message came from, beside its cause. Few messages have any.
type links struct {
	inputs                  []uint64
	traceparent, tracestate string
}

func (l links) shared() *links {
	if len(l.inputs) == 0 && l.traceparent == "" {
		return nil
	}
	return new(l)
}

var (
	noExtras extras
	noLinks  links
)

// New returns a message for a topic. Inside a workflow the topic may be zero.
func New(topic Topic, payload Payload) Message {
	return Message{header: Header{Topic: topic}, payload: payload}
}

// Void returns a message that takes a topic out of the cache.
func Void(topic Topic) Message {
	return Message{header: Header{Topic: topic, Voided: true}}
}

// Header returns the bus header.
func (m Message) Header() Header { return m.header }

// Topic returns the header's topic.
func (m Message) Topic() Topic { return m.header.Topic }

// Payload returns the data that the message carries.
func (m Message) Payload() Payload { return m.payload }

// Route returns where the message has been in workflows.
func (m Message) Route() Route { return m.route }

// Envelope returns the identity and labels; it is zero on a plain bus message.
func (m Message) Envelope() Envelope { return envelopeOf(m.packed, m.extras) }

// Metadata returns the envelope's labels.
func (m Message) Metadata() Metadata { return m.more().envelope.Metadata }

// Inputs returns the sequence numbers that the publisher used beside the cause.
func (m Message) Inputs() []uint64 { return slices.Clone(m.links().inputs) }

// Plain reports whether the message has only a header and a payload: no envelope, route, inputs or trace.
func (m Message) Plain() bool { return m.extras == nil && m.packed == nil && m.route == Route{} }

func (m *Message) more() *extras {
	if m.extras == nil {
		return &noExtras
	}
	return m.extras
}

func (m *Message) links() *links {
	if m.extras == nil || m.extras.links == nil {
		return &noLinks
	}
	return m.extras.links
}

// WithHeader replaces the whole header. On publishing, the server overwrites
// the fields that are its own.
func (m Message) WithHeader(header Header) Message { m.header = header; return m }

// WithTopic replaces the topic.
func (m Message) WithTopic(topic Topic) Message { m.header.Topic = topic; return m }

// WithCacheMode sets how the cache treats the message.
func (m Message) WithCacheMode(mode CacheMode) Message { m.header.CacheMode = mode; return m }

// WithEditable sets whether others may ask to edit the value.
func (m Message) WithEditable(editable bool) Message { m.header.Editable = editable; return m }

// WithCause names the sequence number of the message that led to this one.
// [Message.Because] carries its trace as well.
func (m Message) WithCause(sequenceNumber uint64) Message {
	m.header.CauseSequenceNumber = sequenceNumber
	return m
}

// WithPayload replaces the payload.
func (m Message) WithPayload(payload Payload) Message { m.payload = payload; return m }

// WithRoute replaces the route with another message's, or clears it with the zero Route.
func (m Message) WithRoute(route Route) Message { m.route = route; return m }

// WithEnvelope replaces the whole envelope.
func (m Message) WithEnvelope(envelope Envelope) Message {
	return m.withExtras(&envelope, m.more().links)
}

// WithMetadata replaces the envelope's labels.
func (m Message) WithMetadata(metadata Metadata) Message {
	envelope := m.Envelope()
	envelope.Metadata = metadata
	return m.withExtras(&envelope, m.more().links)
}

// WithInputs names further sequence numbers that the message was made from, in place of any that it had.
func (m Message) WithInputs(sequenceNumbers ...uint64) Message {
	l := *m.links()
	l.inputs = slices.Clone(sequenceNumbers)
	envelope := m.Envelope()
	return m.withExtras(&envelope, l.shared())
}

func (m Message) withExtras(envelope *Envelope, l *links) Message {
	if m.packed = nil; l == nil && envelope.ID == "" && envelope.IsZero() {
		m.extras = nil
	} else {
		m.extras = &extras{envelope: *envelope, links: l}
	}
	return m
}

// Clone returns a copy with its own payload and topic. A received message
// shares one buffer with those that arrived beside it, so clone the few that
// you keep for long.
func (m Message) Clone() Message {
	m.payload.data = slices.Clone(m.payload.data)
	m.header.Topic = m.header.Topic.clone()
	if m.packed != nil {
		m.packed = new(*m.packed)
	}
	return m
}
