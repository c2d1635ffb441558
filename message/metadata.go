package message

import (
	"encoding/json"
	"errors"
	"iter"
	"strings"
)

// Metadata is a message's labels: an immutable JSON object that keeps its key
// order. The zero Metadata is empty.
type Metadata struct {
	members string // the compact text between the braces
}

// ParseMetadata reads a JSON object.
func ParseMetadata(text []byte) (Metadata, error) {
	compact, err := compactJSON(text)
	if err != nil {
		return Metadata{}, err
	}
	if compact[0] != '{' {
		return Metadata{}, errors.New(`metadata must be a JSON object, such as {"key":"value"}`)
	}
	return Metadata{string(compact[1 : len(compact)-1])}, nil
}

// IsZero reports whether there are no labels.
func (m Metadata) IsZero() bool { return m.members == "" }

// All yields each label's key and its value as JSON text, in order.
func (m Metadata) All() iter.Seq2[string, string] {
	return func(yield func(key, valueJSON string) bool) {
		for start := 0; start < len(m.members); {
			key, value, end := m.member(start)
			if !yield(key, value) {
				return
			}
			start = end + 1
		}
	}
}

// JSON returns a label's value as JSON text.
func (m Metadata) JSON(key string) (valueJSON string, found bool) {
	for k, value := range m.All() {
		if k == key {
			valueJSON, found = value, true // of repeated keys the last counts
		}
	}
	return valueJSON, found
}

// Text returns a label's value: a string without its quotes, and anything else as JSON text.
func (m Metadata) Text(key string) (value string, found bool) {
	if value, found = m.JSON(key); found && value[0] == '"' {
		value = unquote(value)
	}
	return value, found
}

// WithText sets a label to a string.
func (m Metadata) WithText(key, value string) Metadata {
	return m.rewrite(key, string(appendQuoted(nil, value)))
}

// WithJSON sets a label to any JSON value.
func (m Metadata) WithJSON(key string, valueJSON []byte) (Metadata, error) {
	// It is checked inside brackets, so that the whole object stays within MaxJSONDepth.
	if _, err := compactJSON(valueJSON); err != nil {
		return m, err
	}
	nested, err := compactJSON([]byte("[" + string(valueJSON) + "]"))
	if err != nil {
		return m, err
	}
	return m.rewrite(key, string(nested[1:len(nested)-1])), nil
}

// Without removes a label.
func (m Metadata) Without(key string) Metadata {
	if _, found := m.JSON(key); !found {
		return m
	}
	return m.rewrite(key, "")
}

// rewrite sets key in its old place or else at the end; an empty value removes it.
func (m Metadata) rewrite(key, valueJSON string) Metadata {
	out := make([]byte, 0, len(m.members)+len(key)+len(valueJSON)+5)
	put := func() {
		if valueJSON != "" {
			out = append(append(append(appendQuoted(out, key), ':'), valueJSON...), ',')
			valueJSON = ""
		}
	}
	for start := 0; start < len(m.members); {
		k, _, end := m.member(start)
		if k == key {
			put()
		} else {
			out = append(append(out, m.members[start:end]...), ',')
		}
		start = end + 1
	}
	put()
	return Metadata{string(out[:max(0, len(out)-1)])}
}

func (m Metadata) member(start int) (key, valueJSON string, end int) {
	text := m.members
	colon := skipString(text, start)
	depth := 0
	for end = colon + 1; end < len(text) && (depth > 0 || text[end] != ','); end++ {
		switch text[end] {
		case '"':
			end = skipString(text, end) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return unquote(text[start:colon]), text[colon+1 : end], end
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it was checked on the way in
	return text
}

// AppendJSON appends the labels as a JSON object.
func (m Metadata) AppendJSON(dst []byte) []byte {
	return append(append(append(dst, '{'), m.members...), '}')
}

// String returns the labels as a JSON object.
func (m Metadata) String() string { return "{" + m.members + "}" }

// MarshalJSON returns the labels as a JSON object.
func (m Metadata) MarshalJSON() ([]byte, error) { return m.AppendJSON(nil), nil }

// UnmarshalJSON reads a JSON object, or null for no labels.
func (m *Metadata) UnmarshalJSON(text []byte) (err error) {
	if string(text) == "null" {
		*m = Metadata{}
		return nil
	}
	*m, err = ParseMetadata(text)
	return err
}
