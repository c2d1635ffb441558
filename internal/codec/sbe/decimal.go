package sbe

import (
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ordo-bus/ordo/internal/problem"
)

// A composite of only a mantissa and an exponent may be given as one number in JSON.

// decimal returns the parts of a composite that is a decimal number, or nils.
func (t *Type) decimal() (mantissa, exponent *Field) {
	if len(t.Members) != 2 {
		return nil, nil
	}
	for _, m := range t.Members {
		switch {
		case m.Type.Kind != Number || m.Type.Primitive.Class == Float:
		case m.Name == "mantissa" && m.Constant == nil:
			mantissa = m
		case m.Name == "exponent" && m.Type.Primitive.Size <= 4:
			exponent = m
		}
	}
	if mantissa == nil || exponent == nil {
		return nil, nil
	}
	return mantissa, exponent
}

// decimal writes a plain number as a mantissa and an exponent, if that is exact.
func (e *encoder) decimal(mantissa, exponent *Field, b []byte, v gjson.Result) *problem.Problem {
	text, _ := scalar(v)
	d, ok := parseDecimal(text)
	if !ok {
		return mismatch(v, "a number, or an object with a mantissa and an exponent")
	}
	scales := []int64{d.written, d.exponent} // keep trailing zeros if there is room
	if c := exponent.Constant; c != nil {
		scale, _ := strconv.ParseInt(c.json, 10, 64)
		if d.digits != "" && d.exponent < scale {
			return invalid("%s has more digits than an exponent of %d keeps", describe(v), scale).Fix("round it")
		}
		scales = []int64{scale}
	}
	for _, scale := range scales {
		scaled := d
		scaled.exponent -= scale
		m, mantissaFits := mantissa.integer(scaled)
		power, _ := parseDecimal(strconv.FormatInt(scale, 10))
		x, exponentFits := exponent.integer(power)
		if mantissaFits && (exponentFits || exponent.Constant != nil) {
			e.order.put(b[mantissa.Offset:], mantissa.Size(), m)
			e.order.put(b[exponent.Offset:], exponent.Size(), x)
			return nil
		}
	}
	return invalid("%s is out of range for a decimal whose mantissa is %s", describe(v), mantissa.Type.span())
}

// integer returns d's bits, if it is a value of the field other than null.
func (f *Field) integer(d decimal) (bits uint64, ok bool) {
	bits, ok = d.integer(f.Type.Primitive)
	return bits, ok && f.Type.holds(bits) && (!f.Optional || bits != f.Type.Null)
}

// decimal is the number digits × 10^exponent.
type decimal struct {
	negative bool
	digits   string // with no zero at either end; "" for zero
	exponent int64
	written  int64 // the exponent of the last digit as it was written: -2 for 1.50
}

func parseDecimal(text string) (d decimal, ok bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		n, err := strconv.ParseInt(text[e+1:], 10, 33) // room for an exponent that is a uint32
		if err != nil {
			return decimal{}, false
		}
		d.written, text = n, text[:e]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return decimal{}, false
	}
	d.written -= int64(len(fraction))
	significant := strings.TrimRight(digits, "0")
	d.exponent = d.written + int64(len(digits)-len(significant))
	d.digits = strings.TrimLeft(significant, "0")
	return d, true
}

// integer returns d's bits, if it is whole and p can hold it.
func (d decimal) integer(p Primitive) (bits uint64, ok bool) {
	if d.digits == "" {
		return 0, true
	}
	n, err := strconv.ParseUint(d.digits, 10, 64)
	if err != nil || d.exponent < 0 {
		return 0, false
	}
	for range d.exponent {
		if n > math.MaxUint64/10 {
			return 0, false
		}
		n *= 10
	}
	least, greatest := p.Range()
	if d.negative {
		return -n & p.mask(), n <= least // the least value's bits are also its magnitude
	}
	return n, n <= greatest
}
