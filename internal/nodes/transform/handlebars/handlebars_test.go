package handlebars_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/nodes/transform/handlebars"
)

// Any text is refused or can be filled, and a value's markup gets out only of a template that asks for it raw.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"{{a}} {{{a}}} {{&a}}", "{{#each l as |v k|}}{{@index}}{{k}}{{v.b}}{{../a}}{{else}}none{{/each}}", "{{#with m}}{{lookup . 'b'}}{{/with}}{{! c }}",
		"{{#if (lookup l 0)}}{{l.[1].b}}{{else if a}}x{{/if}}", "{{^m}}no{{/m}}{{#l}}{{@root.a}}{{/l}}", "{{> p}}", "{{#each}}", "{{~a~}} \\{{a}}",
	} {
		f.Add(seed)
	}
	root := expr.FromJSON([]byte(`{"a":"<","l":[1,{"b":"<"}],"m":{"b":"<","n":null}}`))
	f.Fuzz(func(t *testing.T, source string) {
		template, err := handlebars.Compile(source)
		if err != nil {
			return
		}
		raw := strings.ContainsAny(source, "<&") || strings.Contains(source, "{{{") || strings.Contains(source, "~{")
		if text, _ := template.Fill(root); strings.Contains(text, "<") && !raw {
			t.Errorf("%q gave %q", source, text)
		}
	})
}
