// Package jsonwalk finds its way through JSON text without decoding it.
//
// Invariants:
//   - The text it is given is valid and compact; it checks neither. Other text
//     gives meaningless answers or a panic, never a read outside the text.
//   - What it returns is a substring of that text, unless escapes had to be undone.
//   - Of two members with one key, a lookup finds the last, as most decoders do.
package jsonwalk

import (
	"math/bits"
	"strings"
)

// StringEnd returns the offset after the string that opens at start, and
// whether that string holds an escape.
func StringEnd(text string, start int) (end int, escaped bool) {
	i := start + 1
	for {
		// Eight bytes at a time: most strings are too short to repay a call to IndexByte.
		for i+8 <= len(text) {
			if hits := quotesOrBackslashes(text[i : i+8]); hits != 0 {
				i += bits.TrailingZeros64(hits) / 8
				break
			}
			i += 8
		}
		switch text[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			escaped = true
			i++
		}
		i++
	}
}

// quotesOrBackslashes marks bytes by their top bit. Only the lowest mark is exact.
func quotesOrBackslashes(b string) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	w := word(b)
	return ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) &^ w & tops
}

// word reads eight bytes, with the first lowest.
func word(b string) uint64 {
	_ = b[7]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}

// ValueEnd returns the offset after the value that begins at start.
func ValueEnd(text string, start int) int {
	switch text[start] {
	case '"':
		end, _ := StringEnd(text, start)
		return end
	case '{', '[':
		return containerEnd(text, start)
	default:
		return scalarEnd(text, start)
	}
}

func scalarEnd(text string, start int) int {
	i := start + 1
	for i < len(text) && text[i] != ',' && text[i]|0x20 != '}' { // ']' and '}' differ in that bit
		i++
	}
	return i
}

func containerEnd(text string, start int) int {
	for i, depth := start, 0; ; {
		switch text[i] {
		case '"':
			i, _ = StringEnd(text, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
}

// Cursor steps through one array or object.
type Cursor struct {
	text string
	next int
}

// Open returns a cursor before the first item or member of text.
func Open(text string) Cursor { return Cursor{text, 1} }

// More reports whether an item or member is left.
func (c *Cursor) More() bool { return c.next < len(c.text)-1 }

// Item returns the next item of an array.
func (c *Cursor) Item() string {
	start := c.next
	end := ValueEnd(c.text, start)
	c.next = end + 1
	return c.text[start:end]
}

// Member returns the next member of an object. The key keeps its quotes.
func (c *Cursor) Member() (quotedKey, value string) {
	quotedKey = c.Item()
	return quotedKey, c.Item()
}

// Field returns the value of an object's member, or "" if it has none of that name.
func Field(object, name string) (value string) {
	for i := 1; i < len(object)-1; {
		keyEnd, escaped := StringEnd(object, i)
		end := ValueEnd(object, keyEnd+1)
		key := object[i+1 : keyEnd-1]
		if escaped {
			key = unescape(key)
		}
		if key == name {
			value = object[keyEnd+1 : end]
		}
		i = end + 1
	}
	return value
}

// IsInteger reports whether a number is written with no fraction or exponent.
func IsInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }
