package sbe

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ordo-bus/ordo/internal/problem"
)

// fields writes the fields of a block or the members of a composite, into zeros.
func (e *encoder) fields(fields []*Field, block []byte, values []gjson.Result) *problem.Problem {
	for i, f := range fields {
		if p := e.field(f, block[f.Offset:][:f.Size()], values[i]); p != nil {
			return within(f.Name, p)
		}
	}
	return nil
}

func (e *encoder) field(f *Field, b []byte, v gjson.Result) *problem.Problem {
	t := f.Type
	switch {
	case f.Constant != nil:
		return checkConstant(f, v)
	case v.Type == gjson.Null && f.nullable():
		t.PutNull(e.order, b)
		return nil
	case v.Type == gjson.Null:
		return invalid("the field is required, and has no value").Fix("give it one")
	}
	var bits uint64
	var p *problem.Problem
	switch t.Kind {
	case Text:
		return putText(f, b, v)
	case Array:
		return e.array(f, b, v)
	case Composite:
		return e.composite(f, b, v)
	case Number:
		bits, p = number(f, v)
	case Enum:
		if bits, p = enumBits(t, v); p == nil && f.Optional && bits == t.Null {
			p = readsAsNull(v)
		}
	case Set:
		bits, p = e.set(t, v)
	}
	e.order.put(b, t.Size, bits)
	return p
}

// nullable reports whether JSON may leave the field out.
func (f *Field) nullable() bool {
	if f.Optional || f.Size() == 0 {
		return true
	}
	for _, m := range f.Type.Members {
		if !m.nullable() {
			return false
		}
	}
	return f.Type.Kind == Composite
}

// scalar returns the text of a string or a number. A file of rows does not say which it meant.
func scalar(v gjson.Result) (text string, ok bool) {
	if v.Type == gjson.Number {
		return v.Raw, true
	}
	return v.Str, v.Type == gjson.String
}

func describe(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "an object"
	case v.IsArray():
		return "an array"
	case v.Type == gjson.String || len(v.Raw) > maxNameBytes:
		text, _ := scalar(v)
		return show(text)
	}
	return v.Raw
}

func mismatch(v gjson.Result, wanted string) *problem.Problem {
	return invalid("%s is not %s", describe(v), wanted)
}

func readsAsNull(v gjson.Result) *problem.Problem {
	return invalid("%s is how this field stores null, so it would be read as null", describe(v)).Fix("write null, or another value")
}

func checkConstant(f *Field, v gjson.Result) *problem.Problem {
	text, same := scalar(v)
	switch f.Type.Kind {
	case Text:
		same = same && text == f.Constant.Text
	case Enum:
		bits, p := enumBits(f.Type, v)
		same = p == nil && bits == f.Constant.Bits
	default:
		bits, ok := f.Type.Primitive.parse(text)
		same = ok && bits == f.Constant.Bits
	}
	if same || v.Type == gjson.Null {
		return nil
	}
	return invalid("the field is the constant %.128s, not %s", f.Constant.json, describe(v)).Fix("leave it out")
}

func number(f *Field, v gjson.Result) (uint64, *problem.Problem) {
	t := f.Type
	text, _ := scalar(v)
	bits, ok := t.Primitive.parse(text)
	switch {
	case ok && f.Optional && t.nullBits(bits):
		return 0, readsAsNull(v)
	case ok && t.holds(bits):
		return bits, nil
	case t.Primitive.Class != Float:
		return 0, mismatch(v, "a whole number "+t.span())
	case ok:
		return 0, mismatch(v, "a number "+t.span())
	}
	return 0, mismatch(v, "a number that a "+t.Primitive.Name+" can hold")
}

func (t *Type) holds(bits uint64) bool {
	return !t.Primitive.less(bits, t.Min) && !t.Primitive.less(t.Max, bits)
}

func (t *Type) span() string {
	return "from " + t.Primitive.Format(t.Min) + " to " + t.Primitive.Format(t.Max)
}

// enumBits takes a value's name, or else the value itself.
func enumBits(t *Type, v gjson.Result) (uint64, *problem.Problem) {
	text, _ := scalar(v)
	if i, ok := t.names.index[text]; ok {
		return t.Values[i].Bits, nil
	}
	bits, ok := t.Primitive.parse(text)
	if t.Primitive.Class == Char {
		if ok = len(text) == 1; ok {
			bits = uint64(text[0])
		}
	}
	if _, named := t.byBits[bits]; ok && named {
		return bits, nil
	}
	const mostListed = 12
	names := t.names.list
	if len(names) > mostListed {
		names = append(names[:mostListed:mostListed], "...")
	}
	return 0, mismatch(v, "a value of "+t.Name).Fix("use one of %s", strings.Join(names, ", "))
}

// set takes an object of booleans, or an array of the choices that are on.
func (e *encoder) set(t *Type, v gjson.Result) (bits uint64, p *problem.Problem) {
	if v.IsArray() {
		_, p = each(v, func(_ int, name gjson.Result) *problem.Problem {
			i, ok := t.names.index[name.Str]
			if !ok {
				return mismatch(name, "a choice of "+t.Name).Fix("%s", suggest(name.Str, t.names.list, ""))
			}
			bits |= 1 << t.Values[i].Bits
			return nil
		})
		return bits, p
	}
	values, p := e.members(&t.names, v)
	if p != nil {
		return 0, p
	}
	defer e.pop(values)
	for i, on := range values {
		switch on.Type {
		case gjson.True:
			bits |= 1 << t.Values[i].Bits
		case gjson.False, gjson.Null:
		default:
			return 0, within(t.Values[i].Name, mismatch(on, "true or false"))
		}
	}
	return bits, nil
}

func encodeText(charset *Charset, v gjson.Result) (string, *problem.Problem) {
	text, ok := scalar(v)
	if !ok {
		return "", mismatch(v, "text")
	}
	encoded, ok := charset.encode(text)
	if !ok {
		return "", invalid("%s has a character that %s lacks", describe(v), charset.Name).
			Fix(`replace it, or use a type with characterEncoding="UTF-8"`)
	}
	return encoded, nil
}

func putText(f *Field, b []byte, v gjson.Result) *problem.Problem {
	t := f.Type
	encoded, p := encodeText(t.Charset, v)
	switch {
	case p != nil:
		return p
	case len(encoded) > len(b):
		return invalid("%s takes %d bytes, and the field holds %d", describe(v), len(encoded), len(b)).Fix("shorten it")
	case strings.Contains(v.Str, "\x00"):
		return invalid("%s has a NUL, where readers would cut it short", describe(v))
	case f.Optional && len(encoded) == 1 && t.nullBits(uint64(encoded[0])):
		return readsAsNull(v)
	}
	copy(b, encoded)
	return nil
}

func (e *encoder) array(f *Field, b []byte, v gjson.Result) *problem.Problem {
	t := f.Type
	count, p := each(v, func(i int, element gjson.Result) (p *problem.Problem) {
		bits := t.Null
		if !f.Optional || element.Type != gjson.Null {
			bits, p = number(f, element)
		}
		if i < t.Length {
			e.order.put(b[i*t.Primitive.Size:], t.Primitive.Size, bits)
		}
		return p
	})
	if p == nil && count != t.Length {
		return invalid("the array has %d elements, and must have %d", count, t.Length)
	}
	return p
}

func (e *encoder) composite(f *Field, b []byte, v gjson.Result) *problem.Problem {
	t := f.Type
	if mantissa, exponent := t.decimal(); mantissa != nil && !v.IsObject() {
		if p := e.decimal(mantissa, exponent, b, v); p != nil {
			return p
		}
	} else {
		values, p := e.members(&t.names, v)
		if p != nil {
			return p
		}
		defer e.pop(values)
		if p := e.fields(t.Members, b, values); p != nil {
			return p
		}
	}
	if f.Optional && t.isNull(e.order, b) {
		return invalid("the first member holds its null value, so the whole field would be read as null").Fix("write null for the field")
	}
	return nil
}
