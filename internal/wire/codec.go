package wire

import (
	"slices"

	"github.com/ordo-bus/ordo/message"
)

// Draft is a message on its way to becoming a record.
type Draft struct {
	Header  message.Header // its topic must be valid
	Type    TypeID
	Payload []byte

	// Rest supplies the envelope, route and inputs; nil for a plain message.
	Rest *message.Message
	// Conditional makes the record apply only while its topic has this Version.
	Conditional bool
	Version     uint64
	// ServerEdits lets the server apply edits to the value, if it is editable.
	ServerEdits bool
	// Engine is the body of the section that only the workflow engine may write.
	Engine []byte
	// Routes, if set, saves encoding again a route that the message before had too.
	Routes *RouteMemo
}

// AppendRecord appends the draft as an unstamped record.
func AppendRecord(dst []byte, d *Draft) []byte {
	h := &d.Header
	start := len(dst)
	dst = slices.Grow(dst, HeaderSize)[:start+atSchema]
	fixed := dst[start : start+atSchema]
	clear(fixed)
	le.PutUint64(fixed[atAppSequence:], h.ApplicationSequenceNumber)
	le.PutUint64(fixed[atPublished:], uint64(h.PublicationNanoTime))
	le.PutUint64(fixed[atCause:], h.CauseSequenceNumber)
	fixed[atFlags] = byte(h.CacheMode&3) << cacheModeShift
	if h.Voided {
		fixed[atFlags] |= flagVoided
	}
	if h.Editable {
		fixed[atFlags] |= flagEditable
		if d.ServerEdits {
			fixed[atFlags] |= flagServerEdits
		}
	}
	dst = AppendKey(dst, d.Type, &h.Topic)
	if d.Rest != nil || d.Conditional || d.Engine != nil {
		sections := len(dst)
		dst = appendSections(dst, d)
		le.PutUint32(dst[start+atSectionsSize:], uint32(len(dst)-sections))
	}
	dst = append(dst, d.Payload...)
	le.PutUint32(dst[start+atLength:], uint32(len(dst)-start))
	return dst
}

// Decoder turns records into messages. It is for one goroutine.
type Decoder struct {
	Names *Names

	// Most records have the type and the publisher of the one before.
	lastType            TypeID
	lastTypeName        string
	lastApplication     uint32
	lastApplicationName string

	sectionsMemo
}

// Decode returns the record's message, whose topic and payload share the record's bytes.
func (d *Decoder) Decode(r Record, delivery message.Delivery, relayNanoTime int64) message.Message {
	id, application := r.Type(), r.Application()
	if id != d.lastType || d.lastTypeName == "" {
		d.lastType, d.lastTypeName = id, d.Names.Type(id)
	}
	if application != d.lastApplication {
		d.lastApplication, d.lastApplicationName = application, d.Names.Application(application)
	}
	payload := message.Bytes(r.Payload())
	if id.JSON() && payload.Size() > 0 {
		payload = message.JSON(r.Payload())
	}
	m := message.FromHeader(message.Header{
		Topic:                     r.Topic(d.lastTypeName),
		SequenceNumber:            r.Sequence(),
		SequencerNanoTime:         r.Time(),
		RelayNanoTime:             relayNanoTime,
		MessageType:               delivery,
		ApplicationID:             application,
		ApplicationName:           d.lastApplicationName,
		ApplicationSequenceNumber: r.AppSequence(),
		PublicationNanoTime:       r.Published(),
		CauseSequenceNumber:       r.Cause(),
		PayloadSchemaID:           id.Schema(),
		PayloadTemplateID:         id.Template(),
		CacheMode:                 r.CacheMode(),
		Voided:                    r.Voided(),
		Editable:                  r.Editable(),
	}, payload)
	if r.HasSections() {
		d.addSections(&m, r)
	}
	return m
}
