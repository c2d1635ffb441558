package sbe

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
)

// ByteOrder is a schema's byteOrder.
type ByteOrder bool

// The byte orders.
const (
	LittleEndian ByteOrder = false
	BigEndian    ByteOrder = true
)

func (o ByteOrder) get(b []byte, size int) uint64 {
	var word [8]byte
	if o == BigEndian {
		copy(word[8-size:], b[:size])
		return binary.BigEndian.Uint64(word[:])
	}
	copy(word[:], b[:size])
	return binary.LittleEndian.Uint64(word[:])
}

func (o ByteOrder) put(b []byte, size int, bits uint64) {
	var word [8]byte
	if o == BigEndian {
		binary.BigEndian.PutUint64(word[:], bits)
		copy(b[:size], word[8-size:])
		return
	}
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(b[:size], word[:])
}

func (o ByteOrder) read(header []byte, s Slot) uint64 { return o.get(header[s.Offset:], s.Size) }

func (o ByteOrder) write(header []byte, s Slot, n uint64) { o.put(header[s.Offset:], s.Size, n) }

// Class is how a primitive's bits are to be read.
type Class uint8

// The classes of primitive.
const (
	Unsigned Class = iota
	Signed
	Float
	Char
)

// Primitive is one of the eleven types that SBE builds all others from.
type Primitive struct {
	Name  string
	Size  int
	Class Class
}

var primitives = map[string]Primitive{
	"char":   {"char", 1, Char},
	"int8":   {"int8", 1, Signed},
	"int16":  {"int16", 2, Signed},
	"int32":  {"int32", 4, Signed},
	"int64":  {"int64", 8, Signed},
	"uint8":  {"uint8", 1, Unsigned},
	"uint16": {"uint16", 2, Unsigned},
	"uint32": {"uint32", 4, Unsigned},
	"uint64": {"uint64", 8, Unsigned},
	"float":  {"float", 4, Float},
	"double": {"double", 8, Float},
}

func (p Primitive) mask() uint64 { return math.MaxUint64 >> (64 - 8*p.Size) }

// Range returns the least and the greatest value that the bits can hold.
func (p Primitive) Range() (least, greatest uint64) {
	switch p.Class {
	case Signed:
		return p.mask()/2 + 1, p.mask() / 2
	case Float:
		return p.floatBits(math.Inf(-1)), p.floatBits(math.Inf(1))
	}
	return 0, p.mask()
}

// null is the null value of a type that states none.
func (p Primitive) null() uint64 {
	least, greatest := p.Range()
	switch p.Class {
	case Unsigned:
		return greatest
	case Float:
		return p.floatBits(math.NaN())
	}
	return least
}

func (p Primitive) signed(bits uint64) int64 {
	spare := 64 - 8*p.Size
	return int64(bits<<spare) >> spare
}

func (p Primitive) float(bits uint64) float64 {
	if p.Size == 4 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// floatBits gives every NaN the bits that Java and C++ write. Go's own differ.
func (p Primitive) floatBits(f float64) uint64 {
	switch {
	case math.IsNaN(f) && p.Size == 4:
		return 0x7fc00000
	case math.IsNaN(f):
		return 0x7ff8000000000000
	case p.Size == 4:
		return uint64(math.Float32bits(float32(f)))
	}
	return math.Float64bits(f)
}

// IsNaN reports whether the bits are those of a float that is not a number.
func (p Primitive) IsNaN(bits uint64) bool { return p.Class == Float && math.IsNaN(p.float(bits)) }

func (p Primitive) less(a, b uint64) bool {
	switch p.Class {
	case Signed:
		return p.signed(a) < p.signed(b)
	case Float:
		return p.float(a) < p.float(b)
	}
	return a < b
}

// Format returns the value as JSON.
func (p Primitive) Format(bits uint64) string { return string(p.appendJSON(nil, bits)) }

func (p Primitive) appendJSON(dst []byte, bits uint64) []byte {
	switch p.Class {
	case Signed:
		return strconv.AppendInt(dst, p.signed(bits), 10)
	case Unsigned, Char:
		return strconv.AppendUint(dst, bits, 10)
	}
	return jsontext.AppendFloat(dst, p.float(bits), 8*p.Size)
}

// parse returns the bits of a number written in decimal. An integer must be
// exact; a float is rounded, but never to zero or infinity.
func (p Primitive) parse(text string) (bits uint64, ok bool) {
	d, isNumber := parseDecimal(text)
	if p.Class != Float {
		bits, ok = d.integer(p)
		return bits, ok && isNumber
	}
	if !isNumber && text != "NaN" && text != "Infinity" && text != "-Infinity" {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 8*p.Size)
	return p.floatBits(f), err == nil && (f != 0 || d.digits == "")
}
