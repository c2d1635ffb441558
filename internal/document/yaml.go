package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// For these errors the library counts lines from 0, and may name the start of the list or object at fault.
	yamlGrammarError = regexp.MustCompile(`^did not find expected (?:key|node content|'-'|',' or|<document start>)`)
)

func (p *parser) parseYAML() *Value {
	// The library builds all its nodes, of 150 bytes each, before they can be counted.
	if countMarks(p.data) > maxYAMLMarks {
		return p.stop(p.positionOf(0), "split the file, or write it as JSON", "the file has more than %d commas, colons, dashes and brackets", maxYAMLMarks)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(p.data)); ; {
		var next yaml.Node
		switch err := documents.Decode(&next); {
		case errors.Is(err, io.EOF) && root == nil:
			return p.stop(p.positionOf(0), "check that it was saved", "the file is empty")
		case errors.Is(err, io.EOF):
			if !p.checkTags(root, &yamlText{p.data, 1, 1}) {
				return nil
			}
			return p.yamlValue(root, 1)
		case err != nil:
			return p.yamlSyntax(err)
		case root == nil:
			root = next.Content[0]
		case next.Content[0].ShortTag() != "!!null":
			return p.stop(p.yamlPosition(&next), "give it a file of its own", "a second YAML document starts here")
		}
	}
}

// maxYAMLMarks leaves room for all values, since each takes at most three.
const maxYAMLMarks = 3 * MaxValues

// countMarks counts the characters that can start a value, wherever they stand.
func countMarks(data []byte) (count int) {
	for i, c := range data {
		switch c {
		case ',', ':', '[', '{':
			count++
		case '-', '?':
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] >= utf8.RuneSelf {
				count++
			}
		}
	}
	return count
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
		if match[1] != "" && yamlGrammarError.MatchString(cause) {
			at.Line, cause = at.Line+1, cause+", on this line or below it"
		}
	}
	line := p.lineAt(at.Line)
	at.Column += len(line) - len(bytes.TrimLeft(line, " "))
	mend := p.mendFor(at.Line, false, `indent with spaces, and quote text that holds ": ", " #" or brackets`)
	return p.stop(at, mend, "this is not valid YAML: %.200s", cause)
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
