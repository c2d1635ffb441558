package message

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Payload is the data in a message: JSON text, or other bytes. It shares the
// slice that it was made from, so nobody may change that slice afterwards. The
// zero Payload is empty, as on a void.
type Payload struct {
	data []byte
	kind payloadKind
}

type payloadKind uint8

const (
	kindBytes payloadKind = iota
	kindUncheckedJSON
	kindCompactJSON
)

// ErrNotJSON is returned when a payload of plain bytes is read as JSON.
var ErrNotJSON = errors.New("the payload is bytes, not JSON")

// Bytes returns a payload that Ordo carries without reading.
func Bytes(data []byte) Payload { return Payload{data, kindBytes} }

// JSON returns a payload of JSON text. The text is checked when it is first
// needed: on publishing, or on reading it as JSON.
func JSON(text []byte) Payload { return Payload{text, kindUncheckedJSON} }

// ParseJSON checks text now and returns it as a compact JSON payload, with its
// key order and every digit. A failure is a [*SyntaxError].
func ParseJSON(text []byte) (Payload, error) {
	compact, err := compactJSON(text)
	if err != nil {
		return Payload{}, err
	}
	return Payload{compact, kindCompactJSON}, nil
}

// Marshal returns a JSON payload for a Go value, encoded by encoding/json.
func Marshal(value any) (Payload, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return Payload{}, err
	}
	return ParseJSON(text.Bytes())
}

// IsJSON reports whether the payload was given as JSON.
func (p Payload) IsJSON() bool { return p.kind != kindBytes }

// Bytes returns the encoded payload, which the caller must not change.
func (p Payload) Bytes() []byte { return p.data }

// Size returns the length of the encoded payload.
func (p Payload) Size() int { return len(p.data) }

// String returns the encoded payload as text.
func (p Payload) String() string { return string(p.data) }

// MarshalJSON lets a payload stand inside another value: JSON as it is, and bytes as base64 text.
func (p Payload) MarshalJSON() ([]byte, error) {
	if p.IsJSON() {
		return p.JSON()
	}
	return json.Marshal(p.data)
}

// Checked returns the payload with any JSON checked and made compact, so that
// [Payload.JSON] costs nothing from then on. Plain bytes come back as they are.
func (p Payload) Checked() (Payload, error) {
	if p.kind != kindUncheckedJSON {
		return p, nil
	}
	return ParseJSON(p.data)
}

// JSON returns valid, compact JSON text, which the caller must not change.
func (p Payload) JSON() ([]byte, error) {
	switch p.kind {
	case kindCompactJSON:
		return p.data, nil
	case kindUncheckedJSON:
		return compactJSON(p.data)
	default:
		return nil, ErrNotJSON
	}
}

// Decode reads a JSON payload into a Go value, as encoding/json does. A number
// read into an interface is a [json.Number], so it keeps every digit.
func (p Payload) Decode(into any) error {
	text, err := p.JSON()
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
