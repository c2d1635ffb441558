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
	"strings"
	"unicode/utf8"
	"unsafe"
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

// Compact reports whether text is certainly valid and compact. If so it has filled members, which may be nil.
func Compact(text []byte, members *Members) bool {
	s := unsafe.String(unsafe.SliceData(text), len(text))
	isObject := at(s, 0) == '{'
	if members != nil {
		members.List, members.Complete = members.List[:0], isObject && uint64(len(s)) <= math.MaxUint32
	}
	if isObject {
		return objectEnd(s, 0, 1, members) == len(s)
	}
	return valueEnd(s, 0, 0) == len(s)
}

// The functions below return an offset, which is -1 after a fault.

// objectEnd takes plain strings and integers itself, since a call costs as much as one of those.
func objectEnd(text string, i, depth int, members *Members) int {
	if at(text, i+1) == '}' {
		return i + 2
	}
	for {
		if i++; at(text, i) != '"' {
			return -1
		}
		keyStart := i + 1
		keyEnd := plainEnd(text, keyStart)
		if at(text, keyEnd) != '"' || at(text, keyEnd+1) != ':' {
			if keyEnd = stringEnd(text, keyEnd) - 1; keyEnd < 0 || at(text, keyEnd+1) != ':' {
				return -1
			}
			if members != nil && strings.Contains(text[keyStart:keyEnd], `\`) {
				members.Complete = false
			}
		}
		start := keyEnd + 2
		first := at(text, start)
		if first == '"' {
			if i = plainEnd(text, start+1) + 1; at(text, i-1) != '"' {
				i = stringEnd(text, i-1)
			}
		} else if first-'1' < 9 || first == '-' && at(text, start+1)-'1' < 9 {
			if i = digitsEnd(text, start+1); at(text, i) != ',' {
				i = fractionEnd(text, i)
			}
		} else {
			i = valueEnd(text, start, depth)
		}
		if members != nil {
			if len(members.List) < MaxMembers {
				members.List = append(members.List, Member{uint32(keyStart), uint32(keyEnd), uint32(i)})
			} else {
				members.Complete = false
			}
		}
		if next := at(text, i); next == '}' {
			return i + 1
		} else if next != ',' {
			return -1
		}
	}
}

func arrayEnd(text string, i, depth int) int {
	if at(text, i+1) == ']' {
		return i + 2
	}
	for {
		if i = valueEnd(text, i+1, depth); at(text, i) == ']' {
			return i + 1
		} else if at(text, i) != ',' {
			return -1
		}
	}
}

// valueEnd takes a value that lies inside depth containers.
func valueEnd(text string, i, depth int) int {
	switch first := at(text, i); {
	case first == '"':
		return stringEnd(text, i+1)
	case first == '{' && depth < MaxDepth:
		return objectEnd(text, i, depth+1, nil)
	case first == '[' && depth < MaxDepth:
		return arrayEnd(text, i, depth+1)
	case first > '9':
		return wordEnd(text, i)
	case first == '-':
		i++
	}
	if at(text, i) == '0' {
		return fractionEnd(text, i+1)
	}
	return fractionEnd(text, someDigitsEnd(text, i))
}

// plainEnd finds the first special byte, eight at a time. Near the end of the text it stops short.
func plainEnd(text string, i int) int {
	for ; i <= len(text)-8; i += 8 {
		if marks := special(word(text, i)); marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	return i
}

// word reads eight bytes, which the caller knows to be there.
func word(text string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))[:])
}

// special marks each quote, backslash, control or non-ASCII byte by its top bit. Only the lowest mark is exact.
func special(w uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Flipping one bit puts the quote just above the controls.
	return (w | ((w ^ ones*2) - ones*(' '+1)) | ((w ^ ones*'\\') - ones)) & highs
}

// stringEnd takes the rest of a string.
func stringEnd(text string, i int) int {
	for {
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = escapeEnd(text, i)
		case c < ' ':
			return -1
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRuneInString(text[i:])
			if i += size; size == 1 {
				return -1
			}
		case len(text) >= 8 && len(text)-i < 8: // the zeros that are shifted in end it
			last := len(text) - 8
			i += bits.TrailingZeros64(special(word(text, last)>>(8*(i-last)&63))) >> 3
		default:
			i = plainEnd(text, i+1)
		}
	}
}

// at gives 0 outside the text.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func escapeEnd(text string, i int) int {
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

func wordEnd(text string, i int) int {
	switch rest := text[i:]; {
	case len(rest) >= 4 && (rest[:4] == "true" || rest[:4] == "null"):
		return i + 4
	case len(rest) >= 5 && rest[:5] == "false":
		return i + 5
	}
	return -1
}

// fractionEnd takes what may follow a number's integer part.
func fractionEnd(text string, i int) int {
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

func someDigitsEnd(text string, start int) int {
	if end := digitsEnd(text, start); end > start {
		return end
	}
	return -1
}

func digitsEnd(text string, i int) int {
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	return i
}
