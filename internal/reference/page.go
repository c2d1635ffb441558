// Package reference writes what follows from the node types' declarations: the
// reference page, and a JSON Schema of workflow files for editors. Its test
// keeps the copies in docs/ up to date.
package reference

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
)

// Regenerate is the command that writes the page and the schema anew.
const Regenerate = "go test ./internal/reference -update"

const introduction = `# Node types

<!-- Generated from the types' declarations. Change those, then run: %s -->

[workflows.md](workflows.md) describes the file and how messages flow, [expressions.md](expressions.md) the two
languages in options, and [running.md](running.md) the commands. [workflow.schema.json](workflow.schema.json) has
the same options as a JSON Schema, for editors.

A word from a list may be in any letter case, and one value stands for a list of one. In an example, an output is a
port and a payload.

`

var categories = []struct {
	node.Category
	heading string
}{{node.Trigger, "Triggers"}, {node.Processor, "Processors"}, {node.Terminal, "Terminals"}}

type page struct{ bytes.Buffer }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

// Page returns the reference as Markdown.
func Page(catalogue *node.Catalogue) []byte {
	p := &page{}
	p.printf(introduction, Regenerate)
	p.printf("| Category | Types |\n|---|---|\n")
	for _, category := range categories {
		var links []string
		for _, t := range typesOf(catalogue, category.Category) {
			links = append(links, fmt.Sprintf("[`%s`](#%s)", t.Name, strings.ToLower(t.Name)))
		}
		p.printf("| %s | %s |\n", category.heading, strings.Join(links, ", "))
	}
	for _, category := range categories {
		p.printf("\n## %s\n", category.heading)
		for _, t := range typesOf(catalogue, category.Category) {
			p.nodeType(t)
		}
	}
	p.printf("\n## Options of every node\n\nThese stand in `config` beside the type's own. A default inside an object applies only if the object is there.\n")
	p.options(engine.PolicyOptions())
	return p.Bytes()
}

func typesOf(catalogue *node.Catalogue, category node.Category) []*node.Type {
	types := slices.DeleteFunc(catalogue.Types(), func(t *node.Type) bool { return t.Category != category })
	slices.SortFunc(types, func(a, b *node.Type) int { return strings.Compare(a.Name, b.Name) })
	return types
}

func (p *page) nodeType(t *node.Type) {
	p.printf("\n### %s\n\n%s\n", t.Name, prose(t.Summary))
	if len(t.Aliases) > 0 {
		p.printf("\nAlso spelled %s.\n", codes(t.Aliases))
	}
	if t.Restricted {
		p.printf("\nIt [reaches outside](outside.md): a server must name it in `plugins.enabled`, and a test must mock it.\n")
	}
	p.options(t.Options())
	for _, example := range t.Examples {
		p.printf("\n```yaml\n# %s\ntype: %s\n", example.Title, t.Name)
		if config := strings.TrimSpace(example.Config); config != "{}" && config != "" {
			p.printf("config:\n  %s\n", strings.ReplaceAll(config, "\n", "\n  "))
		}
		if example.Input != "" {
			p.printf("# in:  %s\n", strings.ReplaceAll(example.Input, "\n", " "))
		}
		for _, output := range example.Outputs {
			p.printf("# out: %s\n", output)
		}
		if len(example.Outputs) == 0 && t.Category != node.Terminal {
			p.printf("# out: nothing\n")
		}
		p.printf("```\n")
	}
}

func (p *page) options(options []*node.Option) {
	if len(options) > 0 {
		p.printf("\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n")
		p.rows("", options)
	}
}

func (p *page) rows(prefix string, options []*node.Option) {
	for _, o := range options {
		fallback, help := "", prose(o.Help)
		if o.IsRequired {
			fallback = "required"
		} else if o.DefaultValue != nil && o.Members == nil {
			text, _ := json.Marshal(o.DefaultValue) // a workflow could not load otherwise
			if word, isText := o.DefaultValue.(string); isText && word != "" {
				text = []byte(word)
			}
			fallback = "`" + string(text) + "`"
		}
		if len(o.Aliases) > 0 {
			help += " Also spelled " + codes(o.Aliases) + "."
		}
		p.printf("| `%s%s` | %s | %s | %s |\n", prefix, o.Name, values(o), fallback, help)
		p.rows(prefix+o.Name+".", o.Members)
	}
}

// unbounded is past any limit that a file would meet in earnest.
const unbounded = 300_000_000

func values(o *node.Option) string {
	switch {
	case len(o.Choices) > 0:
		return codes(o.Choices)
	case o.Type == "integer" && o.Least > math.MinInt32 && o.Most < unbounded:
		return fmt.Sprintf("%d to %d", o.Least, o.Most)
	case o.Type == "integer" && o.Least > math.MinInt32:
		return fmt.Sprintf("integer from %d", o.Least)
	}
	return map[string]string{"string": "text", "boolean": "boolean", "integer": "integer", "array": "list", "object": "object"}[o.Type]
}

func codes(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }

// prose keeps a declaration's plain text from being read as Markdown.
var prose = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`, "[", `\[`, "\n", " ").Replace
