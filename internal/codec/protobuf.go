package codec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	// A descriptor set may import these without including them.
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/emptypb"
	_ "google.golang.org/protobuf/types/known/fieldmaskpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ordo-bus/ordo/internal/problem"
)

type protobufLayout struct {
	message protoreflect.MessageDescriptor
	types   *dynamicpb.Types
}

func parseProtobuf(definition []byte) (*Schema, error) {
	invalid := func(cause any) error {
		return problem.New(problem.InvalidFile, "this is not a whole Protobuf descriptor set (%.300s)", tidy(cause)).
			Fix("make one with `protoc --include_imports --descriptor_set_out=FILE.binpb FILE.proto`")
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(definition, &set); err != nil {
		return nil, invalid(err)
	}
	imported := map[string]bool{}
	for _, file := range set.File {
		file.SourceCodeInfo = nil
		for _, path := range file.Dependency {
			imported[path] = true
		}
	}
	stored, err := proto.MarshalOptions{Deterministic: true}.Marshal(&set)
	if err != nil {
		return nil, invalid(err)
	}
	own := set.File
	set.File = withWellKnown(own, imported)
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, invalid(err)
	}
	types := dynamicpb.NewTypes(files)
	typeOf := func(m protoreflect.MessageDescriptor) *Type {
		return &Type{Name: string(m.Name()), Message: string(m.FullName()), layout: protobufLayout{m, types}}
	}
	s := &Schema{Definition: stored}
	for _, file := range own {
		if found, err := files.FindFileByPath(file.GetName()); err == nil && !imported[file.GetName()] {
			for i := range found.Messages().Len() {
				s.Types = append(s.Types, typeOf(found.Messages().Get(i)))
			}
		}
	}
	if len(own) == 0 {
		return nil, invalid("it has no file")
	}
	s.find = func(name string) *Type {
		found, _ := files.FindDescriptorByName(protoreflect.FullName(name))
		if m, ok := found.(protoreflect.MessageDescriptor); ok {
			return typeOf(m)
		}
		if i := slices.IndexFunc(s.Types, func(t *Type) bool { return t.Name == name }); i >= 0 {
			return s.Types[i]
		}
		return nil
	}
	return s, nil
}

// withWellKnown supplies the library's own copy of each file that it knows. Its
// JSON code relies on their fields, and would panic on a look-alike's.
func withWellKnown(given []*descriptorpb.FileDescriptorProto, imported map[string]bool) (files []*descriptorpb.FileDescriptorProto) {
	wanted := maps.Clone(imported)
	for _, file := range given {
		if wanted[file.GetName()] = ownJSON[file.GetName()]; !wanted[file.GetName()] {
			files = append(files, file)
		}
	}
	for path, missing := range wanted {
		if known, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil && missing && strings.HasPrefix(path, "google/protobuf/") {
			files = append(files, protodesc.ToFileDescriptorProto(known))
		}
	}
	return files
}

// tidy drops the library's prefix, whose space is at times a no-break one.
func tidy(cause any) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.ReplaceAll(fmt.Sprint(cause), "\u00a0", " "), "proto:"))
}

// typeName is all of a field's type that must stay the same. The names of messages and enums are not stored.
func typeName(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsMap():
		return "map<" + typeName(f.MapKey()) + ", " + typeName(f.MapValue()) + ">"
	case f.Cardinality() != protoreflect.Optional:
		return f.Cardinality().String() + " " + kindName(f)
	}
	return kindName(f)
}

func kindName(f protoreflect.FieldDescriptor) string {
	if m := f.Message(); m != nil && wellKnown(m) {
		return string(m.FullName())
	}
	return f.Kind().String()
}

func wellKnown(m protoreflect.MessageDescriptor) bool {
	return m.FullName().Parent() == "google.protobuf" && ownJSON[m.ParentFile().Path()]
}

// ownJSON is the files whose messages have a JSON form of their own.
var ownJSON = map[string]bool{
	"google/protobuf/any.proto": true, "google/protobuf/duration.proto": true, "google/protobuf/field_mask.proto": true,
	"google/protobuf/struct.proto": true, "google/protobuf/timestamp.proto": true, "google/protobuf/wrappers.proto": true,
}

func (l protobufLayout) Fields() []Field {
	return protobufFields(l.message, map[protoreflect.FullName]bool{})
}

// protobufFields lists each message's fields where it is first met.
func protobufFields(m protoreflect.MessageDescriptor, listed map[protoreflect.FullName]bool) (fields []Field) {
	if m == nil || wellKnown(m) || listed[m.FullName()] {
		return nil
	}
	listed[m.FullName()] = true
	for i := range m.Fields().Len() {
		f := m.Fields().Get(i)
		field := Field{
			Name: string(f.Name()), Type: typeName(f), Fields: protobufFields(f.Message(), listed),
			Optional: f.HasPresence() && f.Cardinality() == protoreflect.Optional,
			Text:     f.Kind() == protoreflect.StringKind || f.Kind() == protoreflect.BytesKind,
		}
		for j := 0; f.Enum() != nil && j < f.Enum().Values().Len(); j++ {
			field.Values = append(field.Values, string(f.Enum().Values().Get(j).Name()))
		}
		fields = append(fields, field)
	}
	return fields
}

func (l protobufLayout) allows(newer layout) error {
	return compared{}.messages(l.message, newer.(protobufLayout).message, "")
}

// compared is the pairs of messages already met, since a message may hold itself.
type compared map[[2]protoreflect.FullName]bool

func broken(path, format string, args ...any) error {
	return problem.New(problem.Conflict, "the field %.200q %s", path, fmt.Sprintf(format, args...)).
		Fix("keep what is there as it was, and add new fields that are not required")
}

func (c compared) messages(older, newer protoreflect.MessageDescriptor, prefix string) error {
	pair := [2]protoreflect.FullName{older.FullName(), newer.FullName()}
	if c[pair] {
		return nil
	}
	c[pair] = true
	for i := range older.Fields().Len() {
		was := older.Fields().Get(i)
		if err := c.fields(was, newer.Fields().ByNumber(was.Number()), prefix+string(was.Name())); err != nil {
			return err
		}
	}
	for i := range newer.Fields().Len() {
		if f := newer.Fields().Get(i); f.Cardinality() == protoreflect.Required && older.Fields().ByNumber(f.Number()) == nil {
			return broken(prefix+string(f.Name()), "would be required, and stored messages lack it")
		}
	}
	return nil
}

func (c compared) fields(was, now protoreflect.FieldDescriptor, path string) error {
	switch {
	case now == nil:
		return broken(path, "would be gone from number %d", was.Number())
	case was.Name() != now.Name():
		return broken(path, "would give its number %d to %q", was.Number(), now.Name())
	case typeName(was) != typeName(now):
		return broken(path, "was %s and would be %s", typeName(was), typeName(now))
	case oneofName(was) != oneofName(now):
		return broken(path, "would move into or out of a oneof")
	case was.HasPresence() != now.HasPresence() || !was.Default().Equal(now.Default()):
		return broken(path, "would mean something else when it is not set")
	case was.Message() != nil:
		return c.messages(was.Message(), now.Message(), path+".")
	}
	for i := 0; was.Enum() != nil && i < was.Enum().Values().Len(); i++ {
		value := was.Enum().Values().Get(i)
		if kept := now.Enum().Values().ByName(value.Name()); kept == nil || kept.Number() != value.Number() {
			return broken(path, "would lose its value %s = %d", value.Name(), value.Number())
		}
	}
	return nil
}

func oneofName(f protoreflect.FieldDescriptor) protoreflect.Name {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof.Name()
	}
	return ""
}
