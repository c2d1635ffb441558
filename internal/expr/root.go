package expr

import "github.com/ordo-bus/ordo/message"

// messageField reads one named field of a message.
type messageField struct {
	name string
	read func(*message.Message) Value
}

// envelopeFields are the root's names, but for payload and metadata, which the Scope reads.
var envelopeFields = []messageField{
	{"topic", func(m *message.Message) Value { return optional(m.Topic().String()) }},
	{"header", headerMap},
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

var headerFields = []messageField{
	{"sequenceNumber", func(m *message.Message) Value { return unsigned(m.Header().SequenceNumber) }},
	{"sequencerNanoTime", func(m *message.Message) Value { return Int(m.Header().SequencerNanoTime) }},
	{"relayNanoTime", func(m *message.Message) Value { return Int(m.Header().RelayNanoTime) }},
	{"messageType", func(m *message.Message) Value { return constant(deliveries, m.Header().MessageType) }},
	{"applicationId", func(m *message.Message) Value { return Int(int64(m.Header().ApplicationID)) }},
	{"applicationName", func(m *message.Message) Value { return optional(m.Header().ApplicationName) }},
	{"applicationSequenceNumber", func(m *message.Message) Value { return unsigned(m.Header().ApplicationSequenceNumber) }},
	{"publicationNanoTime", func(m *message.Message) Value { return Int(m.Header().PublicationNanoTime) }},
	{"voided", func(m *message.Message) Value { return Bool(m.Header().Voided) }},
	{"editable", func(m *message.Message) Value { return Bool(m.Header().Editable) }},
	{"cacheMode", func(m *message.Message) Value { return constant(cacheModes, m.Header().CacheMode) }},
	{"payloadSchemaId", func(m *message.Message) Value { return Int(int64(m.Header().PayloadSchemaID)) }},
	{"payloadTemplateId", func(m *message.Message) Value { return Int(int64(m.Header().PayloadTemplateID)) }},
	{"topicSource", func(m *message.Message) Value { return String(m.Topic().Source) }},
	{"topicGroup", func(m *message.Message) Value { return String(m.Topic().Group) }},
	{"topicId", func(m *message.Message) Value { return String(m.Topic().ID) }},
	{"causeSequenceNumber", cause},
}

func findField(fields []messageField, name string) (read func(*message.Message) Value) {
	for _, field := range fields {
		if field.name == name {
			return field.read
		}
	}
	return nil
}

func fieldNames(fields []messageField, more ...string) []string {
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
func hasHeader(m *message.Message) bool { return m.Topic().Type != "" }

func headerMap(m *message.Message) Value {
	if !hasHeader(m) {
		return Value{}
	}
	members := make([]Member, len(headerFields))
	for i, field := range headerFields {
		members[i] = Member{field.name, field.read(m)}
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

func cause(m *message.Message) Value {
	if n := m.Header().CauseSequenceNumber; n != 0 {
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
