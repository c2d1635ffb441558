// Package wire lays out records and frames. docs/formats.md is its reference.
//
// A record has the same bytes in a publish frame, the journal, the cache and a
// delivery, so it is encoded once and never rewritten except for its stamp.
// Code may read a Record's fields only after Cut has accepted it.
package wire

import (
	"encoding/binary"
	"iter"
	"unsafe"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

var le = binary.LittleEndian

// Where the fixed fields lie. Everything from atSchema to the end of the topic
// is the cache key.
const (
	atLength       = 0  // u32, of the whole record
	atSectionsSize = 4  // u32
	atSequence     = 8  // u64
	atTime         = 16 // i64, the sequencer's
	atAppSequence  = 24 // u64
	atPublished    = 32 // i64
	atCause        = 40 // u64
	atApplication  = 48 // u32
	atFlags        = 52 // u8
	atSchema       = 53 // u32
	atTemplate     = 57 // u32
	atPartSizes    = 61 // u8 each: source, group, id

	// HeaderSize is the fixed part; the topic, the sections and the payload follow.
	HeaderSize = 64
)

const (
	flagVoided      = 1 << 0
	flagEditable    = 1 << 1
	cacheModeShift  = 2 // two bits
	flagContinues   = 1 << 4
	flagServerEdits = 1 << 5
	flagLeft        = 1 << 6   // only in a delivery
	knownFlags      = 1<<6 - 1 // those that a client may set
)

// Record is one encoded message.
type Record []byte

// Cut checks that records starts with a whole record, and splits it off.
func Cut(records []byte) (first Record, rest []byte, err error) {
	if len(records) < HeaderSize {
		return nil, nil, malformed("a record ends after %d of its %d header bytes", len(records), HeaderSize)
	}
	fixed := Fixed(records)
	size := uint64(le.Uint32(fixed[atLength:]))
	if size > uint64(len(records)) || size < uint64(fixed.topicEnd())+uint64(le.Uint32(fixed[atSectionsSize:])) {
		return nil, nil, malformed("a record's length of %d bytes fits neither its parts nor the %d bytes left", size, len(records))
	}
	return records[:size:size], records[size:], nil
}

// First returns the record that starts a run which Cut has already accepted.
func First(records []byte) Record {
	size := le.Uint32(records)
	return records[:size:size]
}

// Fixed is First for a caller that reads only the fixed fields, which then need no checks of their bounds.
func Fixed(records []byte) Record { return records[:HeaderSize:HeaderSize] }

// Size is the length of the whole record.
func (r Record) Size() int { return int(le.Uint32(r[atLength:])) }

// Records yields each record of a run which Cut has already accepted.
func Records(records []byte) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for len(records) > 0 {
			r := First(records)
			if records = records[len(r):]; !yield(r) {
				return
			}
		}
	}
}

func malformed(format string, args ...any) error {
	return problem.New(problem.Protocol, format, args...).Fix("use an Ordo client, or follow docs/formats.md")
}

// Sequence is the record's place in the bus order.
func (r Record) Sequence() uint64 { return le.Uint64(r[atSequence:]) }

// Time is when the sequencer took the record.
func (r Record) Time() int64 { return int64(le.Uint64(r[atTime:])) }

// AppSequence is the publisher's own number.
func (r Record) AppSequence() uint64 { return le.Uint64(r[atAppSequence:]) }

// Published is the publisher's own time.
func (r Record) Published() int64 { return int64(le.Uint64(r[atPublished:])) }

// Cause is the sequence number that led to the record, or 0.
func (r Record) Cause() uint64 { return le.Uint64(r[atCause:]) }

// Application is the publisher's id.
func (r Record) Application() uint32 { return le.Uint32(r[atApplication:]) }

// Type is the record's schema and template.
func (r Record) Type() TypeID { return TypeID(le.Uint64(r[atSchema:])) }

// Voided reports whether the record takes its topic out of the cache.
func (r Record) Voided() bool { return r[atFlags]&flagVoided != 0 }

// Editable reports whether edits may be asked for.
func (r Record) Editable() bool { return r[atFlags]&flagEditable != 0 }

// ServerEdits reports whether the publisher lets the server apply edits to the value.
func (r Record) ServerEdits() bool { return r[atFlags]&flagServerEdits != 0 }

// Left reports whether the record is no real void, but word that its topic has left a view.
func (r Record) Left() bool { return r[atFlags]&flagLeft != 0 }

// AppendLeft appends word that the record has taken its topic out of a view: a void with its header.
func (r Record) AppendLeft(dst []byte) []byte {
	dst = append(dst, r[:r.topicEnd()]...)
	left := dst[len(dst)-r.topicEnd():]
	le.PutUint32(left[atLength:], uint32(len(left)))
	le.PutUint32(left[atSectionsSize:], 0)
	left[atFlags] |= flagVoided | flagLeft
	return dst
}

// CacheMode is how the cache treats the record.
func (r Record) CacheMode() message.CacheMode {
	return message.CacheMode(r[atFlags] >> cacheModeShift & 3)
}

// TouchesCache reports whether the record sets or clears its topic's value.
func (r Record) TouchesCache() bool { return r.Voided() || r.CacheMode() != message.DoNotCache }

// Continues reports whether the next record belongs to the same atomic batch.
func (r Record) Continues() bool { return r[atFlags]&flagContinues != 0 }

// SetContinues ties the record to the next one in an atomic batch.
func (r Record) SetContinues() { r[atFlags] |= flagContinues }

// Stamp writes the fields that belong to the platform.
func (r Record) Stamp(sequence uint64, nanoTime int64, application uint32) {
	le.PutUint64(r[atSequence:], sequence)
	le.PutUint64(r[atTime:], uint64(nanoTime))
	le.PutUint32(r[atApplication:], application)
}

// SetPublished writes the publisher's own time.
func (r Record) SetPublished(nanoTime int64) { le.PutUint64(r[atPublished:], uint64(nanoTime)) }

// Key identifies the record's topic.
func (r Record) Key() []byte { return r[atSchema:r.topicEnd()] }

// AppendKey appends what Key returns for a record on this topic.
func AppendKey(dst []byte, id TypeID, t *message.Topic) []byte {
	dst = append(le.AppendUint64(dst, uint64(id)), byte(len(t.Source)), byte(len(t.Group)), byte(len(t.ID)))
	return append(append(append(dst, t.Source...), t.Group...), t.ID...)
}

// TypeOfKey returns the type that a key names.
func TypeOfKey(key []byte) TypeID { return TypeID(le.Uint64(key)) }

func (r Record) topicEnd() int {
	return HeaderSize + int(r[atPartSizes]) + int(r[atPartSizes+1]) + int(r[atPartSizes+2])
}

// Topic returns the topic under a type's name. Its parts share the record's bytes.
func (r Record) Topic(typeName string) message.Topic {
	parts := view(r[HeaderSize:r.topicEnd()])
	group := int(r[atPartSizes])
	id := group + int(r[atPartSizes+1])
	return message.Topic{Type: typeName, Source: parts[:group], Group: parts[group:id], ID: parts[id:]}
}

// Parts returns the topic's parts from first to last, where 0 is the source, 1 the group and 2 the id.
func (r Record) Parts(first, last int) []byte {
	start, end := HeaderSize, HeaderSize
	for i, size := range r[atPartSizes : atPartSizes+last+1] {
		if end += int(size); i < first {
			start = end
		}
	}
	return r[start:end]
}

// PartSizes returns the lengths of the topic's source and group.
func (r Record) PartSizes() (source, group int) { return int(r[atPartSizes]), int(r[atPartSizes+1]) }

// CutUsual returns the size of the records at the start that are whole, have this type and at most
// so many bytes, stand alone with no sections, and plainly pass ValidTopic and WellFormed.
func CutUsual(records []byte, id TypeID, mostBytes int) (size, count int) {
	for ; len(records)-size >= HeaderSize; count++ {
		r := Fixed(records[size:])
		source, group, name := int(r[atPartSizes]), int(r[atPartSizes+1]), int(r[atPartSizes+2])
		length, topicEnd := r.Size(), HeaderSize+source+group+name
		if length < topicEnd || length > min(mostBytes, len(records)-size) || r.HasSections() || r.Type() != id ||
			r[atFlags]&^(knownFlags&^flagContinues) != 0 || r.CacheMode() > message.DoNotCache || min(source, group, name) == 0 {
			break
		}
		topic := records[size+HeaderSize : size+topicEnd]
		if marks := marksOf(topic); marks != 0 && (marks != markSlash || marksOf(topic[:source+group]) != 0) {
			break
		}
		size += length
	}
	return size, count
}

// Needs returns LatestInput and Condition, in one look at the sections.
func (r Record) Needs() (latest, version uint64, conditional bool) {
	const tagAndSize = 2
	list := r.sections()
	for len(list) >= tagAndSize && list[0]|list[1] < 0x80 && Tag(list[0]) != TagInputs && Tag(list[0]) != TagCondition {
		list = list[min(len(list), tagAndSize+int(list[1])):]
	}
	if len(list) == 0 {
		return r.Cause(), 0, false
	}
	version, conditional = r.Condition()
	return r.LatestInput(), version, conditional
}

// ValidTopic reports whether the source, group and id are ones that a topic may have.
func (r Record) ValidTopic() bool {
	fixed := Fixed(r)
	source, group, id := int(fixed[atPartSizes]), int(fixed[atPartSizes+1]), int(fixed[atPartSizes+2])
	topic := r[HeaderSize : HeaderSize+source+group+id]
	marks := marksOf(topic)
	if marks == markSlash {
		marks = marksOf(topic[:source+group])
	}
	if marks == 0 {
		return source > 0 && group > 0 && id > 0
	}
	return r.Topic("-").Validate() == nil
}

func marksOf(text []byte) (marks byte) {
	for _, c := range text {
		marks |= topicMarks[c]
	}
	return marks
}

// A slash may be in an id. Whether an unusual byte may be in a topic depends on its neighbours.
const markSlash, markUnusual = 1, 2

var topicMarks = func() (table [256]byte) {
	for c := range table {
		if (message.Topic{Type: "-", Source: string([]byte{byte(c)}), Group: "-", ID: "-"}).Validate() != nil {
			table[c] = markUnusual
		}
	}
	table['/'] = markSlash
	return table
}()

// HasSections reports whether anything lies between the topic and the payload.
func (r Record) HasSections() bool { return le.Uint32(r[atSectionsSize:]) != 0 }

func (r Record) sections() []byte {
	start := r.topicEnd()
	return r[start : start+int(le.Uint32(r[atSectionsSize:]))]
}

// Payload returns the payload's bytes.
func (r Record) Payload() []byte { return r[r.topicEnd()+int(le.Uint32(r[atSectionsSize:])):] }

// view returns bytes as a string that is good for as long as they stay unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
