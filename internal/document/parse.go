package document

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Parse reads one document. It is JSON if name ends in .json, YAML if it ends
// in .yaml or .yml, and otherwise JSON if it opens with a bracket. Problems go
// to report; the result is nil if no tree could be built.
func Parse(name string, data []byte, report *Report) *Value {
	p := &parser{name: name, report: report, line: 1, column: 1}
	if len(data) > MaxBytes {
		return p.stop(p.positionOf(0), "split it into smaller files", "the file has %d bytes, over the limit of %d", len(data), MaxBytes)
	}
	// Some editors save with a byte-order mark, or as UTF-16.
	p.data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if p.data = bytes.TrimLeft(p.data, "\ufeff"); !utf8.Valid(p.data) {
		return p.stop(p.positionOf(firstInvalidByte(p.data)), "save it as UTF-8", "the file is not UTF-8 text")
	}
	if isJSON(name, p.data) {
		return p.parseJSON()
	}
	return p.parseYAML()
}

func isJSON(name string, data []byte) bool {
	text := bytes.TrimSpace(data)
	extension := strings.ToLower(path.Ext(name))
	if len(text) == 0 || extension == ".yaml" || extension == ".yml" {
		return false
	}
	return extension == ".json" || text[0] == '{' || text[0] == '['
}

func firstInvalidByte(data []byte) int {
	offset := 0
	for offset < len(data) {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return offset
}

// parser holds what the two formats share: limits and positions.
type parser struct {
	name   string
	data   []byte
	report *Report

	values, textBytes    int // spent so far
	offset, line, column int // the last position asked for
}

// positionOf turns a byte offset into a position. Offsets must not fall.
func (p *parser) positionOf(offset int) Position {
	for ; p.offset < min(offset, len(p.data)); p.offset++ {
		switch b := p.data[p.offset]; {
		case b == '\n':
			p.line, p.column = p.line+1, 1
		case utf8.RuneStart(b):
			p.column++
		}
	}
	return Position{p.name, p.line, p.column}
}

// stop records a problem that ends parsing, and returns the nil that says so.
func (p *parser) stop(at Position, mend, cause string, args ...any) *Value {
	p.report.Add(at, &problem.Problem{Code: problem.InvalidFile, Cause: fmt.Sprintf(cause, args...), Mend: mend})
	return nil
}

// admit counts one more value against the limits.
func (p *parser) admit(at Position, depth, textBytes int) bool {
	p.values++
	p.textBytes += textBytes
	switch {
	case depth > MaxDepth:
		p.stop(at, "flatten it, and let no alias refer to itself", "values are nested more than %d deep", MaxDepth)
	case p.values > MaxValues:
		p.stop(at, "split the file, or use fewer aliases", "the file has more than %d values", MaxValues)
	case p.textBytes > MaxBytes:
		p.stop(at, "use fewer aliases", "the file expands to more than %d bytes", MaxBytes)
	default:
		return true
	}
	return false
}

// addMember appends m to object, unless seen shows that its key is a repeat.
func (p *parser) addMember(object *Value, seen map[string]int, m Member) {
	if line, repeated := seen[m.Key]; repeated {
		p.stop(m.At, "remove one of them", "the key %.80q is already on line %d", m.Key, line)
		return
	}
	seen[m.Key] = m.At.Line
	object.Members = append(object.Members, m)
}
