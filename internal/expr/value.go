package expr

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of Value.
const (
	KindNull Kind = iota
	KindBool
	KindInt   // a number written with no fraction or exponent
	KindFloat // any other number
	KindString
	KindList
	KindMap
)

func (k Kind) String() string {
	return [...]string{"null", "boolean", "integer", "number", "string", "list", "map"}[k]
}

// Value is an immutable JSON-like value. The zero Value is null.
type Value struct {
	// Three words, so that values travel in registers. Only this file reads ptr.
	_    [0]func() // == would compare addresses
	ptr  unsafe.Pointer
	word uint64
	form form
}

// form says what a Value's ptr and word hold.
type form uint8

const (
	formNull    form = iota
	formOmitted      // null, but a Layout leaves it out
	formBool         // word is 0 or 1
	formInt          // word is the bits
	formFloat        // word is the bits
	formTime         // word is Unix nanoseconds; ptr is a *time.Location, or nil for an instant
	formEnum         // ptr is an *enum

	formList  // ptr is a *composite; word is its weight
	formArray // a list from split, which has length in place of size()
	formMap

	formString // ptr and word are a string's bytes and length
	formJSONString
	formJSONNumber
	formJSONList
	formJSONMap
)

// composite is a list or map built in memory. A list has no keys.
type composite struct{ keys, items []Value }

// enum is a string that also answers ordinal().
type enum struct {
	name    string
	ordinal int
}

// Null returns null, the zero Value.
func Null() Value { return Value{} }

// Bool returns a boolean Value.
func Bool(b bool) Value {
	if b {
		return Value{form: formBool, word: 1}
	}
	return Value{form: formBool}
}

// Int returns an integer Value.
func Int(n int64) Value { return Value{form: formInt, word: uint64(n)} }

// Float returns a floating-point Value.
func Float(f float64) Value { return Value{form: formFloat, word: math.Float64bits(f)} }

// String returns a string Value.
func String(text string) Value { return textual(formString, text) }

// List returns a list of items. It keeps the slice.
func List(items ...Value) Value { return compose(formList, nil, items) }

// Member is one entry of a map.
type Member struct {
	Key   string
	Value Value
}

// Map returns a map of members in the order given. Their keys must differ.
func Map(members ...Member) Value {
	keys, items := make([]Value, len(members)), make([]Value, len(members))
	for i, m := range members {
		keys[i], items[i] = String(m.Key), m.Value
	}
	return compose(formMap, keys, items)
}

// FromJSON returns the value of JSON text that is known to be valid and
// compact. It shares the bytes and reads only the first. Empty text is null.
func FromJSON(validCompact []byte) Value {
	if len(validCompact) == 0 {
		return Value{}
	}
	return fromJSON(shared(validCompact))
}

func fromJSON(text string) Value {
	v := Value{form: formOfJSON[text[0]], ptr: unsafe.Pointer(unsafe.StringData(text)), word: uint64(len(text))}
	if v.form <= formBool {
		return Value{form: v.form, word: uint64(text[0] >> 4 & 1)} // only the t of true has that bit
	}
	return v
}

// formOfJSON is by the first byte.
var formOfJSON = [256]form{
	'"': formJSONString, '{': formJSONMap, '[': formJSONList, 't': formBool, 'f': formBool, 'n': formNull, '-': formJSONNumber,
	'0': formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber, formJSONNumber,
}

// shared views bytes as a string without copying them.
func shared(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf views a string as bytes, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func sameMemory(a, b string) bool {
	return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b)
}

func textual(f form, text string) Value {
	return Value{form: f, ptr: unsafe.Pointer(unsafe.StringData(text)), word: uint64(len(text))}
}

func compose(f form, keys, items []Value) Value {
	weight := 2
	for _, part := range [2][]Value{keys, items} {
		for _, v := range part {
			weight += v.weight() + 1
		}
	}
	return Value{form: f, ptr: unsafe.Pointer(&composite{keys, items}), word: uint64(weight)}
}

func timeValue(unixNano int64, zone *time.Location) Value {
	return Value{form: formTime, ptr: unsafe.Pointer(zone), word: uint64(unixNano)}
}

func enumValue(name string, ordinal int) Value {
	return Value{form: formEnum, ptr: unsafe.Pointer(&enum{name, ordinal})}
}

// Each of these may be called only on the forms that hold such a thing.
func (v Value) raw() string           { return unsafe.String((*byte)(v.ptr), v.word) }
func (v Value) composite() *composite { return (*composite)(v.ptr) }
func (v Value) enum() *enum           { return (*enum)(v.ptr) }
func (v Value) zone() *time.Location  { return (*time.Location)(v.ptr) }
func (v Value) int() int64            { return int64(v.word) }
func (v Value) float() float64        { return math.Float64frombits(v.word) }

// weight is about the value's length as JSON. It counts a shared part each time
// it appears, so it bounds the work of writing or comparing the value.
func (v Value) weight() int {
	if v.form >= formList {
		return int(v.word)
	}
	return 8
}

// Size is about the value's length as JSON, and costs nothing to learn.
func (v Value) Size() int { return v.weight() }

// memoryBeside is what a method's result takes that its receiver does not.
func (v Value) memoryBeside(receiver Value) int {
	switch {
	case v.form == formList || v.form == formArray:
		return valueBytes * len(v.composite().items)
	case v.form != formString, receiver.form >= formString && uint64(uintptr(v.ptr)-uintptr(receiver.ptr)) < receiver.word:
		return 0
	default:
		return v.weight()
	}
}

// Kind returns the value's type. Times and enum constants count as strings.
func (v Value) Kind() Kind {
	switch v.form {
	case formBool:
		return KindBool
	case formInt:
		return KindInt
	case formFloat:
		return KindFloat
	case formJSONNumber:
		if jsonwalk.IsInteger(v.raw()) {
			return KindInt
		}
		return KindFloat
	case formString, formJSONString, formTime, formEnum:
		return KindString
	case formList, formArray, formJSONList:
		return KindList
	case formMap, formJSONMap:
		return KindMap
	default:
		return KindNull
	}
}

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.form <= formOmitted }

func (v Value) isList() bool {
	return v.form == formJSONList || v.form == formList || v.form == formArray
}
func (v Value) isMap() bool { return v.form == formJSONMap || v.form == formMap }

// isNumber and the other tests below take a decoded value.
func (v Value) isNumber() bool { return v.isInteger() || v.form == formFloat }

// isInteger includes integers beyond 64 bits, which decoding leaves as text.
func (v Value) isInteger() bool { return v.form == formInt || v.form == formJSONNumber }

// Bool returns the value of a boolean.
func (v Value) Bool() (b, ok bool) { return v.form == formBool && v.word == 1, v.form == formBool }

// Int returns the value of an integer that fits 64 bits.
func (v Value) Int() (n int64, ok bool) {
	if v = v.decoded(); v.form != formInt {
		return 0, false
	}
	return v.int(), true
}

// Float returns the float64 nearest to any number.
func (v Value) Float() (f float64, ok bool) {
	if v = v.decoded(); !v.isNumber() {
		return 0, false
	}
	return v.widened(), true
}

// widened returns a decoded number as a float64.
func (v Value) widened() float64 {
	switch v.form {
	case formInt:
		return float64(v.int())
	case formFloat:
		return v.float()
	default:
		return parseFloat(v.raw())
	}
}

// Clone returns the value with bytes of its own, to keep after a message's buffer is reused.
func (v Value) Clone() Value {
	switch {
	case v.form >= formString:
		return textual(v.form, strings.Clone(v.raw()))
	case v.form >= formList:
		return compose(v.form, cloneAll(v.composite().keys), cloneAll(v.composite().items))
	default:
		return v
	}
}

func cloneAll(values []Value) []Value {
	clones := make([]Value, len(values))
	for i, v := range values {
		clones[i] = v.Clone()
	}
	return clones
}

// decoded turns a scalar held as JSON into the form that operators work on.
func (v Value) decoded() Value {
	if v.form <= formTime || v.form == formString { // apart, so that it is inlined
		return v
	}
	return v.decodeText()
}

func (v Value) decodeText() Value {
	switch v.form {
	case formJSONString:
		return String(jsonwalk.Unquote(v.raw()))
	case formJSONNumber:
		const safeDigits = 18
		var n int64
		text := v.raw()
		for i := range len(text) {
			digit := text[i] - '0'
			if digit > 9 || i == safeDigits {
				return decodeNumber(text)
			}
			n = n*10 + int64(digit)
		}
		return Int(n)
	case formEnum:
		return String(v.enum().name)
	default:
		return v
	}
}

func decodeNumber(text string) Value {
	const safeDigits = 18
	digits := strings.TrimPrefix(text, "-")
	var n int64
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return Float(parseFloat(text))
		}
		n = n*10 + int64(digit)
	}
	switch {
	case len(digits) > safeDigits:
		return decodeLongInteger(text)
	case len(digits) < len(text):
		return Int(-n)
	default:
		return Int(n)
	}
}

func decodeLongInteger(text string) Value {
	if len(text) <= len("-9223372036854775808") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Int(n)
		}
	}
	return textual(formJSONNumber, text)
}

func parseFloat(validNumber string) float64 {
	f, _ := strconv.ParseFloat(validNumber, 64) // out of range is an infinity, as in Java
	return f
}
