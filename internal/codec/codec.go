// Package codec turns payloads into JSON and back, given only their type's
// definition. The server and the commands use it; package client does not, so
// that a program links only the encodings that it names.
package codec

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Schema is a parsed definition. It is safe for any number of goroutines, as are its types.
type Schema struct {
	// Definition is the text to store, with whatever does not matter left out.
	Definition []byte
	// Types is those to register when none is named.
	Types []*Type

	find func(message string) *Type
}

// Type is one message of a schema.
type Type struct {
	// Name is what the type is called unless it is given a name. Message is its full name in the schema.
	Name, Message, Description string
	// SchemaID and TemplateID are 0 unless the schema fixes them.
	SchemaID, TemplateID uint32

	layout
}

type layout interface {
	ToJSON(dst, payload []byte) ([]byte, error)
	FromJSON(dst, json []byte) ([]byte, error)
	Fields() []Field
	// allows says why a layout of the same encoding cannot replace this one, or returns nil.
	allows(newer layout) error
}

// Field describes part of a type, for people.
type Field struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Description string   `json:"description,omitempty"`
	Optional    bool     `json:"optional,omitempty"`
	Values      []string `json:"values,omitempty"`
	Fields      []Field  `json:"fields,omitempty"`
	// Text is set where JSON must give a string, though it may look like a number.
	Text bool `json:"-"`
}

// Described reports whether types of an encoding have a definition.
func Described(encoding string) bool { return parsers[encoding] != nil }

var parsers = map[string]func([]byte) (*Schema, error){
	"dto": parseDTO, "sbe": parseSBE, "protobuf": parseProtobuf,
}

// Parse reads a definition. It opens no file.
func Parse(encoding string, definition []byte) (*Schema, error) {
	if !Described(encoding) {
		return nil, problem.New(problem.Usage, "this program cannot read the encoding %.40q", encoding).Fix("use a newer Ordo")
	}
	return parsers[encoding](definition)
}

// Type returns the message with this name.
func (s *Schema) Type(message string) (*Type, error) {
	if t := s.find(message); t != nil {
		return t, nil
	}
	names := make([]string, len(s.Types))
	for i, t := range s.Types {
		names[i] = t.Name
	}
	unknown := problem.New(problem.InvalidFile, "the schema has no message %.100q", message)
	if nearest := problem.Nearest(message, names); nearest != "" {
		return nil, unknown.Fix("did you mean %q?", nearest)
	}
	return nil, unknown.Fix("name one of %.300q", names[:min(len(names), 12)])
}

// CheckCompatible returns nil if newer may replace older, and otherwise names the field that forbids it.
func CheckCompatible(older, newer *Type) error { return older.allows(newer.layout) }

// Decode returns a payload as JSON. One that is JSON already is only checked.
func (t *Type) Decode(payload message.Payload) (message.Payload, error) {
	if payload.IsJSON() {
		return payload.Checked()
	}
	text, err := t.ToJSON(make([]byte, 0, min(4*payload.Size()+64, 4<<10)), payload.Bytes())
	if err == nil {
		var decoded message.Payload
		if decoded, err = message.ParseJSON(text); err == nil {
			return decoded, nil
		}
	}
	return message.Payload{}, t.refusal("the payload is not a valid", err)
}

// Encode returns the bytes to store for JSON. Bytes are checked, and come back as they are.
func (t *Type) Encode(payload message.Payload) ([]byte, error) {
	if !payload.IsJSON() {
		_, err := t.Decode(payload)
		return payload.Bytes(), err
	}
	text, err := payload.JSON()
	if err == nil {
		if text, err = t.FromJSON(nil, text); err == nil {
			return text, nil
		}
	}
	return nil, t.refusal("the value does not make a", err)
}

// refusal moves the field's name into the cause, which leaves the place for a topic or a line.
func (t *Type) refusal(what string, err error) error {
	p := problem.From(err, problem.InvalidMessage)
	cause := p.Cause
	// SBE's paths start with the message's name.
	if p.At != "" && p.At != t.Message {
		cause = "field " + strings.TrimPrefix(p.At, t.Message+".") + ": " + cause
	}
	refusal := problem.New(problem.InvalidMessage, "%s %s: %s", what, t.Name, cause)
	refusal.Mend = p.Mend
	return refusal
}

// Named returns the type under the name that its errors should use.
func (t Type) Named(name string) *Type {
	t.Name = name
	return &t
}
