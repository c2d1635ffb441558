package load

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"
)

// A payload is its number, filler, and the number's complement, so that one
// pieced together from two messages is noticed.
const trailerOffset = PayloadBytes - 8

// fillers are used in turn. They are more than a compressor looks back over.
type fillers [1 << 14][PayloadBytes]byte

// quotes are JSON text with random figures, which compresses as such messages do.
var quotes = sync.OnceValue(func() *fillers {
	all, random := new(fillers), rand.New(rand.NewPCG(1, 1))
	for i := range all {
		bid := 1e5 + random.IntN(1e5)
		copy(all[i][8:], fmt.Sprintf(`{"bid":%.5f,"ask":%.5f,"bidSize":%7d,"askSize":%7d,"quoteId":"%08x","state":"FIRM","tier":%d}`,
			float64(bid)/1e5, float64(bid+random.IntN(50))/1e5, 1000*random.IntN(5000), 1000*random.IntN(5000), random.Uint32(), random.IntN(5)))
	}
	return all
})

func newPayload() []byte { return make([]byte, PayloadBytes) }

// stamp makes the filler random, so that no layer gains by compressing it. The
// generator is wyrand, which is cheaper than a table that misses the cache.
func stamp(payload []byte, number uint64) {
	const step, scramble = 0xa0761d6478bd642f, 0xe7037ed1a0b428db
	whole, state := (*[PayloadBytes]byte)(payload), number*(PayloadBytes/8)*step
	for offset := 8; offset < trailerOffset; offset += 8 {
		state += step
		high, low := bits.Mul64(state, state^scramble)
		binary.LittleEndian.PutUint64(whole[offset:], high^low)
	}
	stampEnds(payload, number)
}

func (f *fillers) stamp(payload []byte, number uint64) {
	copy(payload, f[number%uint64(len(f))][:])
	stampEnds(payload, number)
}

func stampEnds(payload []byte, number uint64) {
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
