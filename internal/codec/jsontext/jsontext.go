// Package jsontext holds what the codecs that write JSON have in common.
package jsontext

import (
	"math"
	"strconv"

	"github.com/ordo-bus/ordo/internal/problem"
)

// MaxBytes bounds the JSON made of one payload, which names and defaults can make far larger than the payload.
const MaxBytes = 64 << 20

// TooLarge is the error for JSON that has passed MaxBytes.
func TooLarge() *problem.Problem {
	return problem.New(problem.TooLarge, "as JSON the payload is over %d MiB", MaxBytes>>20).Fix("read it with its own code")
}

// AppendFloat appends the shortest number that reads back as f. JSON has none for NaN and the infinities, so they are text.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if bits == 32 {
		f = float64(float32(f))
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// NotANumber reads the JSON strings that AppendFloat writes.
func NotANumber(quoted string) (_ float64, found bool) {
	switch quoted {
	case `"NaN"`:
		return math.NaN(), true
	case `"Infinity"`:
		return math.Inf(1), true
	case `"-Infinity"`:
		return math.Inf(-1), true
	}
	return 0, false
}
