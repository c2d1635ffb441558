package sbe

import (
	"encoding/hex"
	"strconv"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Limits on the JSON of one message. Names and constants make it larger than
// the payload, and a hostile schema could make it vastly so.
const (
	jsonAllowance = 1 << 20
	jsonPerByte   = 256
	maxJSONBytes  = jsontext.MaxBytes
)

// MessageOf returns the message that a payload's header names.
func (s *Schema) MessageOf(payload []byte) (*Message, error) {
	if len(payload) < s.Header.Size {
		return nil, truncated("the message header", uint64(s.Header.Size), len(payload))
	}
	if id := s.Order.read(payload, s.Header.SchemaID); id != uint64(s.ID) {
		return nil, invalid("the payload has schema id %d, and the schema's is %d", id, s.ID).
			Fix("use the schema that it was written with, and leave out any framing before the header")
	}
	id := s.Order.read(payload, s.Header.TemplateID)
	m := s.byTemplate[uint32(id)]
	if m == nil || uint64(m.TemplateID) != id {
		return nil, invalid("the payload has template id %d, which schema %d lacks", id, s.ID).Fix("use a newer version of the schema")
	}
	return m, nil
}

// ToJSON appends the body of a payload to dst as compact JSON. What the writer
// was too old to know is null, and what this schema is too old to know is left
// out. On an error, dst comes back as it was.
func (m *Message) ToJSON(dst, payload []byte) ([]byte, error) {
	s := m.Schema
	found, err := s.MessageOf(payload)
	if err != nil {
		return dst, err
	}
	if found != m {
		return dst, invalid("the payload's header says that it is a %s, not a %s", found.Name, m.Name)
	}
	d := decoder{
		order:        s.Order,
		version:      s.Order.read(payload, s.Header.Version),
		rest:         payload[s.Header.Size:],
		emptyEntries: uint64(len(payload)),
		out:          dst,
		limit:        len(dst) + jsonAllowance + jsonPerByte*min(len(payload), (maxJSONBytes-jsonAllowance)/jsonPerByte),
	}
	length := s.Order.read(payload, s.Header.BlockLength)
	p := d.checkBlock(&m.Body, length)
	if p == nil {
		p = d.body(&m.Body, length)
	}
	if p != nil {
		return dst, within(m.Name, p)
	}
	return d.out, nil
}

type decoder struct {
	order        ByteOrder
	version      uint64 // the writer's
	rest         []byte
	emptyEntries uint64 // how many more entries of no bytes the payload may claim
	out          []byte
	limit        int // of len(out)
}

func (d *decoder) take(what string, n uint64) ([]byte, *problem.Problem) {
	if n > uint64(len(d.rest)) {
		return nil, truncated(what, n, len(d.rest))
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken, nil
}

func (d *decoder) checkBlock(b *Body, length uint64) *problem.Problem {
	if needs := b.Needs(d.version); length < uint64(needs) {
		return invalid("the block length is %d, and the fields of version %d take %d bytes", length, d.version, needs).
			Fix("check that the writer uses this schema")
	}
	return nil
}

// begin writes a member's key, and null if the writer did not know the member.
func (d *decoder) begin(m *Member) (present bool) {
	if d.out[len(d.out)-1] != '{' {
		d.out = append(d.out, ',')
	}
	d.out = append(append(d.out, m.key...), ':')
	if !m.in(d.version) {
		d.out = append(d.out, "null"...)
		return false
	}
	return true
}

func (d *decoder) body(b *Body, length uint64) *problem.Problem {
	block, p := d.take("the block", length)
	if p != nil {
		return p
	}
	d.out = append(d.out, '{')
	d.fields(b.Fields, block)
	for _, g := range b.Groups {
		if d.begin(&g.Member) {
			if p := d.group(g); p != nil {
				return within(g.Name, p)
			}
		}
	}
	for _, data := range b.Data {
		if d.begin(&data.Member) {
			if p := d.data(data); p != nil {
				return within(data.Name, p)
			}
		}
	}
	d.out = append(d.out, '}')
	if len(d.out) > d.limit {
		return problem.New(problem.TooLarge, "the message's JSON would be over %d times its size, or over %d MiB", jsonPerByte, maxJSONBytes>>20).
			Fix("read it with generated code")
	}
	return nil
}

func (d *decoder) group(g *Group) *problem.Problem {
	header, p := d.take("the group's header", uint64(g.Dimension.Size))
	if p != nil {
		return p
	}
	length, count := d.order.read(header, g.Dimension.BlockLength), d.order.read(header, g.Dimension.Count)
	if count > 0 {
		if p := d.checkEntries(g, length, count); p != nil {
			return p
		}
	}
	d.out = append(d.out, '[')
	for i := range int(count) {
		if i > 0 {
			d.out = append(d.out, ',')
		}
		if p := d.body(&g.Body, length); p != nil {
			return within(index(i), p)
		}
	}
	d.out = append(d.out, ']')
	return nil
}

// checkEntries refuses a count that the rest of the payload cannot bear out.
func (d *decoder) checkEntries(g *Group, length, count uint64) *problem.Problem {
	if p := d.checkBlock(&g.Body, length); p != nil {
		return p
	}
	left := uint64(len(d.rest))
	switch least := min(length, left+1) + uint64(g.Least(d.version)); {
	case least > 0 && count > left/least:
		return invalid("the group claims %d entries of %d bytes or more, and the payload has %d left", count, length, left).Fix(checkWriter)
	case least == 0 && count > d.emptyEntries:
		return invalid("the group claims %d entries of no bytes, and a payload may have only one for each of its bytes", count).Fix(checkWriter)
	case least == 0:
		d.emptyEntries -= count
	}
	return nil
}

func (d *decoder) data(data *Data) *problem.Problem {
	prefix, p := d.take("the length", uint64(data.Prefix))
	if p != nil {
		return p
	}
	b, p := d.take("the data", d.order.read(prefix, data.Length))
	if p != nil {
		return p
	}
	if data.Charset == nil {
		d.out = append(hex.AppendEncode(append(d.out, '"'), b), '"')
	} else {
		d.out = appendString(d.out, data.Charset.decode(b))
	}
	return nil
}

// fields stops early once the output is over its limit, which body then reports.
func (d *decoder) fields(fields []*Field, block []byte) {
	for _, f := range fields {
		switch {
		case len(d.out) > d.limit:
			return
		case !d.begin(&f.Member):
		case f.Constant != nil:
			d.out = append(d.out, f.Constant.json...)
		case f.Size() == 0: // its offset may lie past the writer's block
			d.value(f, nil)
		case f.Optional && f.Type.isNull(d.order, block[f.Offset:]):
			d.out = append(d.out, "null"...)
		default:
			d.value(f, block[f.Offset:][:f.Size()])
		}
	}
}

func (d *decoder) value(f *Field, b []byte) {
	switch t := f.Type; t.Kind {
	case Number:
		d.out = t.Primitive.appendJSON(d.out, d.order.get(b, t.Size))
	case Text:
		d.out = appendString(d.out, beforeNUL(t.Charset.decode(b)))
	case Enum:
		d.enum(t, d.order.get(b, t.Size))
	case Array:
		d.out = append(d.out, '[')
		for at := 0; at < len(b); at += t.Primitive.Size {
			if at > 0 {
				d.out = append(d.out, ',')
			}
			if bits := d.order.get(b[at:], t.Primitive.Size); f.Optional && t.nullBits(bits) {
				d.out = append(d.out, "null"...)
			} else {
				d.out = t.Primitive.appendJSON(d.out, bits)
			}
		}
		d.out = append(d.out, ']')
	case Set:
		bits := d.order.get(b, t.Size)
		d.out = append(d.out, '{')
		for i := range t.Values {
			if i > 0 {
				d.out = append(d.out, ',')
			}
			choice := &t.Values[i]
			d.out = strconv.AppendBool(append(append(d.out, choice.key...), ':'), bits>>choice.Bits&1 == 1)
		}
		d.out = append(d.out, '}')
	case Composite:
		d.out = append(d.out, '{')
		d.fields(t.Members, b)
		d.out = append(d.out, '}')
	}
}

// enum writes a value's name. One that a newer writer added has none here, so
// it is shown as it was sent.
func (d *decoder) enum(t *Type, bits uint64) {
	if i, ok := t.byBits[bits]; ok {
		d.out = append(d.out, t.Values[i].key...)
		return
	}
	char := []byte{byte(bits)}
	_, isName := t.names.index[string(char)]
	switch {
	case bits == t.Null:
		d.out = append(d.out, "null"...)
	case t.Primitive.Class == Char && bits >= ' ' && bits <= '~' && !isName:
		d.out = appendString(d.out, char)
	default:
		d.out = t.Primitive.appendJSON(d.out, bits)
	}
}

const checkWriter = "check that the payload is whole, and that its writer uses this schema"

func invalid(format string, args ...any) *problem.Problem {
	return problem.New(problem.InvalidMessage, format, args...)
}

func truncated(what string, needs uint64, left int) *problem.Problem {
	return invalid("%s takes %d bytes, and the payload has %d left", what, needs, left).Fix(checkWriter)
}

// within puts a step before a problem's path, as in Car.fuelFigures[1].speed.
func within(step string, p *problem.Problem) *problem.Problem {
	if p.At != "" && p.At[0] != '[' {
		step += "."
	}
	p.At = step + p.At
	return p
}

func index(i int) string { return "[" + strconv.Itoa(i) + "]" }
