// Package mermaid draws workflows as Mermaid flowcharts.
//
// What a user wrote appears only inside quotes, with every character that
// Mermaid, Markdown or HTML could act on spelled as an entity.
package mermaid

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
)

var strokes = map[string]string{"teal": "#14b8a6", "sky": "#0ea5e9", "violet": "#8b5cf6", "magenta": "#d946ef", "stone": "#78716c"}

// Draw returns the lines of one chart. Each of several workflows gets a box.
func Draw(workflows ...*engine.Workflow) []string {
	c := &chart{lines: []string{"flowchart LR"}, depth: 1, names: map[*definition.Node]string{}}
	for _, w := range workflows {
		if len(workflows) == 1 {
			c.workflow(w)
		} else {
			c.box(w.ID, "", func() { c.workflow(w) })
		}
	}
	return c.lines
}

type chart struct {
	lines        []string
	depth, boxes int
	names        map[*definition.Node]string // made up, since an id could be a word of Mermaid's
}

func (c *chart) line(format string, args ...any) {
	c.lines = append(c.lines, strings.Repeat("    ", c.depth)+fmt.Sprintf(format, args...))
}

func (c *chart) box(title, colour string, fill func()) {
	c.boxes++
	name := fmt.Sprint("g", c.boxes)
	c.line(`subgraph %s["%s"]`, name, escape(title))
	c.depth++
	c.line("direction LR")
	fill()
	c.depth--
	c.line("end")
	c.colour(name, colour)
}

func (c *chart) colour(name, colour string) {
	if stroke, ok := strokes[colour]; ok {
		c.line("style %s stroke:%s,stroke-width:2px", name, stroke)
	}
}

func (c *chart) workflow(w *engine.Workflow) {
	var drawn []string
	for _, n := range w.Nodes {
		switch group := n.Definition.Group; {
		case group == "":
			c.node(n)
		case !slices.Contains(drawn, group):
			drawn = append(drawn, group)
			c.group(w, group)
		}
	}
	for _, e := range w.Definition.Edges {
		arrow := "-->"
		if e.Port == node.ErrorPort {
			arrow = "-.->"
		}
		if e.Port != node.DefaultPort {
			arrow += `|"` + escape(e.Port) + `"|`
		}
		c.line("%s %s %s", c.names[e.From], arrow, c.names[e.To])
	}
}

func (c *chart) group(w *engine.Workflow, group string) {
	var colour string
	if v := w.Definition.Source.Get("groupColors").Get(group); v != nil {
		colour = v.Text
	}
	c.box(group, colour, func() {
		for _, n := range w.Nodes {
			if n.Definition.Group == group {
				c.node(n)
			}
		}
	})
}

func (c *chart) node(n *engine.Node) {
	name := fmt.Sprint("n", len(c.names)+1)
	c.names[n.Definition] = name
	shape := `%s["%s<br>%s"]`
	switch n.Type.Category {
	case node.Trigger:
		shape = `%s(["%s<br>%s"])`
	case node.Terminal:
		shape = `%s[["%s<br>%s"]]`
	}
	c.line(shape, name, escape(n.ID), escape(n.Type.Name))
	c.colour(name, n.Definition.Color)
}

func escape(text string) string {
	var out strings.Builder
	characters := []rune(text)
	wordAt := func(i int) bool {
		return i >= 0 && i < len(characters) && (unicode.IsLetter(characters[i]) || unicode.IsDigit(characters[i]))
	}
	for i, r := range characters {
		// Between two letters these start no list, rule or emphasis. Before a space, "direction" would be a statement.
		joins := strings.ContainsRune("_-. ", r) && wordAt(i-1) && wordAt(i+1) && !strings.HasSuffix(out.String(), "direction")
		// Mermaid hides entities from its parser behind U+FB02, a letter.
		if wordAt(i) && r != 'ﬂ' || joins {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
