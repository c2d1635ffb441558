// Package dto encodes plain Go structs as CBOR, and reads and writes the same
// bytes as JSON for those who have only the struct's Shape.
package dto

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	definitionFormat = 1
	maxShapeDepth    = 32
	maxNameBytes     = 255
)

// The types of a Shape that are not numbers. A number's is its name in Go.
const (
	typeStruct = "struct"
	typeList   = "list"
	typeMap    = "map"
	typeString = "string"
	typeBytes  = "bytes"
	typeBool   = "bool"
	typeTime   = "time"
	typeAny    = "any"
)

var numberBits = map[string]int{
	"int8": 8, "int16": 16, "int32": 32, "int64": 64, "uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64, "float32": 32, "float64": 64,
}

// Shape describes a value. Any value may also be null, and any field absent.
type Shape struct {
	Type   string  `json:"type"`
	Length int     `json:"length,omitempty"` // of an array
	Of     *Shape  `json:"of,omitempty"`
	Fields []Field `json:"fields,omitempty"`
}

// Field is a member of a struct. It is stored under its Key if it has one, and else under its Name.
type Field struct {
	Name string `json:"name"`
	Key  *int64 `json:"key,omitempty"`
	Shape
}

type definition struct {
	Format int     `json:"format"`
	Fields []Field `json:"fields"`
}

// String returns the type much as Go writes it.
func (s *Shape) String() string {
	switch {
	case s.Type == typeMap:
		return "map[string]" + s.Of.String()
	case s.Type == typeList && s.Length > 0:
		return fmt.Sprintf("[%d]%s", s.Length, s.Of)
	case s.Type == typeList:
		return "[]" + s.Of.String()
	case s.Length > 0:
		return fmt.Sprintf("[%d]byte", s.Length)
	}
	return s.Type
}

// IsText reports whether the value is a string in JSON.
func (s *Shape) IsText() bool {
	return s.Type == typeString || s.Type == typeBytes || s.Type == typeTime
}

func (s *Shape) field(name string) *Field {
	for i := range s.Fields {
		if s.Fields[i].Name == name {
			return &s.Fields[i]
		}
	}
	return nil
}

func (s *Shape) keyed(key int64) *Field {
	for i := range s.Fields {
		if k := s.Fields[i].Key; k != nil && *k == key {
			return &s.Fields[i]
		}
	}
	return nil
}

// Describe returns the definition of a struct, or of a pointer to one.
func Describe(t reflect.Type) ([]byte, error) {
	shape, err := shapeOf(t, "", 0)
	if err == nil && shape.Type != typeStruct {
		err = problem.New(problem.Usage, "%s is not a plain struct", t).Fix("put it in a field of one")
	}
	if err == nil {
		err = shape.check("", 0)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(definition{definitionFormat, shape.Fields})
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func unfit(path, format string, args ...any) *problem.Problem {
	return problem.New(problem.Usage, "the field %.200q %s", path, fmt.Sprintf(format, args...))
}

const leaveOut = "change it, or leave it out with the tag `json:\"-\"`"

func shapeOf(t reflect.Type, path string, depth int) (Shape, error) {
	if depth > maxShapeDepth {
		return Shape{}, unfit(path, "holds itself, or lies more than %d deep", maxShapeDepth).Fix("flatten it, or use a Flexible type")
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return shapeOf(t.Elem(), path, depth+1)
	case t == reflect.TypeFor[time.Time]():
		return Shape{Type: typeTime}, nil
	case kind == reflect.Interface && t.NumMethod() == 0, t == reflect.TypeFor[big.Int](), implements[cbor.Marshaler](t):
		return Shape{Type: typeAny}, nil
	case kind == reflect.String, implements[encoding.TextMarshaler](t):
		return Shape{Type: typeString}, nil
	case kind == reflect.Int, kind == reflect.Uint:
		return Shape{Type: kind.String() + "64"}, nil
	case kind == reflect.Bool, numberBits[kind.String()] > 0:
		return Shape{Type: kind.String()}, nil
	case kind == reflect.Struct:
		fields, err := fieldsOf(t, path, depth)
		return Shape{Type: typeStruct, Fields: fields}, err
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		of, err := shapeOf(t.Elem(), path, depth+1)
		return Shape{Type: typeMap, Of: &of}, err
	case kind == reflect.Slice, kind == reflect.Array:
		s := Shape{Type: typeBytes}
		if kind == reflect.Array {
			s.Length = t.Len()
		}
		if t.Elem().Kind() == reflect.Uint8 {
			return s, nil
		}
		of, err := shapeOf(t.Elem(), path, depth+1)
		s.Type, s.Of = typeList, &of
		return s, err
	}
	return Shape{}, unfit(path, "is a %s, which has no form in JSON", t).Fix(leaveOut)
}

// fieldsOf reads tags as the CBOR library does.
func fieldsOf(t reflect.Type, path string, depth int) (fields []Field, _ error) {
	for f := range t.Fields() {
		tag := cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json"))
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		if slices.Contains(options, "toarray") {
			return nil, problem.New(problem.Usage, "%s has the tag toarray, so it could never gain a field", t).Fix("use keyasint on each field")
		}
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !f.IsExported() && !embedded {
			continue
		}
		if embedded && name == "" {
			if depth > maxShapeDepth {
				return nil, unfit(join(path, f.Name), "embeds itself").Fix(leaveOut)
			}
			promoted, err := fieldsOf(inner, path, depth+1)
			if err != nil {
				return nil, err
			}
			fields = append(fields, promoted...)
			continue
		}
		field := Field{Name: cmp.Or(name, f.Name)}
		if slices.Contains(options, "keyasint") {
			key, err := strconv.ParseInt(name, 10, 64)
			if err != nil {
				return nil, unfit(join(path, f.Name), "has the tag keyasint and no number").Fix("write it as `cbor:\"1,keyasint\"`")
			}
			inJSON, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			field.Name, field.Key = cmp.Or(inJSON, f.Name), &key
		}
		var err error
		if field.Shape, err = shapeOf(f.Type, join(path, field.Name), depth+1); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func join(path, name string) string {
	if path == "" || name == "" || name[0] == '[' {
		return path + name
	}
	return path + "." + name
}

// Parse reads what Describe wrote.
func Parse(text []byte) (*Shape, error) {
	var d definition
	if err := json.Unmarshal(text, &d); err != nil || d.Format != definitionFormat {
		return nil, problem.New(problem.InvalidFile, "this is not a DTO's definition in format %d", definitionFormat).Fix("follow docs/types.md")
	}
	shape := &Shape{Type: typeStruct, Fields: d.Fields}
	return shape, shape.check("", 0)
}

func (s *Shape) check(path string, depth int) error {
	const mostFields = 1024 // fields are found by searching
	container := s.Type == typeList || s.Type == typeMap
	known := container || s.IsText() || numberBits[s.Type] > 0 || s.Type == typeStruct || s.Type == typeBool || s.Type == typeAny
	stray := s.Fields != nil && s.Type != typeStruct || s.Length != 0 && s.Type != typeList && s.Type != typeBytes
	if !known || stray || container != (s.Of != nil) || s.Length < 0 || depth > maxShapeDepth {
		return unfit(path, "has an unknown or incomplete type, or lies more than %d deep", maxShapeDepth).Fix("follow docs/types.md")
	}
	if len(s.Fields) > mostFields {
		return unfit(path, "has more than %d fields", mostFields).Fix("group them")
	}
	if container {
		return s.Of.check(path, depth+1)
	}
	for i := range s.Fields {
		f := &s.Fields[i]
		at := join(path, f.Name)
		if f.Name == "" || len(f.Name) > maxNameBytes {
			return unfit(at, "needs a name of 1 to %d bytes", maxNameBytes).Fix("rename it")
		}
		if s.field(f.Name) != f || f.Key != nil && s.keyed(*f.Key) != f {
			return unfit(at, "has the name or the key of another").Fix("give each its own")
		}
		if err := f.check(at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// CheckCompatible returns nil if newer has every field of older, unchanged.
func CheckCompatible(older, newer *Shape) error { return compatible(older, newer, "") }

func compatible(older, newer *Shape, path string) error {
	broken := func(path, format string, args ...any) error {
		return problem.New(problem.Conflict, "the field %.200q %s", path, fmt.Sprintf(format, args...)).
			Fix("keep it as it was, and add a new field beside it")
	}
	if older.String() != newer.String() {
		return broken(path, "was %s and would be %s", older, newer)
	}
	if older.Of != nil {
		return compatible(older.Of, newer.Of, path)
	}
	for i := range older.Fields {
		was := &older.Fields[i]
		at, now := join(path, was.Name), newer.field(was.Name)
		switch {
		case now == nil:
			return broken(at, "would be gone")
		case (was.Key == nil) != (now.Key == nil) || was.Key != nil && *was.Key != *now.Key:
			return broken(at, "would be stored under another key")
		}
		if err := compatible(&was.Shape, &now.Shape, at); err != nil {
			return err
		}
	}
	return nil
}
