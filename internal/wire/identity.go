package wire

import (
	"math"

	"github.com/ordo-bus/ordo/message"
)

// Identity is the packed form of an id that is a UUID, a traceId of 32 hex
// digits, and a timestamp: 16 bytes, 16 bytes, and nanoseconds since 1970.
type Identity = [identitySize]byte

const atTrace, atTimestamp, identitySize = 16, 32, 40

// pack reports whether all three fields have such a form, and would be spelt out again as they are.
func pack(into *Identity, e *message.Envelope) bool {
	const latestSecond = math.MaxInt64/1_000_000_000 - 1
	id, seconds := e.ID, e.Timestamp.Unix()
	if len(id) != 36 || len(e.TraceID) != 32 || seconds < 0 || seconds > latestSecond || id[8] != '-' || id[13] != '-' || id[18] != '-' || id[23] != '-' {
		return false
	}
	le.PutUint64(into[atTimestamp:], uint64(e.Timestamp.UnixNano()))
	faults := unhex(into[:4], id) | unhex(into[4:6], id[9:]) | unhex(into[6:8], id[14:]) | unhex(into[8:10], id[19:]) | unhex(into[10:atTrace], id[24:])
	return faults|unhex(into[atTrace:atTimestamp], e.TraceID) < notHex
}

const notHex = 16

// unhex fills dst. It returns at least notHex unless all that it read were lowercase hex digits.
func unhex(dst []byte, digits string) (seen byte) {
	digits = digits[:2*len(dst)]
	for i := range dst {
		high, low := hexValues[digits[2*i]], hexValues[digits[2*i+1]]
		dst[i], seen = high<<4|low, seen|high|low
	}
	return seen
}

var hexValues = func() (table [256]byte) {
	for c := range table {
		table[c] = notHex
	}
	for value, c := range "0123456789abcdef" {
		table[c] = byte(value)
	}
	return table
}()
