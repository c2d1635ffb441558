package wire

import (
	"time"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/message"
)

// Tag names an optional section of a record. Readers pass over tags that they
// do not know, and the server stores them untouched.
type Tag uint64

// The sections. Tags from 32 to 63 are the server's: no client may send one.
const (
	TagEnvelope  Tag = 1
	TagInputs    Tag = 2
	TagCondition Tag = 3
	TagEngine    Tag = 32

	firstServerTag, lastServerTag Tag = 32, 63
)

// Section returns the body of the record's first section with this tag.
func (r Record) Section(tag Tag) (body []byte, found bool) { return find(r.sections(), uint64(tag)) }

// find returns the first value with this number, in a list of numbers and values.
func find(list []byte, number uint64) (value []byte, found bool) {
	// Nearly every number and length is one byte.
	for len(list) >= 2 && list[0]|list[1] < 0x80 {
		end := 2 + int(list[1])
		if end > len(list) {
			return nil, false
		} else if uint64(list[0]) == number {
			return list[2:end:end], true
		}
		list = list[end:]
	}
	for f := ReadFields(list); f.More(); {
		if n, value := f.Uint(), f.Bytes(); n == number {
			return value, f.Err() == nil
		}
	}
	return nil, false
}

// Condition returns the version that the record's topic must have.
func (r Record) Condition() (version uint64, conditional bool) {
	body, found := r.Section(TagCondition)
	f := ReadFields(body)
	return f.Uint(), found
}

// LatestInput returns the highest sequence number that the record names as its cause or an input.
func (r Record) LatestInput() uint64 {
	latest := r.Cause()
	if r.HasSections() {
		body, _ := r.Section(TagInputs)
		for f := ReadFields(body); f.More(); {
			latest = max(latest, f.Uint())
		}
	}
	return latest
}

// WellFormed reports whether a client's record has only known flags, and
// sections that every reader can decode and that a client may send.
func (r Record) WellFormed() bool {
	if r[atFlags]&^knownFlags != 0 || r.CacheMode() > message.DoNotCache {
		return false
	}
	if !r.HasSections() {
		return true
	}
	var seen uint64
	f := ReadFields(r.sections())
	for f.More() {
		tag, body := Tag(f.Uint()), f.Bytes()
		if tag >= firstServerTag && tag <= lastServerTag || seen&(1<<tag) != 0 || !sectionWellFormed(tag, body) {
			return false
		}
		seen |= 1 << tag
	}
	return f.Err() == nil
}

func sectionWellFormed(tag Tag, body []byte) bool {
	f := ReadFields(body)
	switch tag {
	case TagEnvelope:
		// Readers that look for one field take the first, and those that decode all take the last.
		const spelt = 1<<fieldID | 1<<fieldTraceID | 1<<fieldTimestamp
		for seen := uint64(0); f.More(); {
			field, value := f.Uint(), f.Bytes()
			fills := uint64(1) << field
			switch field {
			case fieldMetadata:
				if text, err := message.JSON(value).JSON(); err != nil || text[0] != '{' {
					return false
				}
			case fieldIdentity:
				if fills = spelt; len(value) != identitySize {
					return false
				}
			}
			if seen&fills != 0 {
				return false
			}
			seen |= fills
		}
	case TagInputs:
		for f.More() {
			if f.Uint() == 0 {
				return false
			}
		}
	case TagCondition:
		f.Uint()
	}
	return f.Err() == nil
}

// The fields of the envelope section. Each is a number, a length and a value.
const (
	fieldID = iota + 1
	fieldTraceID
	fieldCorrelationID
	fieldTimestamp
	fieldMetadata
	fieldSequenceID
	fieldSequenceNumber
	fieldSequenceSize
	fieldExpiration
	fieldPriority
	fieldReplyTo
	fieldFormatIndicator
	fieldRetryCount
	fieldControlMessage
	fieldOrigDest
	fieldFailureReason
	fieldExceptionDetail
	fieldRoute
	fieldTraceParent
	fieldTraceState
	fieldIdentity // in place of the id, the traceId and the timestamp
)

type envelopeWriter []byte

func (w envelopeWriter) text(field byte, value string) envelopeWriter {
	if value == "" {
		return w
	}
	return AppendText(append(w, field), value)
}

func (w envelopeWriter) int(field byte, value int64) envelopeWriter {
	if value == 0 {
		return w
	}
	w, start := beginSized(append(w, field))
	return endSized(AppendUint(w, uint64(value)), start)
}

func (w envelopeWriter) envelope(e *message.Envelope) envelopeWriter {
	w = w.identity(e).text(fieldCorrelationID, e.CorrelationID).
		text(fieldSequenceID, e.SequenceID).
		int(fieldSequenceNumber, int64(e.SequenceNumber)).
		int(fieldSequenceSize, int64(e.SequenceSize)).
		int(fieldExpiration, e.Expiration).
		int(fieldPriority, int64(e.Priority)).
		text(fieldReplyTo, e.ReplyTo).
		text(fieldFormatIndicator, e.FormatIndicator).
		int(fieldRetryCount, int64(e.RetryCount)).
		text(fieldOrigDest, e.OrigDest).
		text(fieldFailureReason, e.FailureReason).
		text(fieldExceptionDetail, e.ExceptionDetail)
	if e.ControlMessage {
		w = w.int(fieldControlMessage, 1)
	}
	if !e.Metadata.IsZero() {
		b, start := beginSized(append(w, fieldMetadata))
		w = endSized(e.Metadata.AppendJSON(b), start)
	}
	return w
}

func (w envelopeWriter) identity(e *message.Envelope) envelopeWriter {
	var packed Identity
	if pack(&packed, e) {
		return append(append(w, fieldIdentity, identitySize), packed[:]...)
	}
	if w = w.text(fieldID, e.ID).text(fieldTraceID, e.TraceID); e.Timestamp.IsZero() {
		return w
	}
	w, start := beginSized(append(w, fieldTimestamp))
	return endSized(AppendUint(AppendUint(w, uint64(e.Timestamp.Unix())), uint64(e.Timestamp.Nanosecond())), start)
}

// What a route leaves out, since it is as usual.
const (
	sourceIsLast = 1 << iota
	portIsDefault

	defaultPort = "default"
)

func (w envelopeWriter) route(r message.Route) envelopeWriter {
	if r == (message.Route{}) {
		return w
	}
	w, start := beginSized(append(w, fieldRoute))
	w = AppendText(append(w, 0), r.WorkflowID())
	history := r.History()
	if len(history) > 0 && history[len(history)-1] == r.SourceNodeID() {
		w[start] |= sourceIsLast
	} else {
		w = AppendText(w, r.SourceNodeID())
	}
	if r.SourcePort() == defaultPort {
		w[start] |= portIsDefault
	} else {
		w = AppendText(w, r.SourcePort())
	}
	for _, nodeID := range history {
		w = AppendText(w, nodeID)
	}
	return endSized(w, start)
}

// envelopeFields are those of the envelope section.
type envelopeFields struct {
	message.Envelope
	traceParent, traceState string
	route                   []byte
}

// readEnvelope decodes a well-formed envelope section, whose strings then share one copy of it.
func readEnvelope(e *envelopeFields, body []byte) {
	for f := ReadFields([]byte(string(body))); f.More(); {
		field, value := f.Uint(), f.Bytes()
		text, number := view(value), ReadFields(value)
		switch field {
		case fieldID:
			e.ID = text
		case fieldTraceID:
			e.TraceID = text
		case fieldCorrelationID:
			e.CorrelationID = text
		case fieldTimestamp:
			e.Timestamp = time.Unix(int64(number.Uint()), int64(number.Uint())).UTC()
		case fieldMetadata:
			e.Metadata, _ = message.ParseMetadata(value) // WellFormed has checked it
		case fieldSequenceID:
			e.SequenceID = text
		case fieldSequenceNumber:
			e.SequenceNumber = int(number.Uint())
		case fieldSequenceSize:
			e.SequenceSize = int(number.Uint())
		case fieldExpiration:
			e.Expiration = int64(number.Uint())
		case fieldPriority:
			e.Priority = int(number.Uint())
		case fieldReplyTo:
			e.ReplyTo = text
		case fieldFormatIndicator:
			e.FormatIndicator = text
		case fieldRetryCount:
			e.RetryCount = int(number.Uint())
		case fieldControlMessage:
			e.ControlMessage = number.Bool()
		case fieldOrigDest:
			e.OrigDest = text
		case fieldFailureReason:
			e.FailureReason = text
		case fieldExceptionDetail:
			e.ExceptionDetail = text
		case fieldTraceParent:
			e.traceParent = text
		case fieldTraceState:
			e.traceState = text
		case fieldRoute:
			e.route = value
		case fieldIdentity:
			e.unpack(value)
		}
	}
}

func (e *envelopeFields) unpack(identity []byte) {
	if len(identity) == identitySize {
		var m message.Message
		PartsOf(&m).packed = (*Identity)(identity)
		spelt := m.Envelope()
		e.ID, e.TraceID, e.Timestamp = spelt.ID, spelt.TraceID, spelt.Timestamp
	}
}

// readRoute decodes the value of a route field, and keeps its bytes.
func readRoute(value []byte) message.Route {
	f := ReadFields(value)
	usual, workflowID, sourceNodeID, sourcePort := f.Uint(), view(f.Bytes()), "", defaultPort
	if usual&sourceIsLast == 0 {
		sourceNodeID = view(f.Bytes())
	}
	if usual&portIsDefault == 0 {
		sourcePort = view(f.Bytes())
	}
	history := make([]string, 0, 8)
	for f.More() {
		if len(history) == 2*hops.MaxHistory {
			history = append(history[:0], history[hops.MaxHistory:]...)
		}
		if history = append(history, view(f.Bytes())); usual&sourceIsLast != 0 {
			sourceNodeID = history[len(history)-1]
		}
	}
	return hops.New[message.Route](workflowID, sourceNodeID, sourcePort, history)
}
