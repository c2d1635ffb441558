package golden

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// Fields describes the JSON form of a value's type, with a line such as ".a[].b integer" for each place in it.
// A map's values are at ".*". A message, and other types that write their own JSON, are not looked into.
func Fields(value any) []string { return fields(nil, "", reflect.TypeOf(value), 0) }

func fields(lines []string, path string, t reflect.Type, depth int) []string {
	const deepest = 8 // a type may hold itself
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	kind := kindOf(t)
	if lines = append(lines, cmp.Or(path, ".")+" "+kind); depth == deepest {
		return lines
	}
	switch {
	case kind == "array":
		return fields(lines, path+"[]", t.Elem(), depth+1)
	case kind == "object" && t.Kind() == reflect.Map:
		return fields(lines, path+".*", t.Elem(), depth+1)
	case kind != "object":
		return lines
	}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, fields(nil, path, field.Type, depth)[1:]...)
		case !field.IsExported() || name == "-":
		case options == "string":
			lines = append(lines, path+"."+name+" string")
		default:
			lines = fields(lines, path+"."+cmp.Or(name, field.Name), field.Type, depth+1)
		}
	}
	return lines
}

func kindOf(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.String() == "message.Message":
		return "message"
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t.Kind() == reflect.String:
		return "string"
	case t.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		return "any"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case t.Kind() == reflect.Slice:
		return "array"
	}
	return "object"
}
