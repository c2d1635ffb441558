package httpapi

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"

	"github.com/ordo-bus/ordo/message"
)

// A payload over largeBytes goes to each reader from the record that they share, and not from a copy of its own.
const largeBytes = 256 << 10

// large is a message whose JSON form is put together as it is written.
type large struct {
	head, payload []byte
	isJSON        bool
}

// newLarge relies on the payload being the form's last field.
func newLarge(m message.Message) *large {
	if text, err := m.Payload().JSON(); err == nil {
		return &large{bytes.TrimSuffix(m.WithPayload(message.JSON([]byte("0"))).AppendJSON(nil), []byte("0}")), text, true}
	}
	return &large{bytes.TrimSuffix(m.WithPayload(message.Bytes([]byte{0})).AppendJSON(nil), []byte(`AA=="}`)), m.Payload().Bytes(), false}
}

// write sends the message between two texts.
func (l *large) write(w io.Writer, before []byte, after string) error {
	out := bufio.NewWriterSize(w, flushBytes) // it keeps the first failure for Flush
	_, _ = out.Write(before)
	_, _ = out.Write(l.head)
	if l.isJSON {
		_, _ = out.Write(l.payload)
	} else {
		encoder := base64.NewEncoder(base64.StdEncoding, out)
		_, _ = encoder.Write(l.payload)
		_, _ = encoder.Close(), out.WriteByte('"')
	}
	_, _ = out.WriteString("}" + after)
	return out.Flush()
}
