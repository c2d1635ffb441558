package load

import (
	"encoding/binary"
	"math/rand/v2"
)

// A payload is its number, filler, and the number's complement, so that one
// pieced together from two messages is noticed.
const trailerOffset = PayloadBytes - 8

// fillers are random, and more than any batch holds, so that no layer gains by compressing payloads.
var fillers = func() *[1 << 14][PayloadBytes]byte {
	all, random := new([1 << 14][PayloadBytes]byte), rand.NewChaCha8([32]byte{})
	for i := range all {
		_, _ = random.Read(all[i][:]) // Never fails.
	}
	return all
}()

func newPayload() []byte { return make([]byte, PayloadBytes) }

func stamp(payload []byte, number uint64) {
	copy(payload, fillers[number%uint64(len(fillers))][:])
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
