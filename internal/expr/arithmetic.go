package expr

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// unsigned returns n, as digits if it is beyond int64.
func unsigned(n uint64) Value {
	if n > math.MaxInt64 {
		return fromJSON(strconv.FormatUint(n, 10))
	}
	return Int(int64(n))
}

func bothInts(a, b Value) bool { return a.form == formInt && b.form == formInt }

// floats returns two numbers of which at least one is floating point.
func floats(a, b Value) (x, y float64, ok bool) {
	if !a.isNumber() || !b.isNumber() || a.form != formFloat && b.form != formFloat {
		return 0, 0, false
	}
	return a.widened(), b.widened(), true
}

func errOverflow(format string, args ...any) *Error {
	return fail(format+" does not fit a 64-bit integer", args...).fix("use doubleValue() if an approximate result will do")
}

func errOperands(operator string, a, b Value) *Error {
	if a.isInteger() && b.isInteger() {
		return errOverflow("%.40s %s %.40s", a.text(), operator, b.text())
	}
	err := fail("cannot apply %s to %s and %s", operator, describe(a), describe(b))
	if a.IsNull() || b.IsNull() {
		return err.fix("give null a default, as in (x ?: 0)")
	}
	return err.fix("give it two numbers")
}

func errZeroDivisor() *Error {
	return fail("division by zero").fix("test the divisor first, as in n == 0 ? 0 : x / n")
}

func add(s *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if sum := a.int() + b.int(); (sum > a.int()) == (b.int() > 0) {
			return Int(sum), nil
		}
	} else if a.form == formString || b.form == formString {
		if a.weight()+b.weight() > MaxValueBytes {
			return Value{}, errTooLarge()
		}
		if err := s.meter.build(a.weight() + b.weight()); err != nil {
			return Value{}, err
		}
		joined := appendJoined(appendJoined(s.scratch, a, &s.meter), b, &s.meter)
		return String(s.keepScratch(joined)), nil
	} else if x, y, ok := floats(a, b); ok {
		return Float(x + y), nil
	}
	return Value{}, errOperands("+", a, b)
}

// appendJoined appends v as + does: a list loses its brackets and spaces.
func appendJoined(dst []byte, v Value, m *meter) []byte {
	if v.form == formString {
		return append(dst, v.raw()...)
	}
	if !v.isList() {
		return v.AppendText(dst)
	}
	for c := v.open(); c.more(); {
		_, item := c.next()
		if !m.spend(item.weight()) {
			break
		}
		if dst = appendJoined(dst, item, m); c.more() {
			dst = append(dst, ',')
		}
	}
	return dst
}

func subtract(_ *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if difference := a.int() - b.int(); (difference < a.int()) == (b.int() > 0) {
			return Int(difference), nil
		}
	} else if x, y, ok := floats(a, b); ok {
		return Float(x - y), nil
	} else if a.form == formString && b.form == formInt && utf16Length(a.raw()) == 1 {
		letter, _ := utf8.DecodeRuneInString(a.raw())
		return String(string(rune(uint16(int64(letter) - b.int())))), nil
	}
	return Value{}, errOperands("-", a, b)
}

func multiply(s *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if product, ok := checkedProduct(a.int(), b.int()); ok {
			return Int(product), nil
		}
	} else if x, y, ok := floats(a, b); ok {
		return Float(x * y), nil
	} else if a.form == formString && b.form == formInt && b.int() >= 0 {
		length, ok := checkedProduct(int64(len(a.raw())), b.int())
		if !ok || length > MaxValueBytes {
			return Value{}, errTooLarge()
		}
		if err := s.meter.build(int(length)); err != nil {
			return Value{}, err
		}
		s.meter.spend(int(length))
		return String(strings.Repeat(a.raw(), int(min(b.int(), length)))), nil
	}
	return Value{}, errOperands("*", a, b)
}

// checkedProduct spares small numbers its division.
func checkedProduct(a, b int64) (product int64, ok bool) {
	product = a * b
	return product, a == int64(int32(a)) && b == int64(int32(b)) || a == 0 || product/a == b && (a != -1 || b != math.MinInt64)
}

func divide(_ *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if b.int() == 0 {
			return Value{}, errZeroDivisor()
		}
		if a.int() != math.MinInt64 || b.int() != -1 {
			return Int(a.int() / b.int()), nil
		}
	} else if x, y, ok := floats(a, b); ok {
		return Float(x / y), nil
	}
	return Value{}, errOperands("/", a, b)
}

func remainder(_ *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if b.int() == 0 {
			return Value{}, errZeroDivisor()
		}
		return Int(a.int() % b.int()), nil
	} else if x, y, ok := floats(a, b); ok {
		return Float(math.Mod(x, y)), nil
	}
	return Value{}, errOperands("%", a, b)
}

func power(_ *Scope, a, b Value) (Value, error) {
	if bothInts(a, b) {
		if a.int() == 0 && b.int() < 0 {
			return Value{}, errZeroDivisor()
		}
		if n, ok := integerPower(a.int(), b.int()); ok {
			return Int(n), nil
		}
	} else if x, y, ok := floats(a, b); ok {
		return Float(math.Pow(x, y)), nil
	}
	return Value{}, errOperands("^", a, b)
}

// integerPower is exact, and cuts the fraction off a negative power.
func integerPower(base, exponent int64) (n int64, ok bool) {
	switch {
	case base == 1 || base == -1:
		exponent &= 1
	case exponent < 0, base == 0 && exponent > 0:
		return 0, true
	}
	for n, ok = 1, true; ok && exponent > 0; exponent-- { // overflows within 64 rounds
		n, ok = checkedProduct(n, base)
	}
	return n, ok
}

func negate(v Value) (Value, error) {
	switch v = v.decoded(); {
	case v.form == formFloat:
		return Float(0 - v.float()), nil // so -0.0 is 0.0, as in Spring
	case v.form == formInt && v.int() != math.MinInt64:
		return Int(-v.int()), nil
	case v.form == formJSONNumber && v.raw() == "9223372036854775808":
		return Int(math.MinInt64), nil
	case v.isInteger():
		return Value{}, errOverflow("-(%.40s)", v.text())
	default:
		return Value{}, errSign(v)
	}
}

func affirm(v Value) (Value, error) {
	if !v.decoded().isNumber() {
		return Value{}, errSign(v)
	}
	return v, nil
}

func errSign(v Value) *Error {
	return fail("cannot put a sign before %s", describe(v)).fix("give it a number")
}

// truncate drops a decoded number's fraction, and reports whether the rest fits 64 bits.
func truncate(v Value) (int64, bool) {
	if v.form == formFloat && v.float() >= -(1<<63) && v.float() < 1<<63 {
		return int64(v.float()), true
	}
	return v.int(), v.form == formInt
}
