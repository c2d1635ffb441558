package document

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	yamlDecimal   = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9]\d*)?(?:\.(\d*))?([eE][-+]?\d+)?$`)
	yamlRadix     = regexp.MustCompile(`^[-+]?0[xob]`)
)

func (p *parser) parseYAML() *Value {
	documents := yaml.NewDecoder(bytes.NewReader(p.data))
	var first, second yaml.Node
	switch err := documents.Decode(&first); {
	case errors.Is(err, io.EOF):
		return p.stop(p.positionOf(0), "check that it was saved", "the file is empty")
	case err != nil:
		return p.yamlSyntax(err)
	}
	switch err := documents.Decode(&second); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return p.yamlSyntax(err)
	case second.Content[0].ShortTag() != "!!null":
		return p.stop(p.yamlPosition(&second), "give it a file of its own", "a second YAML document starts here")
	}
	return p.yamlValue(first.Content[0], 1)
}

// yamlSyntax reports a parser error. The parser names only a line, so the
// column is that of the line's first character.
func (p *parser) yamlSyntax(err error) *Value {
	at, cause := Position{p.name, 1, 1}, err.Error()
	if match := yamlErrorLine.FindStringSubmatch(cause); match != nil {
		cause = cause[len(match[0]):]
		if line, err := strconv.Atoi(match[1]); err == nil {
			at.Line = line
		}
	}
	if lines := bytes.SplitN(p.data, []byte("\n"), at.Line+1); at.Line > 0 && at.Line <= len(lines) {
		line := lines[at.Line-1]
		at.Column += len(line) - len(bytes.TrimLeft(line, " "))
	}
	return p.stop(at, `indent with spaces, and quote text that holds ": ", " #" or brackets`, "this is not valid YAML: %s", cause)
}

func (p *parser) yamlPosition(n *yaml.Node) Position { return Position{p.name, n.Line, n.Column} }

func (p *parser) yamlValue(n *yaml.Node, depth int) *Value {
	at := p.yamlPosition(n)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if !p.admit(at, depth, len(n.Value)) {
		return nil
	}
	if tag := n.ShortTag(); !strings.HasPrefix(tag, "!!") {
		return p.stop(at, "put the value in quotes", "YAML reads %.80q as a tag", tag)
	}
	switch n.Kind {
	case yaml.MappingNode:
		return p.yamlObject(n, at, depth)
	case yaml.SequenceNode:
		list := &Value{Kind: List, At: at}
		for _, child := range n.Content {
			item := p.yamlValue(child, depth+1)
			if item == nil {
				return nil
			}
			list.Items = append(list.Items, item)
		}
		return list
	default:
		return yamlScalar(n, at)
	}
}

func (p *parser) yamlObject(n *yaml.Node, at Position, depth int) *Value {
	object, seen := &Value{Kind: Object, At: at}, map[string]int{}
	var merged []*Value
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		keyAt := p.yamlPosition(key)
		if key.Kind != yaml.ScalarNode {
			return p.stop(keyAt, "put it in quotes", "a key must be plain text")
		}
		p.textBytes += len(key.Value)
		value := p.yamlValue(n.Content[i+1], depth+1)
		switch {
		case value == nil:
			return nil
		case key.ShortTag() != "!!merge":
			p.addMember(object, seen, Member{key.Value, keyAt, value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.Kind != Object {
			return p.stop(source.At, "name the anchor of an object", "<< merges objects, not %s", source.Kind)
		}
		for _, m := range source.Members {
			if _, overridden := seen[m.Key]; !overridden {
				p.addMember(object, seen, m)
			}
		}
	}
	return object
}

func yamlScalar(n *yaml.Node, at Position) *Value {
	switch n.ShortTag() {
	case "!!null":
		return &Value{Kind: Null, At: at}
	case "!!bool":
		if text := strings.ToLower(n.Value); text == "true" || text == "false" {
			return &Value{Kind: Bool, At: at, Text: text}
		}
	case "!!int", "!!float":
		if text, ok := jsonNumber(n.Value); ok {
			return &Value{Kind: Number, At: at, Text: text}
		}
	}
	return &Value{Kind: String, At: at, Text: n.Value}
}

// jsonNumber respells a YAML number. What JSON cannot hold stays text: .inf,
// and 00501, which is far more often a code than an octal number.
func jsonNumber(text string) (string, bool) {
	text = strings.ReplaceAll(text, "_", "")
	if yamlRadix.MatchString(text) {
		n, ok := new(big.Int).SetString(text, 0)
		return n.String(), ok
	}
	match := yamlDecimal.FindStringSubmatch(text)
	if match == nil || match[2]+match[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := match[1], match[2], match[3], match[4]
	if whole == "" {
		whole = "0"
	}
	switch {
	case fraction != "":
		fraction = "." + fraction
	case strings.Contains(text, "."):
		fraction = ".0"
	}
	return sign + whole + fraction + exponent, true
}
