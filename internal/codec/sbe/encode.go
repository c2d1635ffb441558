package sbe

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Limits on what FromJSON writes. Padding and omitted fields let short JSON ask for much.
const (
	maxPayloadBytes = 64 << 20
	maxValues       = 1 << 26
)

// FromJSON appends to dst the header and body of the message that a JSON object
// describes. A problem's place is the path of the field at fault. On an error,
// dst comes back as it was.
func (m *Message) FromJSON(dst, object []byte) ([]byte, error) {
	if !json.Valid(object) || !utf8.Valid(object) {
		return dst, invalid("the payload is not valid JSON").In("%s", m.Name).Fix("give an object with the message's fields")
	}
	s := m.Schema
	e := encoder{order: s.Order, out: dst, limit: len(dst) + maxPayloadBytes, values: make([]gjson.Result, 0, 16)}
	if p := e.message(m, gjson.ParseBytes(object)); p != nil {
		return dst, within(m.Name, p)
	}
	if size := len(e.out) - len(dst); e.emptyEntries > size {
		return dst, invalid("the message has %d entries of no bytes, and readers take only one for each of its %d bytes", e.emptyEntries, size).In("%s", m.Name)
	}
	return e.out, nil
}

type encoder struct {
	order        ByteOrder
	out          []byte
	limit        int // of len(out)
	weight       int // of the bodies so far
	emptyEntries int
	values       []gjson.Result // a stack of the members of the objects being written
}

// grow adds n zeros to the output. The result is good until the next call.
func (e *encoder) grow(n int) ([]byte, *problem.Problem) {
	at := len(e.out)
	if n > e.limit-at {
		return nil, problem.New(problem.TooLarge, "the message would be larger than %d MiB", maxPayloadBytes>>20)
	}
	e.out = slices.Grow(e.out, n)[:at+n]
	clear(e.out[at:])
	return e.out[at:], nil
}

func (e *encoder) frame(f Framing, b *Body) ([]byte, *problem.Problem) {
	header, p := e.grow(f.Size)
	if p != nil {
		return nil, p
	}
	e.order.write(header, f.BlockLength, uint64(b.BlockLength))
	e.order.write(header, f.NumGroups, uint64(len(b.Groups)))
	e.order.write(header, f.NumData, uint64(len(b.Data)))
	return header, nil
}

func (e *encoder) message(m *Message, v gjson.Result) *problem.Problem {
	s := m.Schema
	header, p := e.frame(s.Header.Framing, &m.Body)
	if p != nil {
		return p
	}
	e.order.write(header, s.Header.TemplateID, uint64(m.TemplateID))
	e.order.write(header, s.Header.SchemaID, uint64(s.ID))
	e.order.write(header, s.Header.Version, uint64(s.Version))
	return e.body(&m.Body, v)
}

// members pushes an object's values in the order of names, and returns them.
// One that is missing reads as null. The caller pops them.
func (e *encoder) members(names *nameIndex, object gjson.Result) (values []gjson.Result, p *problem.Problem) {
	if !object.IsObject() {
		return nil, mismatch(object, "an object")
	}
	at := len(e.values)
	e.values = slices.Grow(e.values, len(names.list))[:at+len(names.list)]
	values = e.values[at:]
	clear(values)
	object.ForEach(func(key, value gjson.Result) bool {
		i, known := names.index[key.Str]
		switch {
		case !known:
			p = invalid("there is no field %s", show(key.Str)).Fix("%s", suggest(key.Str, names.list, "remove it, or add it to the schema"))
		case values[i].Exists():
			p = invalid("the field is given twice").In("%s", key.Str)
		default:
			values[i] = value
		}
		return p == nil
	})
	return values, p
}

func (e *encoder) pop(values []gjson.Result) { e.values = e.values[:len(e.values)-len(values)] }

func (e *encoder) body(b *Body, object gjson.Result) *problem.Problem {
	if e.weight += b.weight; e.weight > maxValues {
		return problem.New(problem.TooLarge, "the message would have more than %d values", maxValues)
	}
	values, p := e.members(&b.names, object)
	if p != nil {
		return p
	}
	defer e.pop(values)
	block, p := e.grow(b.BlockLength)
	if p != nil {
		return p
	}
	if p := e.fields(b.Fields, block, values); p != nil {
		return p
	}
	for i, g := range b.Groups {
		if p := e.group(g, values[len(b.Fields)+i]); p != nil {
			return within(g.Name, p)
		}
	}
	for i, d := range b.Data {
		if p := e.data(d, values[len(b.Fields)+len(b.Groups)+i]); p != nil {
			return within(d.Name, p)
		}
	}
	return nil
}

// each calls write for the elements of an array until one fails, and counts them.
func each(array gjson.Result, write func(i int, element gjson.Result) *problem.Problem) (count int, p *problem.Problem) {
	if !array.IsArray() {
		return 0, mismatch(array, "an array")
	}
	array.ForEach(func(_, element gjson.Result) bool {
		if p = write(count, element); p != nil {
			p = within(index(count), p)
		}
		count++
		return p == nil
	})
	return count, p
}

func (e *encoder) group(g *Group, entries gjson.Result) *problem.Problem {
	at := len(e.out)
	if _, p := e.frame(g.Dimension.Framing, &g.Body); p != nil || entries.Type == gjson.Null {
		return p
	}
	count, p := each(entries, func(i int, entry gjson.Result) *problem.Problem {
		if most := g.Dimension.Count.Max; uint64(i) >= most {
			return invalid("the group holds at most %d entries", most).Fix("send the rest in another message")
		}
		return e.body(&g.Body, entry)
	})
	if len(e.out) == at+g.Dimension.Size {
		e.emptyEntries += count
	}
	e.order.write(e.out[at:], g.Dimension.Count, uint64(count))
	return p
}

func (e *encoder) data(d *Data, v gjson.Result) *problem.Problem {
	content, p := dataBytes(d, v)
	if p != nil {
		return p
	}
	if uint64(len(content)) > d.Length.Max {
		return invalid("the value takes %d bytes, and the field holds at most %d", len(content), d.Length.Max).Fix("shorten it")
	}
	b, p := e.grow(d.Prefix + len(content))
	if p != nil {
		return p
	}
	e.order.write(b, d.Length, uint64(len(content)))
	copy(b[d.Prefix:], content)
	return nil
}

func dataBytes(d *Data, v gjson.Result) (string, *problem.Problem) {
	switch {
	case v.Type == gjson.Null:
		return "", nil
	case d.Charset != nil:
		return encodeText(d.Charset, v)
	}
	text, ok := scalar(v)
	content, err := hex.DecodeString(text)
	if !ok || err != nil {
		return "", mismatch(v, "hexadecimal").Fix("write two digits for each byte, or give the type a characterEncoding")
	}
	return string(content), nil
}
