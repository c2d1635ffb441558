package rows

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// explain turns the validator's refusal of the row at pos into a problem.
func (p *jsonParser) explain(text []byte, err error) error {
	// If the next line starts a row of its own, this one was cut short.
	if first, rest, _ := bytes.Cut(text, []byte("\n")); p.format != formatArray && bytes.HasPrefix(rest, []byte("{")) {
		if _, lineErr := message.ParseJSON(first); lineErr != nil {
			text, err = first, lineErr
		}
	}
	syntax, ok := errors.AsType[*message.SyntaxError](err)
	if !ok {
		return p.faultAt(p.pos, "%w", err)
	}
	at := p.pos + syntax.Offset
	if syntax.Offset >= len(bytes.TrimRight(text, jsonSpace)) && (at == len(p.buf) || p.buf[at] <= ' ') {
		mend := "complete it or delete it"
		if p.format == formatLines {
			mend += "; for rows that span lines, pass --format json"
		}
		return p.faultAt(at, "the row %s is cut short: %s", p.excerpt(p.pos), syntax.Cause).Fix("%s", mend)
	}
	return p.faultAt(at, "invalid JSON at %s: %s", p.excerpt(at), syntax.Cause).Fix("%s", p.mendAt(at))
}

// mendAt recognises what people and other languages write in place of JSON.
func (p *jsonParser) mendAt(at int) string {
	before := bytes.TrimRight(p.buf[p.pos:at], jsonSpace)
	here := string(p.buf[at:min(at+16, len(p.buf))])
	startsWith := func(words ...string) bool {
		for _, word := range words {
			if strings.HasPrefix(here, word) {
				return true
			}
		}
		return false
	}
	switch r, size := utf8.DecodeRune(p.buf[at:]); {
	case r == utf8.RuneError && size == 1:
		return encodingMend
	case p.extent.depth > message.MaxJSONDepth:
		return "flatten the row"
	case startsWith("//", "/*", "#"):
		return "JSON has no comments, so delete this one"
	case startsWith("```"):
		return "delete the Markdown code fence"
	case startsWith("}", "]") && bytes.HasSuffix(before, []byte(",")):
		return "delete the comma before it"
	case startsWith(",") && len(before) == 0 && p.format != formatArray:
		return "delete the commas between rows, or put [ and ] around them all"
	case startsWith("NaN", "nan", "Inf", "inf", "None", "undefined"):
		return "JSON has no such value, so write null"
	case startsWith("True", "False", "TRUE", "FALSE", "NULL"):
		return "write it in small letters"
	case startsWith("'", "“", "”", "‘"):
		return `use straight double quotes (")`
	case p.line == 1 && len(before) <= 1 && p.format != formatArray:
		return "delete what is not a row; if the file is CSV, pass --format csv"
	}
	return "mend the row or delete it"
}

// faultAt places a problem at an offset in the buffer, from pos on.
func (p *jsonParser) faultAt(offset int, format string, args ...any) *problem.Problem {
	passed := p.buf[p.pos:offset]
	count := func(end string) int { return bytes.Count(passed, []byte(end)) }
	line := p.line + count("\n") + count("\r") - count("\r\n")
	fault := problem.New(problem.InvalidFile, format, args...).In("%s:%d:%d", p.name, line, p.columnAt(offset))
	if line > p.line {
		fault.Cause += fmt.Sprintf(" (the row starts on line %d)", p.line)
	}
	return fault
}

// columnAt counts characters, as an editor does, from 1.
func (p *jsonParser) columnAt(offset int) int {
	text, column := p.buf[:offset], p.column
	for _, end := range [...]byte{'\n', '\r'} {
		if i := bytes.LastIndexByte(text, end); i >= 0 {
			text, column = text[i+1:], 0
		}
	}
	ascii := asciiPrefix(text)
	return column + ascii + utf8.RuneCount(text[ascii:]) + 1
}

// excerpt shows how the line goes on from offset.
func (p *jsonParser) excerpt(offset int) string {
	const longest = 30
	text := p.buf[offset:min(offset+utf8.UTFMax*(longest+1), len(p.buf))]
	if end := bytes.IndexAny(text, "\r\n"); end == 0 {
		return "the end of the line"
	} else if end > 0 {
		text = text[:end]
	}
	shown := []rune(string(text))
	if len(shown) > longest {
		shown = append(shown[:longest], []rune("...")...)
	}
	// Backquotes spare JSON's own quotes an escape; %#q falls back where a character is unsafe.
	return fmt.Sprintf("%#q", strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r > unicode.MaxASCII { // which %#q would let through
			return utf8.RuneError
		}
		return r
	}, string(shown)))
}
