// Package jsonscan recognises valid, compact JSON in one quick pass, and can
// note where an object's members lie as it goes.
//
// It never accepts anything else. It does decline white space and very deep
// nesting, and gives no reasons: those are for message.ParseJSON.
package jsonscan

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"
)

const (
	// MaxDepth is the deepest nesting that Compact accepts.
	MaxDepth = 63
	// MaxMembers bounds the memory of Members.
	MaxMembers = 1024
)

// Member is where one member of an object lies. Its value starts two bytes after its key.
type Member struct{ KeyStart, KeyEnd, End uint32 }

// Members are those of the outermost object.
type Members struct {
	List []Member
	// Complete is false if there is no such object, or it is too large or has an escaped key.
	Complete bool
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// Compact reports whether text is certainly valid and compact. If so it has filled members, which may be nil.
//
// It is one function with no calls on the usual way, so that its state stays in registers.
func Compact(text []byte, members *Members) bool {
	// open has a bit for each container, set for an object, under a leading 1.
	const outside, inOutermostObject = 1, 0b11
	i, open, isKey := 0, uint64(outside), false
	if members != nil {
		members.List, members.Complete = members.List[:0], len(text) > 0 && text[0] == '{' && uint64(len(text)) <= math.MaxUint32
	}
	var start int

value:
	if uint(i) >= uint(len(text)) {
		return false
	}
	switch c := text[i]; {
	case c == '"':
		isKey = false
		goto quoted
	case c-'1' < 9:
		for i++; ; i += 8 {
			if i+8 > len(text) {
				i = digitsEnd(text, i)
				break
			}
			w := binary.LittleEndian.Uint64(text[i:i+8]) ^ ones*'0'
			if others := (w | (w + ones*(0x80-10))) & highs; others != 0 {
				i += bits.TrailingZeros64(others) / 8
				break
			}
		}
		if uint(i) < uint(len(text)) && (text[i] == '.' || text[i]|0x20 == 'e') {
			i = fractionEnd(text, i)
		}
	case c|0x20 == '{': // or '['
		if open>>MaxDepth != 0 {
			return false
		}
		if i++; i < len(text) && text[i] == c+2 {
			i++
			break
		}
		if open <<= 1; c == '[' {
			goto value
		}
		open |= 1
		goto key
	default:
		i = scalarEnd(text, i)
	}

after:
	if open == outside {
		return i == len(text)
	}
	if uint(i) >= uint(len(text)) {
		return false
	}
	if open == inOutermostObject && members != nil {
		members.List[len(members.List)-1].End = uint32(i)
	}
	if c := text[i]; c != ',' {
		if c != ']'|byte(open&1)<<5 { // or '}'
			return false
		}
		i, open = i+1, open>>1
		goto after
	}
	if i++; open&1 == 0 {
		goto value
	}

key:
	if uint(i) >= uint(len(text)) || text[i] != '"' {
		return false
	}
	isKey = true

quoted:
	i++
	start = i
	for ; i+8 <= len(text); i += 8 {
		if marks := special(binary.LittleEndian.Uint64(text[i : i+8])); marks != 0 {
			i += bits.TrailingZeros64(marks) / 8
			break
		}
	}
	if uint(i) >= uint(len(text)) || text[i] != '"' {
		var escaped bool
		if i, escaped = closingQuote(text, i); i < 0 {
			return false
		}
		if escaped && isKey && open == inOutermostObject && members != nil {
			members.Complete = false
		}
	}
	if i++; !isKey {
		goto after
	}
	if uint(i) >= uint(len(text)) || text[i] != ':' {
		return false
	}
	if open == inOutermostObject && members != nil {
		if len(members.List) == MaxMembers {
			members.Complete, members = false, nil
		} else {
			members.List = append(members.List, Member{KeyStart: uint32(start), KeyEnd: uint32(i - 1)})
		}
	}
	i++
	goto value
}

// special marks each quote, backslash, control or non-ASCII byte by its top bit. Only the lowest mark is exact.
func special(w uint64) uint64 {
	// Flipping one bit puts the quote just above the controls.
	return (w | ((w ^ ones*2) - ones*(' '+1)) | ((w ^ ones*'\\') - ones)) & highs
}

// The functions below return an offset, which is -1 after a fault.

func closingQuote(text []byte, i int) (_ int, escaped bool) {
	for i < len(text) {
		switch c := text[i]; {
		case c == '"':
			return i, escaped
		case c == '\\':
			if i, escaped = escapeEnd(text, i), true; i < 0 {
				return -1, false
			}
		case c < ' ':
			return -1, false
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(text[i:])
			if i += size; size == 1 {
				return -1, false
			}
		default:
			for i++; i+8 <= len(text); i += 8 {
				if marks := special(binary.LittleEndian.Uint64(text[i : i+8])); marks != 0 {
					i += bits.TrailingZeros64(marks) / 8
					break
				}
			}
		}
	}
	return -1, false
}

func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func escapeEnd(text []byte, i int) int {
	switch at(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := at(text, j); c-'0' > 9 && (c|0x20)-'a' > 5 {
				return -1
			}
		}
		return i + 6
	}
	return -1
}

// scalarEnd takes a word, or any number.
func scalarEnd(text []byte, i int) int {
	switch rest := text[i:]; {
	case len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null"):
		return i + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return i + 5
	case rest[0] == '-':
		i++
	}
	if at(text, i) == '0' {
		return fractionEnd(text, i+1)
	}
	return fractionEnd(text, someDigitsEnd(text, i))
}

// fractionEnd takes what may follow a number's integer part.
func fractionEnd(text []byte, i int) int {
	if at(text, i) == '.' {
		i = someDigitsEnd(text, i+1)
	}
	if at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = someDigitsEnd(text, i)
	}
	return i
}

func someDigitsEnd(text []byte, start int) int {
	if end := digitsEnd(text, start); end > start {
		return end
	}
	return -1
}

func digitsEnd(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	return i
}
