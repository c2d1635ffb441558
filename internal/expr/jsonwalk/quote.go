package jsonwalk

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Unquote returns the text of a JSON string. Half a surrogate pair becomes U+FFFD.
func Unquote(quoted string) string {
	inner := quoted[1 : len(quoted)-1]
	if strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	return unescape(inner)
}

func unescape(inner string) string {
	const letters, controls = "bfnrt", "\b\f\n\r\t"
	var text strings.Builder
	text.Grow(len(inner))
	for {
		plain, rest, found := strings.Cut(inner, `\`)
		text.WriteString(plain)
		if !found {
			return text.String()
		}
		inner = rest[1:]
		if rest[0] == 'u' {
			var r rune
			r, inner = codePoint(inner)
			text.WriteRune(r)
		} else if i := strings.IndexByte(letters, rest[0]); i >= 0 {
			text.WriteByte(controls[i])
		} else {
			text.WriteByte(rest[0])
		}
	}
}

// codePoint reads what follows \u, with the second half of a pair if it is there.
func codePoint(text string) (r rune, rest string) {
	r, rest = hex4(text), text[4:]
	if utf16.IsSurrogate(r) && strings.HasPrefix(rest, `\u`) {
		if pair := utf16.DecodeRune(r, hex4(rest[2:])); pair != utf8.RuneError {
			return pair, rest[6:]
		}
	}
	return r, rest
}

func hex4(text string) rune {
	n, _ := strconv.ParseUint(text[:4], 16, 16) // the text is valid JSON
	return rune(n)
}

// AppendQuoted appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(dst []byte, text string) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[short])
		} else if c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		} else {
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
	}
	return append(append(dst, text[copied:]...), '"')
}
