package load

import (
	"encoding/binary"
	"math/rand/v2"
)

// A payload is its number, filler, and the number's complement, so that one
// pieced together from two messages is noticed.
const trailerOffset = PayloadBytes - 8

// newPayload has random filler, so that no layer gains by compressing it.
func newPayload() []byte {
	payload := make([]byte, PayloadBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload) // Never fails.
	return payload
}

func stamp(payload []byte, number uint64) {
	binary.LittleEndian.PutUint64(payload, number)
	binary.LittleEndian.PutUint64(payload[trailerOffset:], ^number)
}

func numberOf(payload []byte) (number uint64, intact bool) {
	if len(payload) != PayloadBytes {
		return 0, false
	}
	number = binary.LittleEndian.Uint64(payload)
	return number, binary.LittleEndian.Uint64(payload[trailerOffset:]) == ^number
}
