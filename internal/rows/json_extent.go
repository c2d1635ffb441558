package rows

import (
	"bytes"

	"github.com/ordo-bus/ordo/message"
)

// extent measures one JSON value as its bytes arrive. It only counts brackets;
// validation comes after. It ends a broken value as soon as it must be broken,
// so that one bad line does not swallow those after it.
type extent struct {
	length   int
	lineEnds int
	depth    int
	inString bool
	escaped  bool
	last     byte // the latest that is not space
	newLine  bool // a line ended since last
}

// grow looks at the bytes of text past length, and reports whether the value ended.
func (e *extent) grow(text []byte) bool {
	if first := text[0]; first != '{' && first != '[' && first != '"' {
		return e.growWord(text)
	}
	for e.length < len(text) {
		if e.inString {
			if e.growString(text) {
				return true
			}
			continue
		}
		b := text[e.length]
		e.length++
		if b <= ' ' {
			if b == '\r' || (b == '\n' && text[e.length-2] != '\r') {
				e.lineEnds++
				e.newLine = true
			}
			continue
		}
		if e.newLine && !isOneOf(e.last, "{[,:") && !isOneOf(b, "}],:") {
			return true // Two values with no comma between them.
		}
		e.last, e.newLine = b, false
		switch b {
		case '"':
			e.inString = true
		case '{', '[':
			if e.depth++; e.depth > message.MaxJSONDepth {
				return true
			}
		case '}', ']':
			if e.depth--; e.depth == 0 {
				return true
			}
		}
	}
	return false
}

func (e *extent) growString(text []byte) bool {
	for i := e.length; i < len(text); i++ {
		switch b := text[i]; {
		case b < ' ':
			e.length = i + 1
			return true
		case e.escaped:
			e.escaped = false
		case b == '\\':
			e.escaped = true
		case b == '"':
			e.length, e.inString = i+1, false
			return e.depth == 0
		}
	}
	e.length = len(text)
	return false
}

// growWord measures a number, true, false, null, or whatever stands in their place.
func (e *extent) growWord(text []byte) bool {
	for e.length = max(e.length, 1); e.length < len(text); e.length++ {
		if b := text[e.length]; b <= ' ' || isOneOf(b, `,[]{}"`) {
			return true
		}
	}
	return false
}

func (e *extent) growToLineEnd(text []byte) bool {
	end := bytes.IndexAny(text[e.length:], "\r\n")
	if end < 0 {
		e.length = len(text)
		return false
	}
	e.length += end
	return true
}

func isOneOf(b byte, set string) bool {
	for i := range len(set) {
		if set[i] == b {
			return true
		}
	}
	return false
}
