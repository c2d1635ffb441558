package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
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

// survive makes an error of the library's panic at a message that has only the name of a well-known one.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = problem.New(problem.InvalidMessage, "the descriptors cannot be used (%.200s)", tidy(cause)).Fix("declare no message of your own in google.protobuf")
	}
}

func (l protobufLayout) FromJSON(dst, text []byte) (_ []byte, err error) {
	defer survive(&err)
	if values := bytes.Count(text, []byte(",")) + messageWeight*bytes.Count(text, []byte("{")); values > maxProtobufValues {
		return nil, tooManyValues()
	}
	m := dynamicpb.NewMessage(l.message)
	if err := (protojson.UnmarshalOptions{Resolver: l.types, RecursionLimit: maxProtobufDepth}).Unmarshal(text, m); err != nil {
		return nil, explain(string(text), err)
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, m)
}

var libraryPlace = regexp.MustCompile(`\(line \d+:(\d+)\):?\s*`)

// explain turns the library's column into the name of the top-level field that lies there.
func explain(text string, err error) error {
	cause := tidy(err)
	p := problem.New(problem.InvalidMessage, "%.300s", libraryPlace.ReplaceAllString(cause, "")).Fix("compare it with `ordo schema list NAME`")
	place := libraryPlace.FindStringSubmatch(cause)
	if place == nil || text[0] != '{' {
		return p
	}
	column, _ := strconv.Atoi(place[1])
	for c, end := jsonwalk.Open(text), 1; c.More(); {
		key, value := c.Member()
		if end += len([]rune(key)) + len([]rune(value)) + len(":,"); column <= end {
			return p.In("%.100s", jsonwalk.Unquote(key))
		}
	}
	return p
}

func tooManyValues() error {
	return problem.New(problem.TooLarge, "it has more than %d values, counting a message as %d", maxProtobufValues, messageWeight).
		Fix("use its own code for one so large")
}

// spend takes a payload's values out of a budget. What is malformed it leaves for the library to report.
func spend(budget int, m protoreflect.MessageDescriptor, data []byte, depth int) int {
	for budget -= messageWeight; len(data) > 0 && budget >= 0 && depth <= maxProtobufDepth; budget-- {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		if data = data[size:]; kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		switch f := m.Fields().ByNumber(number); {
		case f == nil:
		case f.Message() != nil:
			budget = spend(budget, f.Message(), value, depth+1)
		case f.IsList() && f.Kind() != protoreflect.StringKind && f.Kind() != protoreflect.BytesKind:
			budget -= len(value) / packedSize(f.Kind())
		}
	}
	return budget
}

func packedSize(kind protoreflect.Kind) int {
	switch kind {
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return 8
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return 4
	}
	return 1
}

// ToJSON differs from protojson so that expressions can use the result: 64-bit
// integers are numbers, every field is there, and names are those of the .proto file.
func (l protobufLayout) ToJSON(dst, payload []byte) (_ []byte, err error) {
	defer survive(&err)
	if spend(maxProtobufValues, l.message, payload, 0) < 0 {
		return nil, tooManyValues()
	}
	m, w := dynamicpb.NewMessage(l.message), protobufWriter{out: dst, types: l.types}
	if w.err = (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxProtobufDepth}).Unmarshal(payload, m); w.err == nil {
		w.message(m)
	}
	if w.err != nil {
		return nil, problem.New(problem.InvalidMessage, "%.300s", tidy(w.err)).Fix("check what its publisher sends")
	}
	return w.out, nil
}

type protobufWriter struct {
	out   []byte
	types *dynamicpb.Types
	err   error
}

func (w *protobufWriter) separate(i int) {
	if i > 0 {
		w.out = append(w.out, ',')
	}
}

func (w *protobufWriter) key(i int, name string) {
	w.separate(i)
	w.out = append(jsonwalk.AppendQuoted(w.out, name), ':')
}

func (w *protobufWriter) message(m protoreflect.Message) {
	if w.err == nil && len(w.out) > jsontext.MaxBytes {
		w.err = jsontext.TooLarge()
	}
	if w.err != nil {
		return
	}
	if wellKnown(m.Descriptor()) {
		w.wellKnown(m)
		return
	}
	w.out = append(w.out, '{')
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		switch w.key(i, string(f.Name())); {
		case f.HasPresence() && !m.Has(f) && !f.HasDefault():
			w.out = append(w.out, "null"...)
		case f.IsList():
			w.list(f, m.Get(f).List())
		case f.IsMap():
			w.pairs(f, m.Get(f).Map())
		default:
			w.value(f, m.Get(f))
		}
	}
	w.out = append(w.out, '}')
}

func (w *protobufWriter) wellKnown(m protoreflect.Message) {
	if d := m.Descriptor(); d.ParentFile().Path() == "google/protobuf/wrappers.proto" {
		w.value(d.Fields().Get(0), m.Get(d.Fields().Get(0)))
		return
	}
	var text []byte
	if text, w.err = (protojson.MarshalOptions{Resolver: w.types, UseProtoNames: true}).Marshal(m.Interface()); w.err == nil {
		w.out = append(w.out, text...)
	}
}

func (w *protobufWriter) list(f protoreflect.FieldDescriptor, list protoreflect.List) {
	w.out = append(w.out, '[')
	for i := 0; i < list.Len() && w.err == nil; i++ {
		w.separate(i)
		if w.value(f, list.Get(i)); len(w.out) > jsontext.MaxBytes {
			w.err = jsontext.TooLarge()
		}
	}
	w.out = append(w.out, ']')
}

func (w *protobufWriter) pairs(f protoreflect.FieldDescriptor, pairs protoreflect.Map) {
	keys := make([]protoreflect.MapKey, 0, pairs.Len())
	for key := range pairs.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
	w.out = append(w.out, '{')
	for i, key := range keys {
		w.key(i, key.String())
		w.value(f.MapValue(), pairs.Get(key))
	}
	w.out = append(w.out, '}')
}

func (w *protobufWriter) value(f protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		w.message(v)
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(v); named != nil {
			w.out = jsonwalk.AppendQuoted(w.out, string(named.Name()))
		} else {
			w.out = strconv.AppendInt(w.out, int64(v), 10)
		}
	case string:
		w.out = jsonwalk.AppendQuoted(w.out, v)
	case []byte:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), v), '"')
	case bool:
		w.out = strconv.AppendBool(w.out, v)
	case float32:
		w.out = jsontext.AppendFloat(w.out, float64(v), 32)
	case float64:
		w.out = jsontext.AppendFloat(w.out, v, 64)
	case int32, int64:
		w.out = strconv.AppendInt(w.out, value.Int(), 10)
	default:
		w.out = strconv.AppendUint(w.out, value.Uint(), 10)
	}
}
