package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// survive makes an error of the library's panic at a message that has only the name of a well-known one.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = problem.New(problem.InvalidMessage, "the descriptors cannot be used (%.200s)", tidy(cause)).Fix("declare no message of your own in google.protobuf")
	}
}

func (l protobufLayout) FromJSON(dst, text []byte) (_ []byte, err error) {
	defer survive(&err)
	values := valuesInJSON(string(text))
	if values > maxProtobufValues {
		return nil, tooManyValues()
	}
	m := dynamicpb.NewMessage(l.message)
	if err := (protojson.UnmarshalOptions{Resolver: l.types, RecursionLimit: maxProtobufDepth}).Unmarshal(text, m); err != nil {
		return nil, explain(string(text), err)
	}
	out, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, m)
	if err != nil {
		return nil, err
	}
	// What no reader would take must not be stored. Struct and maps nest deeper in bytes than in JSON.
	const surelyWithinLimits = messageWeight * maxProtobufDepth / 4
	if values > surelyWithinLimits {
		_, err = l.ToJSON(nil, out[len(dst):])
	}
	return out, err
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
		if end += utf8.RuneCountInString(key) + utf8.RuneCountInString(value) + len(":,"); column <= end {
			return p.In("%.100s", jsonwalk.Unquote(key))
		}
	}
	return p
}

// ToJSON differs from protojson so that expressions can use the result: 64-bit
// integers are numbers, every field is there, and names are those of the .proto file.
func (l protobufLayout) ToJSON(dst, payload []byte) (_ []byte, err error) {
	defer survive(&err)
	w := protobufWriter{out: dst, protobufReader: protobufReader{types: l.types}}
	var m *dynamicpb.Message
	if m, w.err = w.read(l.message, payload, 0); w.err == nil {
		w.message(m)
	}
	if problem.Has(w.err, problem.TooLarge) {
		return nil, w.err
	}
	if w.err != nil {
		return nil, problem.New(problem.InvalidMessage, "%.300s", tidy(w.err)).Fix("check what its publisher sends")
	}
	return w.out, nil
}

type protobufWriter struct {
	protobufReader
	out []byte
	err error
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
	if w.err = w.admitPacked(m, 0); w.err != nil {
		return
	}
	var text []byte
	if text, w.err = (protojson.MarshalOptions{Resolver: w.types, UseProtoNames: true}).Marshal(m.Interface()); w.err == nil {
		compact := bytes.NewBuffer(w.out) // the library adds spaces, differently in each build
		w.err = json.Compact(compact, text)
		w.out = compact.Bytes()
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
