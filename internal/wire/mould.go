package wire

import (
	"encoding/binary"

	"github.com/ordo-bus/ordo/message"
)

// Mould makes the records of a workflow's outputs that have come one way, and have nothing in
// their envelopes but an identity. They are what AppendRecord makes, with less work for each.
type Mould struct {
	Header message.Header
	Type   TypeID

	sections   []byte
	identityAt int
	route      envelopeWriter
}

// NewMould returns a mould that still needs its type and provenance.
func NewMould(route message.Route) *Mould {
	return &Mould{route: envelopeWriter(nil).route(route)}
}

// SetProvenance replaces the engine's section, and clears the identity.
func (m *Mould) SetProvenance(p *Provenance) {
	s, start := beginSized(append(m.sections[:0], byte(TagEngine)))
	s = append(endSized(p.Append(s), start), byte(TagEnvelope))
	s = append(AppendUint(s, uint64(2+identitySize+len(m.route))), fieldIdentity, identitySize)
	m.identityAt = len(s)
	m.sections = append(append(s, make([]byte, identitySize)...), m.route...)
}

// Append appends a record, and returns its identity for the caller to fill.
func (m *Mould) Append(dst, payload []byte) ([]byte, BlankIdentity) {
	start := len(dst)
	dst, _ = appendHead(dst, &m.Header, m.Type, true)
	at := len(dst) + m.identityAt
	dst = append(append(dst, m.sections...), payload...)
	le.PutUint32(dst[start+atLength:], uint32(len(dst)-start))
	le.PutUint32(dst[start+atSectionsSize:], uint32(len(m.sections)))
	return dst, BlankIdentity{(*Identity)(dst[at:])}
}

// BlankIdentity is a place in a new record.
type BlankIdentity struct{ *Identity }

// SetID writes the UUID with these halves.
func (b BlankIdentity) SetID(high, low uint64) { putHalves(b.Identity[:], high, low) }

// SetTraceID writes the trace id with these halves.
func (b BlankIdentity) SetTraceID(high, low uint64) { putHalves(b.Identity[atTrace:], high, low) }

// KeepTraceID writes that of another identity.
func (b BlankIdentity) KeepTraceID(from *Identity) {
	copy(b.Identity[atTrace:atTimestamp], from[atTrace:])
}

// SetTimestamp writes a time from 1970 on.
func (b BlankIdentity) SetTimestamp(nanoTime int64) {
	le.PutUint64(b.Identity[atTimestamp:], uint64(nanoTime))
}

func putHalves(dst []byte, high, low uint64) {
	binary.BigEndian.PutUint64(dst, high)
	binary.BigEndian.PutUint64(dst[8:], low)
}

// Bare returns the identity, if any, and the route of a message that has no more in its envelope.
// The route is short enough to keep many of, since only such a one is decoded beside a packed identity.
func (p *Parts) Bare() (_ *Identity, _ message.Route, bare bool) {
	return p.packed, p.route, p.packed != nil || p.Plain()
}
