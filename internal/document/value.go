// Package document reads JSON or YAML into a tree that remembers where each
// value was written, and gathers the problems found in such a tree.
//
// Invariants:
//   - An object keeps the order of its keys, and no key repeats.
//   - A number keeps every digit, and its text is a valid JSON number.
//   - A tree is within the limits below, YAML aliases expanded.
//
// A tree is read-only once parsed, so goroutines may share it.
package document

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Limits on one document.
const (
	MaxBytes  = 4 << 20 // of the file, and of its text once aliases are expanded
	MaxDepth  = 64      // objects and lists inside each other
	MaxValues = 200_000 // values, counting each use of an alias in full
)

// Kind is the JSON type of a value.
type Kind uint8

// The kinds of value. Stored fingerprints of options include these numbers.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

// String names the kind as a sentence would.
func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "text", "a list", "an object"}[k]
}

// Position is a place in a file. Lines and columns count characters from 1.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Value is one node of the tree.
type Value struct {
	Kind    Kind
	At      Position
	Text    string   // a string's content, or a number or boolean as JSON writes it
	Items   []*Value // of a list
	Members []Member // of an object
}

// Member is one key of an object, with its value.
type Member struct {
	Key   string
	At    Position // of the key
	Value *Value
}

// Get returns the value under key. It returns nil if the key is absent or
// null, or if v is nil or no object.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	for _, m := range v.Members {
		if m.Key == key && m.Value.Kind != Null {
			return m.Value
		}
	}
	return nil
}

// Without returns a copy of an object that lacks the given key.
func (v *Value) Without(key string) *Value {
	rest := &Value{Kind: Object, At: v.At}
	for _, m := range v.Members {
		if m.Key != key {
			rest.Members = append(rest.Members, m)
		}
	}
	return rest
}

// JSON returns the value as compact JSON.
func (v *Value) JSON() []byte {
	var out bytes.Buffer
	v.write(&out)
	return out.Bytes()
}

func (v *Value) write(out *bytes.Buffer) {
	switch v.Kind {
	case Null:
		out.WriteString("null")
	case Bool, Number:
		out.WriteString(v.Text)
	case String:
		writeString(out, v.Text)
	case List:
		out.WriteByte('[')
		for i, item := range v.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.write(out)
		}
		out.WriteByte(']')
	case Object:
		out.WriteByte('{')
		for i, m := range v.Members {
			if i > 0 {
				out.WriteByte(',')
			}
			writeString(out, m.Key)
			out.WriteByte(':')
			m.Value.write(out)
		}
		out.WriteByte('}')
	}
}

func writeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)    // a string always encodes
	out.Truncate(out.Len() - 1) // Encode ends with a newline
}
