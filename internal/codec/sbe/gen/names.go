package gen

import (
	"go/token"
	"strconv"
	"strings"
	"unicode"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

// Text from the XML reaches the source only through this file and strconv.Quote.

// PackageName returns the Go package that suits a schema's package attribute.
func PackageName(schema *sbe.Schema) string {
	last := schema.Package[strings.LastIndexByte(schema.Package, '.')+1:]
	name := strings.ToLower(camel(last))
	if !token.IsIdentifier(name) || name == "main" || name == "init" {
		return "messages"
	}
	return name
}

// camel keeps a name's letters and digits, and starts each word with a capital.
func camel(name string) string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		runes := []rune(word)
		runes[0] = unicode.ToUpper(runes[0])
		b.WriteString(string(runes))
	}
	return b.String()
}

// scope hands out exported identifiers, each once.
type scope map[string]bool

func newScope(reserved ...string) scope {
	s := scope{}
	for _, name := range reserved {
		s[name] = true
	}
	return s
}

func (s scope) claim(name string) string {
	base := camel(name)
	if !token.IsExported(base) {
		base = "X" + base
	}
	id := base
	for n := 2; s[id]; n++ {
		id = base + "_" + strconv.Itoa(n)
	}
	s[id] = true
	return id
}

// oneLine makes a description safe to end a // comment with.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// remark returns a comment for the end of a line, or "" if there is nothing to say.
func remark(parts ...string) string {
	var said []string
	for _, part := range parts {
		if part = strings.TrimSuffix(oneLine(part), "."); part != "" {
			said = append(said, part)
		}
	}
	if len(said) == 0 {
		return ""
	}
	text := strings.Join(said, ". ") + "."
	if strings.HasPrefix(text, "+build") { // gofmt would make it a build constraint
		text = strconv.Quote(text)
	}
	return " // " + text
}

// textLiteral returns a raw string where one is safe, as it reads better.
// Tools such as go generate act on a line that starts with //, in a string or not.
func textLiteral(text string) string {
	unsafe := func(r rune) bool { return r == '`' || !unicode.IsPrint(r) && r != '\n' && r != '\t' }
	if strings.ContainsFunc(text, unsafe) {
		return strconv.Quote(text)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "//") {
			return strconv.Quote(text)
		}
	}
	return "`" + text + "`"
}
