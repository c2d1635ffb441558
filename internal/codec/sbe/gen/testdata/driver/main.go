// The driver runs generated code on the payloads that a test sends it. The
// test adds a file that fills in messages.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
)

type message interface {
	AppendBinary([]byte) ([]byte, error)
	UnmarshalBinary([]byte) error
	PayloadType() (string, uint32, uint32)
	SBESchema() string
}

// Each is decoded into again and again, so whatever a decoder leaves behind shows.
var messages []message

func main() {
	var requests []struct {
		Message int
		Payload []byte
		Full    bool
	}
	if err := json.NewDecoder(os.Stdin).Decode(&requests); err != nil {
		panic(err)
	}
	var answers []map[string]any
	for _, r := range requests {
		m, answer := messages[r.Message], map[string]any{}
		answers = append(answers, answer)
		if err := m.UnmarshalBinary(r.Payload); err != nil {
			answer["DecodeError"] = err.Error()
			continue
		}
		if !r.Full {
			continue
		}
		answer["Value"], answer["Schema"], answer["Type"] = dump(reflect.ValueOf(m).Elem()), m.SBESchema(), fmt.Sprintln(m.PayloadType())
		dirty := make([]byte, 1024)
		for i := range dirty {
			dirty[i] = 0xaa
		}
		encoded, err := m.AppendBinary(dirty[:1])
		if err != nil {
			answer["EncodeError"] = err.Error()
			continue
		}
		answer["Encoded"] = encoded[1:]
		answer["Allocations"] = testing.AllocsPerRun(20, func() {
			_ = m.UnmarshalBinary(r.Payload)
			_, _ = m.AppendBinary(dirty[:1])
		})
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		panic(err)
	}
}

// dump is the test's value type.
func dump(v reflect.Value) map[string]any {
	d := map[string]any{"Zero": v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0}
	var parts []any
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, dump(v.Field(i)))
		}
		constants := map[string]any{}
		for i := range v.Addr().NumMethod() {
			name, method := v.Addr().Type().Method(i).Name, v.Addr().Method(i)
			if method.Type().NumIn() == 0 && method.Type().NumOut() == 1 && name != "SBESchema" {
				constants[name] = dump(method.Call(nil)[0])
			}
		}
		d["Constants"], d["Optional"] = constants, v.FieldByName("Valid").IsValid()
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
	default:
		d["Text"] = fmt.Sprint(v.Interface())
	}
	d["Parts"] = parts
	return d
}
