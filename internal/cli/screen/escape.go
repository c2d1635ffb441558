package screen

import (
	"encoding/binary"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Escape spells out what a terminal would obey and not show: C0 and C1
// controls, DEL, bidirectional controls, line separators and bytes that are
// not UTF-8. The spelling is JSON's, so compact JSON keeps its meaning.
func Escape(text string) string { return string(appendEscaped(nil, []byte(text))) }

func appendEscaped(dst, text []byte) []byte {
	for {
		plain := plainPrefix(text)
		if dst, text = append(dst, text[:plain]...), text[plain:]; len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r == utf8.RuneError && size == 1, unicode.IsControl(r), unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
}

// plainPrefix counts the leading bytes that are printable ASCII. It takes
// eight at a time, since every byte of a printed journal passes through it.
func plainPrefix(text []byte) (n int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		if ((word-ones*' ')|(word+ones)|word)&highBits != 0 {
			break
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] <= '~' {
		n++
	}
	return n
}
