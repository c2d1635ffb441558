package expr

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// AppendJSONString appends text as a JSON string.
func AppendJSONString(dst []byte, text string) []byte { return jsonwalk.AppendQuoted(dst, text) }

// AppendJSON appends the value as compact JSON. NaN and the infinities, which
// JSON lacks, are written as strings.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.form {
	case formJSONString, formJSONNumber, formJSONList, formJSONMap:
		return append(dst, v.raw()...)
	case formInt:
		return strconv.AppendInt(dst, v.int(), 10)
	case formString, formTime, formEnum:
		return jsonwalk.AppendQuoted(dst, v.text())
	case formList, formArray:
		dst = append(dst, '[')
		for _, item := range v.composite().items {
			dst = append(item.AppendJSON(dst), ',')
		}
		return closeWith(dst, ']')
	case formMap:
		dst = append(dst, '{')
		for i, key := range v.composite().keys {
			dst = append(v.composite().items[i].AppendJSON(appendKey(dst, key)), ',')
		}
		return closeWith(dst, '}')
	case formFloat:
		if f := v.float(); math.IsInf(f, 0) || math.IsNaN(f) {
			return jsonwalk.AppendQuoted(dst, v.text())
		}
	}
	return v.AppendText(dst)
}

func appendKey(dst []byte, key Value) []byte {
	if key.form == formJSONString {
		return append(append(dst, key.raw()...), ':')
	}
	return append(jsonwalk.AppendQuoted(dst, key.text()), ':')
}

// closeWith ends an array or object each of whose parts was followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

// MarshalJSON returns what [Value.AppendJSON] writes.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// String returns the value as JSON. For a string's own characters, use [Value.Text].
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// Text returns the value as Java prints it: a string without quotes, 1.25E7,
// [a, b], {a=1, b=null}.
func (v Value) Text() string {
	if v.form == formString || v.form == formJSONString {
		return strings.Clone(v.text())
	}
	return v.text()
}

// text is Text without the copy.
func (v Value) text() string {
	switch v.form {
	case formString:
		return v.raw()
	case formJSONString:
		return jsonwalk.Unquote(v.raw())
	default:
		return shared(v.AppendText(nil))
	}
}

// AppendText appends what [Value.Text] returns.
func (v Value) AppendText(dst []byte) []byte {
	switch v.form {
	case formBool:
		return strconv.AppendBool(dst, v.word == 1)
	case formInt:
		return strconv.AppendInt(dst, v.int(), 10)
	case formFloat:
		return appendDouble(dst, v.float())
	case formString:
		return append(dst, v.raw()...)
	case formJSONString, formEnum:
		return append(dst, v.decoded().raw()...)
	case formTime:
		return appendTime(dst, v)
	case formJSONNumber:
		if number := v.decoded(); number.form == formFloat && !math.IsInf(number.float(), 0) {
			return appendDouble(dst, number.float())
		}
		return append(dst, v.raw()...)
	case formJSONList, formJSONMap:
		return appendJSONAsText(dst, v.raw())
	case formList, formArray:
		return append(appendParts(append(dst, '['), v.composite()), ']')
	case formMap:
		return append(appendParts(append(dst, '{'), v.composite()), '}')
	default:
		return append(dst, "null"...)
	}
}

func appendParts(dst []byte, c *composite) []byte {
	for i, item := range c.items {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if len(c.keys) > 0 {
			dst = append(c.keys[i].AppendText(dst), '=')
		}
		dst = item.AppendText(dst)
	}
	return dst
}

// appendJSONAsText makes one pass, where recursion would walk deep text once per level.
func appendJSONAsText(dst []byte, text string) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '{', '}', '[', ']':
			dst = append(dst, c)
		case ',':
			dst = append(dst, ", "...)
		case ':':
			dst = append(dst, '=')
		default:
			end := jsonwalk.ValueEnd(text, i)
			dst = fromJSON(text[i:end]).AppendText(dst)
			i = end - 1
		}
	}
	return dst
}

// appendDouble follows Java's Double.toString.
func appendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
		if f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64), []byte("e"))
	dst = append(dst, mantissa...)
	if bytes.IndexByte(mantissa, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
