package dto

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

const (
	maxItems      = 1 << 20 // in one list or map
	maxValueDepth = 64
)

var (
	encoder = must(cbor.EncOptions{
		Time: cbor.TimeRFC3339Nano, TimeTag: cbor.EncTagRequired, ShortestFloat: cbor.ShortestFloat16, OmitEmpty: cbor.OmitEmptyGoValue,
		BinaryMarshaler: cbor.BinaryMarshalerNone, TextMarshaler: cbor.TextMarshalerTextString,
	}.UserBufferEncMode())
	decoder = must(cbor.DecOptions{
		MaxArrayElements: maxItems, MaxMapPairs: maxItems, MaxNestedLevels: maxValueDepth, IndefLength: cbor.IndefLengthForbidden,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive, DefaultMapType: reflect.TypeFor[map[string]any](), UTF8: cbor.UTF8DecodeInvalid,
		BinaryUnmarshaler: cbor.BinaryUnmarshalerNone, TextUnmarshaler: cbor.TextUnmarshalerTextString,
	}.DecMode())
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Append appends a value as CBOR.
func Append(dst []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	if err := encoder.MarshalToBuffer(value, buffer); err != nil {
		return nil, err
	}
	// What no reader would take must not be stored.
	return buffer.Bytes(), decoder.Wellformed(buffer.Bytes()[len(dst):])
}

// Unmarshal reads CBOR into a Go value, passing over fields that it lacks.
func Unmarshal(data []byte, into any) error { return decoder.Unmarshal(data, into) }

// The major types of CBOR, and the simple values.
const (
	majorUint = iota
	majorNegative
	majorBytes
	majorText
	majorList
	majorMap
	majorTag
	majorSimple

	cborFalse, cborTrue, cborNull, cborUndefined = 0xf4, 0xf5, 0xf6, 0xf7
	cborFloat16, cborFloat64                     = 0xf9, 0xfb
)

// cutHead splits off the head of an item that the library has found well formed.
func cutHead(data []byte) (major byte, argument uint64, rest []byte) {
	major, argument, rest = data[0]>>5, uint64(data[0]&31), data[1:]
	if argument < 24 {
		return major, argument, rest
	}
	size := 1 << (argument - 24)
	argument = 0
	for _, b := range rest[:size] {
		argument = argument<<8 | uint64(b)
	}
	return major, argument, rest[size:]
}

func appendHead(dst []byte, major byte, argument uint64) []byte {
	switch major <<= 5; {
	case argument < 24:
		return append(dst, major|byte(argument))
	case argument <= math.MaxUint8:
		return append(dst, major|24, byte(argument))
	case argument <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, major|25), uint16(argument))
	case argument <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(argument))
	}
	return binary.BigEndian.AppendUint64(append(dst, major|27), argument)
}

func appendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendHead(dst, majorNegative, uint64(^n))
	}
	return appendHead(dst, majorUint, uint64(n))
}

func appendText(dst []byte, text string) []byte {
	return append(appendHead(dst, majorText, uint64(len(text))), text...)
}
