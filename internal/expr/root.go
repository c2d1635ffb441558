package expr

import "github.com/ordo-bus/ordo/message"

// field reads one named field of a message, or of its header.
type field[T any] struct {
	name string
	read func(*T) Value
}

type messageField = field[message.Message]

// envelopeFields are the root's names, but for payload and metadata, which the Scope reads.
var envelopeFields = []messageField{
	{"topic", func(m *message.Message) Value { return optional(m.Topic().String()) }},
	{"header", func(m *message.Message) Value { return headerMap(new(m.Header())) }},
	{"id", func(m *message.Message) Value { return optional(m.Envelope().ID) }},
	{"traceId", func(m *message.Message) Value { return optional(m.Envelope().TraceID) }},
	{"correlationId", func(m *message.Message) Value { return optional(m.Envelope().CorrelationID) }},
	{"timestamp", timestamp},
	{"sourceNodeId", func(m *message.Message) Value { return optional(m.Route().SourceNodeID()) }},
	{"sourcePort", func(m *message.Message) Value { return optional(m.Route().SourcePort()) }},
	{"workflowId", func(m *message.Message) Value { return optional(m.Route().WorkflowID()) }},
	{"messageHistory", history},
	{"sequenceId", func(m *message.Message) Value { return optional(m.Envelope().SequenceID) }},
	{"sequenceNumber", func(m *message.Message) Value { return count(m.Envelope().SequenceNumber) }},
	{"sequenceSize", func(m *message.Message) Value { return count(m.Envelope().SequenceSize) }},
	{"expiration", func(m *message.Message) Value { return Int(m.Envelope().Expiration) }},
	{"priority", func(m *message.Message) Value { return count(m.Envelope().Priority) }},
	{"replyTo", func(m *message.Message) Value { return optional(m.Envelope().ReplyTo) }},
	{"formatIndicator", func(m *message.Message) Value { return optional(m.Envelope().FormatIndicator) }},
	{"retryCount", func(m *message.Message) Value { return count(m.Envelope().RetryCount) }},
	{"controlMessage", func(m *message.Message) Value { return Bool(m.Envelope().ControlMessage) }},
	{"origDest", func(m *message.Message) Value { return optional(m.Envelope().OrigDest) }},
	{"failureReason", func(m *message.Message) Value { return optional(m.Envelope().FailureReason) }},
	{"exceptionDetail", func(m *message.Message) Value { return optional(m.Envelope().ExceptionDetail) }},
}

var headerFields = []field[message.Header]{
	{"sequenceNumber", func(h *message.Header) Value { return unsigned(h.SequenceNumber) }},
	{"sequencerNanoTime", func(h *message.Header) Value { return Int(h.SequencerNanoTime) }},
	{"relayNanoTime", func(h *message.Header) Value { return Int(h.RelayNanoTime) }},
	{"messageType", func(h *message.Header) Value { return constant(deliveries, h.MessageType) }},
	{"applicationId", func(h *message.Header) Value { return Int(int64(h.ApplicationID)) }},
	{"applicationName", func(h *message.Header) Value { return optional(h.ApplicationName) }},
	{"applicationSequenceNumber", func(h *message.Header) Value { return unsigned(h.ApplicationSequenceNumber) }},
	{"publicationNanoTime", func(h *message.Header) Value { return Int(h.PublicationNanoTime) }},
	{"voided", func(h *message.Header) Value { return Bool(h.Voided) }},
	{"editable", func(h *message.Header) Value { return Bool(h.Editable) }},
	{"cacheMode", func(h *message.Header) Value { return constant(cacheModes, h.CacheMode) }},
	{"payloadSchemaId", func(h *message.Header) Value { return Int(int64(h.PayloadSchemaID)) }},
	{"payloadTemplateId", func(h *message.Header) Value { return Int(int64(h.PayloadTemplateID)) }},
	{"topicSource", func(h *message.Header) Value { return String(h.Topic.Source) }},
	{"topicGroup", func(h *message.Header) Value { return String(h.Topic.Group) }},
	{"topicId", func(h *message.Header) Value { return String(h.Topic.ID) }},
	{"causeSequenceNumber", cause},
}

func findField[T any](fields []field[T], name string) (read func(*T) Value) {
	for _, field := range fields {
		if field.name == name {
			return field.read
		}
	}
	return nil
}

func fieldNames[T any](fields []field[T], more ...string) []string {
	for _, field := range fields {
		more = append(more, field.name)
	}
	return more
}

// rootField returns the code that reads a name of the root, or nil if there is no such name.
func rootField(name string) evalFunc {
	switch name {
	case "payload":
		return (*Scope).Payload
	case "metadata":
		return func(s *Scope) (Value, error) { return s.Metadata(), nil }
	case "topic":
		return func(s *Scope) (Value, error) { return optional(s.currentHeader().Topic.String()), nil }
	}
	read := findField(envelopeFields, name)
	if read == nil {
		return nil
	}
	return func(s *Scope) (Value, error) { return read(s.current()), nil }
}

// Root returns the message as a map: payload, metadata and the other fields that are set.
func (s *Scope) Root() (Value, error) {
	payload, err := s.Payload()
	if err != nil {
		return Value{}, err
	}
	s.meter.spend(len(envelopeFields) * stepCost)
	members := []Member{{"payload", payload}, {"metadata", s.Metadata()}}
	for _, field := range envelopeFields {
		if v := field.read(s.current()); !v.Equal(field.read(&emptyMessage)) {
			members = append(members, Member{field.name, v})
		}
	}
	return Map(members...), nil
}

// hasHeader is false for a message that has never had to do with the bus.
func hasHeader(h *message.Header) bool { return h.Topic.Type != "" }

func headerMap(h *message.Header) Value {
	if !hasHeader(h) {
		return Value{}
	}
	members := make([]Member, len(headerFields))
	for i, field := range headerFields {
		members[i] = Member{field.name, field.read(h)}
	}
	return Map(members...)
}

func optional(text string) Value {
	if text == "" {
		return Value{}
	}
	return String(text)
}

func count(n int) Value { return Int(int64(n)) }

func cause(h *message.Header) Value {
	if n := h.CauseSequenceNumber; n != 0 {
		return unsigned(n)
	}
	return Value{}
}

func timestamp(m *message.Message) Value {
	t := m.Envelope().Timestamp
	if t.IsZero() {
		return Value{}
	}
	if v, err := fromTime(t, nil); err == nil {
		return v
	}
	return String(t.UTC().Format(instantLayout)) // too far off to compute with
}

func history(m *message.Message) Value {
	nodes := m.Route().History()
	items := make([]Value, len(nodes))
	for i, node := range nodes {
		items[i] = String(node)
	}
	return List(items...)
}

type byteEnum interface {
	~uint8
	String() string
}

var (
	deliveries = constants(message.Cached)
	cacheModes = constants(message.DoNotCache)
)

// constants builds an enum's values ahead, so that reading one does not allocate.
func constants[E byteEnum](last E) (values []Value) {
	for e := E(0); e <= last; e++ {
		values = append(values, enumValue(e.String(), int(e)))
	}
	return values
}

func constant[E byteEnum](known []Value, e E) Value {
	if int(e) < len(known) {
		return known[e]
	}
	return enumValue(e.String(), int(e))
}
