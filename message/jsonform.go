package message

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/hops"
)

// MarshalJSON returns the form that [Message.AppendJSON] writes.
func (m Message) MarshalJSON() ([]byte, error) { return m.AppendJSON(nil), nil }

// String returns the message as JSON.
func (m Message) String() string { return string(m.AppendJSON(nil)) }

// AppendJSON appends the message as one JSON object: "topic" and "header" if
// it has a topic, the envelope and route fields that are set, "traceparent",
// "tracestate", "inputs", and then "payload", or "payloadBase64" for anything
// but valid JSON.
func (m Message) AppendJSON(dst []byte) []byte {
	o := object(append(dst, '{'))
	hasHeader := m.header.Topic != (Topic{})
	if hasHeader {
		o = o.text("topic", m.header.Topic.String()).key("header")
		o = append(o, '{').header(&m.header).close()
	}
	if !m.Plain() {
		envelope := m.Envelope()
		o = o.envelope(&envelope, m.route).text("traceparent", m.links().traceparent).text("tracestate", m.links().tracestate)
		o = list(o, "inputs", m.links().inputs, func(dst []byte, n uint64) []byte { return strconv.AppendUint(dst, n, 10) })
	}
	if text, err := m.payload.JSON(); err == nil {
		o = append(o.key("payload"), text...)
	} else if m.payload.Size() > 0 || !m.header.Voided || !hasHeader {
		o = append(base64.StdEncoding.AppendEncode(append(o.key("payloadBase64"), '"'), m.payload.data), '"')
	}
	return o.close()
}

// object is a JSON object being written. It is built by hand because printing
// a journal is bound by this code.
type object []byte

func (o object) header(h *Header) object {
	o = o.uint("sequenceNumber", h.SequenceNumber).
		int("sequencerNanoTime", h.SequencerNanoTime).
		int("relayNanoTime", h.RelayNanoTime).
		text("messageType", h.MessageType.String()).
		uint("applicationId", uint64(h.ApplicationID))
	o = object(appendQuoted(o.key("applicationName"), h.ApplicationName)).
		uint("applicationSequenceNumber", h.ApplicationSequenceNumber).
		int("publicationNanoTime", h.PublicationNanoTime).
		bool("voided", h.Voided).
		bool("editable", h.Editable).
		text("cacheMode", h.CacheMode.String()).
		uint("payloadSchemaId", uint64(h.PayloadSchemaID)).
		uint("payloadTemplateId", uint64(h.PayloadTemplateID)).
		text("topicSource", h.Topic.Source).
		text("topicGroup", h.Topic.Group).
		text("topicId", h.Topic.ID)
	if h.CauseSequenceNumber != 0 {
		o = o.uint("causeSequenceNumber", h.CauseSequenceNumber)
	}
	return o
}

func (o object) envelope(e *Envelope, r Route) object {
	o = o.text("id", e.ID).text("traceId", e.TraceID).text("correlationId", e.CorrelationID)
	if !e.Timestamp.IsZero() {
		o = append(e.Timestamp.UTC().AppendFormat(append(o.key("timestamp"), '"'), time.RFC3339Nano), '"')
	}
	o = o.text("sourceNodeId", r.SourceNodeID()).text("sourcePort", r.SourcePort()).text("workflowId", r.WorkflowID())
	o = list(o, "messageHistory", r.History(), appendQuoted).
		text("sequenceId", e.SequenceID).
		intIfSet("sequenceNumber", int64(e.SequenceNumber)).
		intIfSet("sequenceSize", int64(e.SequenceSize)).
		intIfSet("expiration", e.Expiration).
		intIfSet("priority", int64(e.Priority)).
		text("replyTo", e.ReplyTo).
		text("formatIndicator", e.FormatIndicator).
		intIfSet("retryCount", int64(e.RetryCount))
	if e.ControlMessage {
		o = o.bool("controlMessage", true)
	}
	o = o.text("origDest", e.OrigDest).text("failureReason", e.FailureReason).text("exceptionDetail", e.ExceptionDetail)
	if !e.Metadata.IsZero() {
		o = e.Metadata.AppendJSON(o.key("metadata"))
	}
	return o
}

func (o object) key(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), '"', ':')
}

func (o object) close() object                     { return append(o, '}') }
func (o object) int(name string, n int64) object   { return strconv.AppendInt(o.key(name), n, 10) }
func (o object) uint(name string, n uint64) object { return strconv.AppendUint(o.key(name), n, 10) }
func (o object) bool(name string, b bool) object   { return strconv.AppendBool(o.key(name), b) }

func (o object) intIfSet(name string, n int64) object {
	if n == 0 {
		return o
	}
	return o.int(name, n)
}

func (o object) text(name, value string) object {
	if value == "" {
		return o
	}
	return appendQuoted(o.key(name), value)
}

func list[T any](o object, name string, items []T, appendItem func([]byte, T) []byte) object {
	if len(items) == 0 {
		return o
	}
	o = append(o.key(name), '[')
	for _, item := range items {
		o = append(appendItem(o, item), ',')
	}
	o[len(o)-1] = ']'
	return o
}

// appendQuoted appends a JSON string. Bytes that are not UTF-8 become U+FFFD.
func appendQuoted(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r >= ' ' && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case unicode.IsControl(r):
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// UnmarshalJSON reads the form that [Message.AppendJSON] writes. Every field
// is optional, and unknown ones are passed over.
func (m *Message) UnmarshalJSON(text []byte) error {
	var form struct {
		Envelope
		Topic          Topic
		Header         Header // encoding/json matches its fields in any letter case
		SourceNodeID   string
		SourcePort     string
		WorkflowID     string
		MessageHistory []string
		TraceParent    string
		TraceState     string
		Inputs         []uint64
		Payload        json.RawMessage
		PayloadBase64  []byte
	}
	if err := json.Unmarshal(text, &form); err != nil {
		return err
	}
	payload := Bytes(form.PayloadBase64)
	if form.Payload != nil {
		if form.PayloadBase64 != nil {
			return errors.New("the message has both payload and payloadBase64; keep one")
		}
		var err error
		if payload, err = ParseJSON(form.Payload); err != nil {
			return err
		}
	}
	form.Header.Topic = form.Topic
	*m = Message{header: form.Header, payload: payload}.WithTraceParent(form.TraceParent, form.TraceState)
	form.TraceID = cmp.Or(form.TraceID, m.more().envelope.TraceID)
	*m = m.WithEnvelope(form.Envelope).WithInputs(form.Inputs...).
		WithRoute(hops.New[Route](form.WorkflowID, form.SourceNodeID, form.SourcePort, form.MessageHistory))
	return nil
}
