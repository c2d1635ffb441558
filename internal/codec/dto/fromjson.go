package dto

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/codec/jsontext"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// FromJSON appends valid, compact JSON as a payload.
func (s *Shape) FromJSON(dst, text []byte) ([]byte, error) {
	if text[0] != '{' {
		return nil, misfit(string(text), "an object")
	}
	w := writer{out: dst}
	if p := w.value(s, string(text)); p != nil {
		return nil, p
	}
	if err := decoder.Wellformed(w.out[len(dst):]); err != nil {
		return nil, problem.New(problem.InvalidMessage, "the value is too deep or too long (%v)", err).Fix("send less")
	}
	return w.out, nil
}

type writer struct {
	out   []byte
	depth int
}

func misfit(value string, wanted any) *problem.Problem {
	return problem.New(problem.InvalidMessage, "%.60s does not fit", value).Fix("give %s", wanted)
}

func (w *writer) value(s *Shape, value string) *problem.Problem {
	switch first, free := value[0], s.Type == typeAny; {
	case first == 'n':
		w.out = append(w.out, cborNull)
	case first == 't' && (free || s.Type == typeBool):
		w.out = append(w.out, cborTrue)
	case first == 'f' && (free || s.Type == typeBool):
		w.out = append(w.out, cborFalse)
	case first == '{' && (free || s.Type == typeStruct || s.Type == typeMap):
		return w.members(s, value)
	case first == '[' && (free || s.Type == typeList):
		return w.list(s, value)
	case first == '"' && (free || s.IsText()):
		return w.text(s, value)
	case numberBits[s.Type] > 0 || free:
		return w.number(s, value)
	default:
		return misfit(value, "a value of the type "+s.String())
	}
	return nil
}

func (w *writer) library(value any) { w.out, _ = Append(w.out, value) } // numbers and times always encode

func (w *writer) text(s *Shape, value string) *problem.Problem {
	switch text := jsonwalk.Unquote(value); s.Type {
	case typeBytes:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil || s.Length > 0 && len(data) != s.Length {
			return misfit(value, s.String()+" in base64")
		}
		w.out = append(appendHead(w.out, majorBytes, uint64(len(data))), data...)
	case typeTime:
		t, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return misfit(value, "a time such as 2026-03-01T09:30:00Z")
		}
		w.library(t)
	default:
		w.out = appendText(w.out, text)
	}
	return nil
}

// number also takes one in quotes: a single bad cell makes text of a CSV column, and only that cell is at fault.
func (w *writer) number(s *Shape, value string) *problem.Problem {
	const mostDigits = 400
	digits, bits := strings.Trim(value, `"`), numberBits[s.Type]
	if f, found := jsontext.NotANumber(value); found && s.isFloat() {
		w.library(f)
		return nil
	}
	if len(digits) > mostDigits || strings.Trim(digits, "+-.0123456789eE") != "" {
		return misfit(value, "a number")
	}
	if s.isFloat() || s.Type == typeAny && !jsonwalk.IsInteger(digits) {
		f, err := strconv.ParseFloat(digits, bits)
		if err != nil {
			return misfit(value, "a number in the range of "+s.String())
		}
		w.library(f)
		return nil
	}
	if whole, fraction, _ := strings.Cut(digits, "."); strings.Trim(fraction, "0") == "" {
		digits = whole
	}
	if s.Type == typeAny {
		n, _ := new(big.Int).SetString(digits, 10)
		w.library(n)
	} else if n, err := strconv.ParseUint(digits, 10, bits); err == nil && s.Type[0] == 'u' {
		w.out = appendHead(w.out, majorUint, n)
	} else if n, err := strconv.ParseInt(digits, 10, bits); err == nil && s.Type[0] == 'i' {
		w.out = appendInt(w.out, n)
	} else {
		return misfit(value, "a whole number in the range of "+s.Type)
	}
	return nil
}

// open writes the head of a list or map, unless that passes a limit. The caller lowers depth after its items.
func (w *writer) open(major byte, container string) (count int, _ *problem.Problem) {
	if w.depth++; w.depth > maxValueDepth {
		return 0, problem.New(problem.InvalidMessage, "the value is nested more than %d deep", maxValueDepth).Fix("flatten it")
	}
	for c := jsonwalk.Open(container); c.More(); c.Item() {
		if major == majorMap {
			c.Item() // the key
		}
		if count++; count > maxItems {
			return 0, problem.New(problem.InvalidMessage, "it has more than %d items", maxItems).Fix("send less")
		}
	}
	w.out = appendHead(w.out, major, uint64(count))
	return count, nil
}

func (w *writer) list(s *Shape, value string) *problem.Problem {
	count, p := w.open(majorList, value)
	if p != nil {
		return p
	}
	if s.Length > 0 && count != s.Length {
		return misfit(value, fmt.Sprintf("a list of %d", s.Length))
	}
	for c, i := jsonwalk.Open(value), 0; c.More(); i++ {
		if p := w.value(s.items(), c.Item()); p != nil {
			return within(fmt.Sprintf("[%d]", i), p)
		}
	}
	w.depth--
	return nil
}

func (w *writer) members(s *Shape, value string) *problem.Problem {
	if _, p := w.open(majorMap, value); p != nil {
		return p
	}
	seen := map[string]bool{}
	for c := jsonwalk.Open(value); c.More(); {
		quoted, member := c.Member()
		name, shape := jsonwalk.Unquote(quoted), s.items()
		field := s.field(name)
		switch {
		case seen[name]: // readers would disagree on which one counts
			return problem.New(problem.InvalidMessage, "it is given twice").In("%.100s", name).Fix("keep one")
		case field != nil:
			shape = &field.Shape
		case s.Type == typeStruct:
			return s.noSuchField(name)
		}
		if seen[name] = true; field != nil && field.Key != nil {
			w.out = appendInt(w.out, *field.Key)
		} else {
			w.out = appendText(w.out, name)
		}
		if p := w.value(shape, member); p != nil {
			return within(fmt.Sprintf("%.100s", name), p)
		}
	}
	w.depth--
	return nil
}

func (s *Shape) noSuchField(name string) *problem.Problem {
	names := make([]string, len(s.Fields))
	for i := range s.Fields {
		names[i] = s.Fields[i].Name
	}
	p := problem.New(problem.InvalidMessage, "the type has no such field").In("%.100s", name)
	if nearest := problem.Nearest(name, names); nearest != "" {
		return p.Fix("did you mean %q?", nearest)
	}
	return p.Fix("leave it out, or add it to the type")
}
