package message

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/jsonscan"
)

// MaxJSONDepth is how deeply objects and arrays may nest.
const MaxJSONDepth = 512

// SyntaxError says where and why text is not JSON.
type SyntaxError struct {
	_ [0]func()

	// Offset is how many bytes come before the fault.
	Offset int
	// Cause says what is wrong there, for a person.
	Cause string
}

// Error gives the place, counted from 1, and the cause.
func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset+1, e.Cause)
}

// compactJSON checks text and strips the white space between its tokens. Text
// that is already compact is returned as it is. This stands in for
// json.Compact, which is several times slower and lets bad UTF-8 through.
func compactJSON(text []byte) ([]byte, error) {
	end := len(text)
	for end > 0 && isSpace(text[end-1]) {
		end--
	}
	if jsonscan.Compact(text[:end], nil) {
		return text[:end:end], nil
	}
	c := checker{text: text[:end:end]}
	i := c.value(c.skipSpace(0), 0)
	if i >= 0 && i < end {
		c.want(c.skipSpace(i), "nothing after the value")
	}
	switch {
	case c.fault != nil:
		return nil, c.fault
	case c.spaced:
		return stripSpace(c.text), nil
	}
	return c.text, nil
}

// A checker's methods take the offset of a token and return the offset after
// it, or -1 with fault set.
type checker struct {
	text   []byte
	spaced bool
	fault  *SyntaxError
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (c *checker) at(i int) byte {
	if uint(i) < uint(len(c.text)) {
		return c.text[i]
	}
	return 0
}

func (c *checker) skipSpace(i int) int {
	for i < len(c.text) && c.text[i] <= ' ' && isSpace(c.text[i]) {
		c.spaced = true
		i++
	}
	return i
}

func (c *checker) fail(i int, cause string) int {
	c.fault = &SyntaxError{Offset: i, Cause: cause}
	return -1
}

func (c *checker) want(i int, what string) int {
	if i >= len(c.text) {
		return c.fail(len(c.text), "expected "+what+", but the text ends")
	}
	found, _ := utf8.DecodeRune(c.text[i:])
	return c.fail(i, fmt.Sprintf("expected %s, found %q", what, found))
}

func (c *checker) value(i, depth int) int {
	switch first := c.at(i); first {
	case '"':
		return c.string(i)
	case '{', '[':
		if depth == MaxJSONDepth {
			return c.fail(i, fmt.Sprintf("it nests deeper than %d levels", MaxJSONDepth))
		}
		return c.container(i, first == '{', depth+1)
	case 't':
		return c.word(i, "true")
	case 'f':
		return c.word(i, "false")
	case 'n':
		return c.word(i, "null")
	}
	return c.number(i)
}

func (c *checker) container(i int, object bool, depth int) int {
	closer := c.text[i] + 2 // { becomes }, and [ becomes ]
	if i = c.skipSpace(i + 1); c.at(i) == closer {
		return i + 1
	}
	for {
		if object {
			if c.at(i) != '"' {
				return c.want(i, "a key in double quotes")
			}
			if i = c.string(i); i < 0 {
				return i
			}
			if i = c.skipSpace(i); c.at(i) != ':' {
				return c.want(i, "':'")
			}
			i = c.skipSpace(i + 1)
		}
		if i = c.value(i, depth); i < 0 {
			return i
		}
		switch i = c.skipSpace(i); c.at(i) {
		case ',':
			i = c.skipSpace(i + 1)
		case closer:
			return i + 1
		default:
			return c.want(i, fmt.Sprintf("',' or '%c'", closer))
		}
	}
}

func (c *checker) word(i int, word string) int {
	if end := i + len(word); end <= len(c.text) && string(c.text[i:end]) == word {
		return end
	}
	return c.want(i, "a value (text needs double quotes)")
}

func (c *checker) number(i int) int {
	if c.at(i) == '-' {
		i++
	} else if c.at(i)-'0' > 9 {
		return c.want(i, "a value (text needs double quotes)")
	}
	if c.at(i) == '0' {
		i++
	} else {
		i = c.digits(i)
	}
	if c.at(i) == '.' {
		i = c.digits(i + 1)
	}
	if c.at(i)|0x20 == 'e' {
		if i++; c.at(i) == '+' || c.at(i) == '-' {
			i++
		}
		i = c.digits(i)
	}
	return i
}

func (c *checker) digits(start int) int {
	i := start
	for c.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return c.want(i, "a digit")
	}
	return i
}

func (c *checker) string(start int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	text := c.text
	for i := start + 1; i < len(text); {
		if i+8 <= len(text) {
			// Find the first quote, backslash, control or non-ASCII byte of eight at once.
			w := binary.LittleEndian.Uint64(text[i:])
			special := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
			if special == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		switch b := text[i]; {
		case b == '"':
			return i + 1
		case b == '\\':
			if i = c.escape(i); i < 0 {
				return i
			}
		case b < ' ':
			return c.fail(i, fmt.Sprintf("the control character %q in a string must be escaped", b))
		case b < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return c.fail(i, "a string is not UTF-8")
			}
			i += size
		}
	}
	return c.fail(start, "a string has no closing quote")
}

func (c *checker) escape(i int) int {
	switch c.at(i + 1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if b := c.at(j); b-'0' > 9 && (b|0x20)-'a' > 5 {
				return c.want(j, `four hex digits after \u`)
			}
		}
		return i + 6
	}
	return c.want(i+1, `one of "\/bfnrtu after a backslash`)
}

// stripSpace copies valid JSON without the white space between tokens.
func stripSpace(text []byte) []byte {
	compact := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if b := text[i]; b == '"' {
			end := skipString(text, i)
			compact = append(compact, text[i:end]...)
			i = end - 1
		} else if b > ' ' {
			compact = append(compact, b)
		}
	}
	return compact
}

// skipString returns the offset after the valid string that opens at i.
func skipString[T string | []byte](text T, i int) int {
	for i++; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}
