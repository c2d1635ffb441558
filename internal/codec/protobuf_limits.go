package codec

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A value of a byte or two takes tens or hundreds of bytes in memory, so their number is bounded.
const (
	maxProtobufValues = 1 << 20
	messageWeight     = 8
	maxProtobufDepth  = 100
)

func tooManyValues() error {
	return problem.New(problem.TooLarge, "it has more than %d values, counting a message as %d", maxProtobufValues, messageWeight).
		Fix("use its own code for one so large")
}

// valuesInJSON is about what spend would take for the message that JSON describes.
func valuesInJSON(text string) (values int) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end, _ := jsonwalk.StringEnd(text, i)
			i = end - 1
		case ',':
			values++
		case '{', '[':
			values += messageWeight
		}
	}
	return values
}

// protobufReader holds one payload to the limits, with all that its Any fields hide.
type protobufReader struct {
	types            *dynamicpb.Types
	values, anyBytes int // spent so far
	deepest          int
}

func (r *protobufReader) read(descriptor protoreflect.MessageDescriptor, data []byte, depth int) (*dynamicpb.Message, error) {
	if r.spend(descriptor, data, depth); r.values > maxProtobufValues {
		return nil, tooManyValues()
	}
	if r.deepest >= maxProtobufDepth {
		return nil, problem.New(problem.TooLarge, "messages are nested more than %d deep", maxProtobufDepth).Fix("flatten them")
	}
	m := dynamicpb.NewMessage(descriptor)
	options := proto.UnmarshalOptions{DiscardUnknown: true, AllowPartial: depth > 0, Resolver: r.types, RecursionLimit: maxProtobufDepth - depth}
	return m, options.Unmarshal(data, m)
}

// spend counts a payload's values. What is malformed it leaves for the library to report.
func (r *protobufReader) spend(m protoreflect.MessageDescriptor, data []byte, depth int) {
	r.deepest = max(r.deepest, depth)
	for r.values += messageWeight; len(data) > 0 && r.values <= maxProtobufValues && depth <= maxProtobufDepth; r.values++ {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		if data = data[size:]; kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		switch f := r.field(m, number); {
		case f == nil:
		case f.Message() != nil:
			r.spend(f.Message(), value, depth+1)
		case f.IsList() && kind == protowire.BytesType:
			r.values += packedCount(f.Kind(), value)
		}
	}
}

func (r *protobufReader) field(m protoreflect.MessageDescriptor, number protowire.Number) protoreflect.FieldDescriptor {
	f := m.Fields().ByNumber(number)
	if f == nil && m.ExtensionRanges().Has(number) {
		if extension, err := r.types.FindExtensionByNumber(m.FullName(), number); err == nil {
			return extension.TypeDescriptor()
		}
	}
	return f
}

func packedCount(kind protoreflect.Kind, packed []byte) (count int) {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		return 0
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(packed) / 8
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(packed) / 4
	}
	for _, b := range packed {
		count += int(^b >> 7) // the last byte of a varint
	}
	return count
}

// admitPacked reads what each Any in m holds. protojson will do the same, but with no limit of depth or size.
func (r *protobufReader) admitPacked(m protoreflect.Message, depth int) (err error) {
	if d := m.Descriptor(); d.FullName() == "google.protobuf.Any" {
		packed := m.Get(d.Fields().ByNumber(2)).Bytes()
		if r.anyBytes += len(packed); r.anyBytes > jsontext.MaxBytes { // each level is a copy
			return jsontext.TooLarge()
		}
		inner, unknown := r.types.FindMessageByURL(m.Get(d.Fields().ByNumber(1)).String())
		if unknown != nil {
			return nil //nolint:nilerr // protojson reports it, unless the Any is empty.
		}
		unpacked, err := r.read(inner.Descriptor(), packed, depth+1)
		if err != nil {
			return err
		}
		return r.admitPacked(unpacked, depth+1)
	}
	visit := func(v protoreflect.Value) bool {
		if inner, ok := v.Interface().(protoreflect.Message); ok && err == nil {
			err = r.admitPacked(inner, depth+1)
		}
		return err == nil
	}
	for f, v := range m.Range {
		switch {
		case f.Message() == nil:
		case f.IsMap():
			v.Map().Range(func(_ protoreflect.MapKey, v protoreflect.Value) bool { return visit(v) })
		case f.IsList():
			for i := range v.List().Len() {
				visit(v.List().Get(i))
			}
		default:
			visit(v)
		}
	}
	return err
}
