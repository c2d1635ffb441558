package document

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// An expression that starts with ! is a tag to YAML, and would lose its negation.
// So a tag is allowed only if it names the JSON type that its value has.

var tagKinds = map[string]Kind{
	"!!null": Null, "!!bool": Bool, "!!int": Number, "!!float": Number, "!!str": String, "!!seq": List, "!!map": Object,
}

// loneTag matches the ! of "! payload.ok", which the library drops without a trace.
var loneTag = regexp.MustCompile(`^(?:&[\w-]+\s+)?!(?:\s|$|<)`)

// checkTags visits n and all under it in the order of the text.
func (p *parser) checkTags(n *yaml.Node, text *yamlText) bool {
	tag := ""
	if n.Style&yaml.TaggedStyle != 0 {
		if kind, known := tagKinds[n.Tag]; !known || kind != yamlKind(n) {
			tag = n.Tag
		}
	} else if rest := text.from(n); len(rest) > 0 && (rest[0] == '!' || rest[0] == '&') && loneTag.Match(rest) {
		tag = "!"
	}
	if tag != "" {
		p.stop(p.yamlPosition(n), "put the value in quotes", "YAML reads %.80q as a tag", tag)
		return false
	}
	for _, child := range n.Content {
		if !p.checkTags(child, text) {
			return false
		}
	}
	return true
}

func yamlKind(n *yaml.Node) Kind {
	switch n.Kind {
	case yaml.MappingNode:
		return Object
	case yaml.SequenceNode:
		return List
	default:
		return yamlScalar(n, Position{}).Kind
	}
}

// yamlText moves through a file, counting lines and columns as the library does.
type yamlText struct {
	rest         []byte
	line, column int
}

// from returns the text from where a node starts.
func (t *yamlText) from(n *yaml.Node) []byte {
	for len(t.rest) > 0 && (t.line < n.Line || t.line == n.Line && t.column < n.Column) {
		r, size := utf8.DecodeRune(t.rest)
		t.rest, t.column = t.rest[size:], t.column+1
		if r == '\n' || r == '\r' && !bytes.HasPrefix(t.rest, []byte("\n")) || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			t.line, t.column = t.line+1, 1
		}
	}
	return t.rest
}
