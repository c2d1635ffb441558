package expr

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenName
	tokenLiteral
	tokenSymbol
)

type token struct {
	kind   tokenKind
	text   string
	offset int
	value  Value // of a literal
}

// pairedSymbols are tried before single ones.
var pairedSymbols = []string{"==", "!=", "<=", ">=", "&&", "||", "?.", "?:", "?[", "![", "^[", "$[", "++", "--"}

const singleSymbols = "+-*/%^<>!?:.,()[]{}#=&|@"

// tokenize splits source into tokens, the last of which is a tokenEnd.
func tokenize(source string) ([]token, *Error) {
	var tokens []token
	for rest := source; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		offset := len(source) - len(rest)
		if rest == "" {
			return append(tokens, token{offset: offset}), nil
		}
		next, err := scanToken(rest)
		if err != nil {
			return nil, site{source, offset}.place(err)
		}
		next.offset = offset
		tokens = append(tokens, next)
		rest = rest[len(next.text):]
	}
}

func scanToken(rest string) (token, *Error) {
	for _, symbol := range pairedSymbols {
		if strings.HasPrefix(rest, symbol) {
			return token{kind: tokenSymbol, text: symbol}, nil
		}
	}
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case strings.HasPrefix(rest, "${"), strings.HasPrefix(rest, "#{"):
		return token{}, newError(SyntaxError, "%s} does not belong in an expression", rest[:2]+"...").
			fix("write what is between the braces on its own, as in payload.price")
	case first == '\'' || first == '"':
		return scanString(rest)
	case isDigit(first):
		return scanNumber(rest)
	case isNamePart(first):
		return token{kind: tokenName, text: rest[:span(rest, 0, isNamePart)]}, nil
	case strings.ContainsRune(singleSymbols, first):
		return token{kind: tokenSymbol, text: rest[:1]}, nil
	case strings.ContainsRune("‘’“”`", first):
		return token{}, newError(SyntaxError, "%q is not a quote here", first).fix("put text between straight quotes: 'text'")
	default:
		return token{}, newError(SyntaxError, "%q has no meaning here", first).fix("take it out, or put it between quotes")
	}
}

func isDigit(r rune) bool    { return r >= '0' && r <= '9' }
func isHexDigit(r rune) bool { return isDigit(r) || r|0x20 >= 'a' && r|0x20 <= 'f' }
func isNamePart(r rune) bool { return r == '_' || r == '$' || isDigit(r) || unicode.IsLetter(r) }

// span returns the offset of the first character from start on that is not accepted.
func span(text string, start int, accept func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text[start:], accept))
}

// scanString reads a literal in which a doubled quote stands for one, and a backslash for itself.
func scanString(rest string) (token, *Error) {
	quote := rest[:1]
	for end := 1; ; end++ {
		length := strings.Index(rest[end:], quote)
		if length < 0 {
			return token{}, newError(SyntaxError, "this string never ends").
				fix("close it with %s; inside it, write a quote twice", quote)
		}
		if end += length + 1; !strings.HasPrefix(rest[end:], quote) {
			text := strings.ReplaceAll(rest[1:end-1], quote+quote, quote)
			return token{kind: tokenLiteral, text: rest[:end], value: String(text)}, nil
		}
	}
}

func scanNumber(rest string) (token, *Error) {
	if strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X") {
		return scanInteger(rest, 2, span(rest, 2, isHexDigit), 16)
	}
	at := func(i int) rune {
		if i < len(rest) {
			return rune(rest[i])
		}
		return 0
	}
	whole := span(rest, 0, isDigit)
	end := whole
	if at(end) == '.' && isDigit(at(end+1)) {
		end = span(rest, end+1, isDigit)
	}
	if at(end)|0x20 == 'e' {
		digits := end + 1
		if at(digits) == '+' || at(digits) == '-' {
			digits++
		}
		if isDigit(at(digits)) {
			end = span(rest, digits, isDigit)
		}
	}
	number := Float(parseFloat(rest[:end]))
	if suffix := at(end) | 0x20; suffix == 'f' || suffix == 'd' {
		end++
	}
	if end == whole {
		return scanInteger(rest, 0, whole, 10)
	}
	return token{kind: tokenLiteral, text: rest[:end], value: number}, nil
}

func scanInteger(rest string, start, end, base int) (token, *Error) {
	n, err := strconv.ParseUint(rest[start:end], base, 64)
	// One above the largest int64 gets through, so that the smallest can be written.
	if err != nil || n > 1<<63 {
		return token{}, newError(SyntaxError, "%.40s is not a 64-bit integer", rest[:end]).
			fix("keep it within ±%d, or add .0 for floating point", int64(math.MaxInt64))
	}
	if end < len(rest) && rest[end]|0x20 == 'l' {
		end++
	}
	return token{kind: tokenLiteral, text: rest[:end], value: unsigned(n)}, nil
}
