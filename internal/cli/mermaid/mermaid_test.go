package mermaid

import (
	"html"
	"regexp"
	"testing"
)

func TestTextHasNothingThatMermaidActsOn(t *testing.T) {
	entity, harmless := regexp.MustCompile(`#\d+;`), regexp.MustCompile(`^[\pL\pN_. -]*$`)
	for _, text := range []string{
		`a"] --> b["c`, "<b>bold</b> &amp;", "`**strong**`", "#quot;", "%%{init: {}}%%", "a|b", "$$x^2$$", "fa:fa-car", "- item", "1. item",
		"_emphasis_", "direction TB", "line\nbreak", "Zoë's 注文", "ﬂ°°60¶ß",
	} {
		escaped := escape(text)
		if rest := entity.ReplaceAllString(escaped, ""); !harmless.MatchString(rest) || regexp.MustCompile(`^[_-]|direction |\. |ﬂ`).MatchString(escaped) {
			t.Errorf("%q became %q", text, escaped)
		}
		if shown := html.UnescapeString(entity.ReplaceAllString(escaped, "&$0")); shown != text {
			t.Errorf("%q would be shown as %q", text, shown)
		}
	}
	if plain := "late-flights v1.2 API_TRIGGER"; escape(plain) != plain {
		t.Errorf("%q became %q", plain, escape(plain))
	}
}
