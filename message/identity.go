package message

import (
	"encoding/binary"
	"encoding/hex"
	"time"
)

// identity is an envelope that has only an id, a traceId and a timestamp, as a
// record packs it. That is most of a workflow's outputs, and most readers never
// ask for it, so it is spelt out only when they do.
type identity = [40]byte

// envelopeOf returns the envelope of a message with these parts.
func envelopeOf(packed *identity, e *extras) Envelope {
	switch {
	case e != nil:
		return e.envelope
	case packed == nil:
		return Envelope{}
	}
	var digits [64]byte
	hex.Encode(digits[:], packed[:32])
	text := string(digits[:8]) + "-" + string(digits[8:12]) + "-" + string(digits[12:16]) + "-" + string(digits[16:20]) + "-" + string(digits[20:])
	const idLength = 36
	return Envelope{ID: text[:idLength], TraceID: text[idLength:], Timestamp: time.Unix(0, int64(binary.LittleEndian.Uint64(packed[32:]))).UTC()}
}
