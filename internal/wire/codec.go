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
	start := len(dst)
	dst, _ = appendHead(dst, &d.Header, d.Type, d.ServerEdits)
	if d.Rest != nil || d.Conditional || d.Engine != nil {
		sections := len(dst)
		dst = appendSections(dst, d)
		le.PutUint32(dst[start+atSectionsSize:], uint32(len(dst)-sections))
	}
	dst = append(dst, d.Payload...)
	le.PutUint32(dst[start+atLength:], uint32(len(dst)-start))
	return dst
}

// AppendPlain is AppendRecord for a message with no sections. It checks the
// source, group and id on the way, and adds nothing unless they are plainly valid.
func AppendPlain(dst []byte, h *message.Header, id TypeID, serverEdits bool, payload []byte) (_ []byte, added bool) {
	start := len(dst)
	dst, plain := appendHead(dst, h, id, serverEdits)
	if !plain {
		return dst[:start], false
	}
	le.PutUint32(dst[start+atLength:], uint32(len(dst)+len(payload)-start))
	return append(dst, payload...), true
}

// appendHead appends the fixed fields and the topic, and reports whether that is plainly valid.
func appendHead(dst []byte, h *message.Header, id TypeID, serverEdits bool) (_ []byte, plain bool) {
	source, group, name := h.Topic.Source, h.Topic.Group, h.Topic.ID
	start, size := len(dst), HeaderSize+len(source)+len(group)+len(name)
	dst = slices.Grow(dst, size)[:start+size]
	flags := byte(h.CacheMode&3) << cacheModeShift
	if h.Voided {
		flags |= flagVoided
	}
	if h.Editable {
		if flags |= flagEditable; serverEdits {
			flags |= flagServerEdits
		}
	}
	fixed, topic := (*[HeaderSize]byte)(dst[start:]), dst[start+HeaderSize:]
	clear(fixed[:atAppSequence])
	le.PutUint64(fixed[atAppSequence:], h.ApplicationSequenceNumber)
	le.PutUint64(fixed[atPublished:], uint64(h.PublicationNanoTime))
	le.PutUint64(fixed[atCause:], h.CauseSequenceNumber)
	le.PutUint32(fixed[atApplication:], 0)
	fixed[atFlags] = flags
	le.PutUint64(fixed[atSchema:], uint64(id))
	fixed[atPartSizes], fixed[atPartSizes+1], fixed[atPartSizes+2] = byte(len(source)), byte(len(group)), byte(len(name))
	marks := putPart(topic, source) | putPart(topic[len(source):], group) | putPart(topic[len(source)+len(group):], name)&^markSlash
	return dst, marks == 0
}

// putPart copies a part of a topic, and returns its bytes' marks. Parts are too short to repay a call of copy.
func putPart(dst []byte, part string) (marks byte) {
	if uint(len(part)-1) >= message.MaxTopicPart {
		marks = markUnusual
	}
	dst = dst[:len(part)]
	for i := range dst {
		c := part[i]
		dst[i], marks = c, marks|topicMarks[c]
	}
	return marks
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
func (d *Decoder) Decode(r Record, delivery message.Delivery, relayNanoTime int64) (m message.Message) {
	d.DecodeInto(&m, r, delivery, relayNanoTime)
	return m
}

// DecodeInto is Decode without the copy. It replaces all of m.
func (d *Decoder) DecodeInto(m *message.Message, r Record, delivery message.Delivery, relayNanoTime int64) {
	fixed := Fixed(r)
	id, application := fixed.Type(), fixed.Application()
	if id != d.lastType || d.lastTypeName == "" {
		d.lastType, d.lastTypeName = id, d.Names.Type(id)
	}
	if application != d.lastApplication {
		d.lastApplication, d.lastApplicationName = application, d.Names.Application(application)
	}
	parts := PartsOf(m)
	h := &parts.Header
	group := HeaderSize + int(fixed[atPartSizes])
	name := group + int(fixed[atPartSizes+1])
	end := name + int(fixed[atPartSizes+2])
	text := view(r)
	h.Topic.Type, h.Topic.Source, h.Topic.Group, h.Topic.ID = d.lastTypeName, text[HeaderSize:group], text[group:name], text[name:end]
	h.SequenceNumber, h.SequencerNanoTime, h.RelayNanoTime = fixed.Sequence(), fixed.Time(), relayNanoTime
	h.ApplicationName, h.ApplicationSequenceNumber = d.lastApplicationName, fixed.AppSequence()
	h.PublicationNanoTime, h.CauseSequenceNumber = fixed.Published(), fixed.Cause()
	h.ApplicationID, h.PayloadSchemaID, h.PayloadTemplateID = application, id.Schema(), id.Template()
	h.MessageType, h.CacheMode, h.Voided, h.Editable = delivery, fixed.CacheMode(), fixed.Voided(), fixed.Editable()
	if payload := r[end+int(le.Uint32(fixed[atSectionsSize:])):]; id.JSON() && len(payload) > 0 {
		parts.Payload = message.JSON(payload)
	} else {
		parts.Payload = message.Bytes(payload)
	}
	if parts.route, parts.extras, parts.packed = (message.Route{}), nil, nil; fixed.HasSections() {
		d.addSections(m, r)
	}
}
