package dto

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/problem"
)

var anything = &Shape{Type: typeAny}

// ToJSON appends a payload as JSON, with its fields in their stored order.
// One that the shape lacks is given as it is, under its name or its key.
func (s *Shape) ToJSON(dst, payload []byte) ([]byte, error) {
	if err := decoder.Wellformed(payload); err != nil {
		return nil, problem.New(problem.InvalidMessage, "the payload is not whole CBOR (%v)", err).Fix(publisherMend)
	}
	r := reader{data: payload, out: dst}
	if p := r.value(s); p != nil {
		return nil, p
	}
	return r.out, nil
}

const publisherMend = "check what its publisher sends"

// reader walks well-formed CBOR, so no length in it overruns the data.
type reader struct{ data, out []byte }

func within(name string, p *problem.Problem) *problem.Problem {
	p.At = join(name, p.At)
	return p
}

func (r *reader) value(s *Shape) *problem.Problem {
	item := r.data
	major, n, rest := cutHead(item)
	r.data = rest
	switch free := s.Type == typeAny; {
	case len(r.out) > jsontext.MaxBytes:
		return jsontext.TooLarge()
	case item[0] == cborNull || item[0] == cborUndefined:
		r.out = append(r.out, "null"...)
	case major == majorTag && (n == 2 || n == 3) && free:
		return r.bigInteger(item)
	case major == majorTag:
		return r.value(s)
	case major <= majorNegative && (free || s.holds(major, n)):
		if major == majorUint {
			r.out = strconv.AppendUint(r.out, n, 10)
		} else {
			r.out = new(big.Int).Not(new(big.Int).SetUint64(n)).Append(r.out, 10)
		}
	case major == majorBytes && (free || s.Type == typeBytes):
		r.out, r.data = append(base64.StdEncoding.AppendEncode(append(r.out, '"'), rest[:n]), '"'), rest[n:]
	case major == majorText && (free || s.Type == typeString || s.Type == typeTime):
		r.out, r.data = jsonwalk.AppendQuoted(r.out, string(rest[:n])), rest[n:]
	case major == majorList && (free || s.Type == typeList):
		return r.list(s.items(), n)
	case major == majorMap && (free || s.Type == typeMap || s.Type == typeStruct):
		return r.members(s, n)
	case (item[0] == cborFalse || item[0] == cborTrue) && (free || s.Type == typeBool):
		r.out = strconv.AppendBool(r.out, item[0] == cborTrue)
	case item[0] >= cborFloat16 && item[0] <= cborFloat64 && (free || s.isFloat()):
		f, bits := math.Float64frombits(n), 64
		if item[0] != cborFloat64 {
			var short float64
			_ = Unmarshal(item[:len(item)-len(rest)], &short) // every float fits
			f = short
		}
		if s.Type == "float32" {
			bits = 32
		}
		r.out = jsontext.AppendFloat(r.out, f, bits)
	default:
		return problem.New(problem.InvalidMessage, "what is stored is not a %s", s).Fix(publisherMend)
	}
	return nil
}

func (s *Shape) isFloat() bool { return s.Type == "float32" || s.Type == "float64" }

// holds reports whether an integer with this head fits.
func (s *Shape) holds(major byte, n uint64) bool {
	switch bits := numberBits[s.Type]; {
	case bits == 0:
		return false
	case s.isFloat():
		return true
	case s.Type[0] == 'u':
		return major == majorUint && n>>bits == 0
	default:
		return n>>(bits-1) == 0
	}
}

func (s *Shape) items() *Shape {
	if s.Of == nil {
		return anything
	}
	return s.Of
}

func (r *reader) bigInteger(item []byte) *problem.Problem {
	const mostBytes = 1024 // printing is worse than linear
	var n big.Int
	major, size, rest := cutHead(r.data)
	if major != majorBytes || size > mostBytes || Unmarshal(item[:len(item)-len(rest)+int(size)], &n) != nil {
		return problem.New(problem.InvalidMessage, "what is stored is not an integer of up to %d bytes", mostBytes).Fix(publisherMend)
	}
	r.out, r.data = n.Append(r.out, 10), rest[size:]
	return nil
}

func (r *reader) list(of *Shape, count uint64) *problem.Problem {
	r.out = append(r.out, '[')
	for i := range count {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if p := r.value(of); p != nil {
			return within(fmt.Sprintf("[%d]", i), p)
		}
	}
	r.out = append(r.out, ']')
	return nil
}

func (r *reader) members(s *Shape, count uint64) *problem.Problem {
	r.out = append(r.out, '{')
	for i := range count {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		var name string
		var field *Field
		switch major, n, rest := cutHead(r.data); {
		case major == majorText:
			name, r.data = string(rest[:n]), rest[n:]
			field = s.field(name)
		case major <= majorNegative && n <= math.MaxInt64:
			key := int64(n)
			if r.data = rest; major == majorNegative {
				key = ^key
			}
			if field = s.keyed(key); field == nil {
				name = strconv.FormatInt(key, 10)
			}
		default:
			return problem.New(problem.InvalidMessage, "a key is neither text nor an integer").Fix(publisherMend)
		}
		shape := s.items()
		if field != nil {
			name, shape = field.Name, &field.Shape
		}
		r.out = append(jsonwalk.AppendQuoted(r.out, name), ':')
		if p := r.value(shape); p != nil {
			return within(fmt.Sprintf("%.100s", name), p)
		}
	}
	r.out = append(r.out, '}')
	return nil
}
