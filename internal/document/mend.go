package document

import (
	"bytes"
	"regexp"
)

// habits are what editors and other formats leave on a line, for which a parser's own words name no cause.
var habits = []struct {
	json, yaml bool
	sign       *regexp.Regexp
	mend       string
}{
	{true, true, regexp.MustCompile("^\\s*```"), "delete the Markdown code fence"},
	{true, true, regexp.MustCompile(`(?:^|:) *\x{A0}`), "replace the no-break spaces with plain ones"},
	{true, false, regexp.MustCompile(`^\s*(?://|/\*|#)`), "JSON has no comments: delete this one, or write the file as YAML"},
	{true, false, regexp.MustCompile(`(?:^|[:{\[,])\s*['“”‘]`), `use straight double quotes (")`},
	{false, true, regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
}

// lineAt returns a line of the file, counting from 1.
func (p *parser) lineAt(number int) []byte {
	for line := range bytes.Lines(p.data) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// mendFor says what to do about a syntax error. The YAML library may notice one a line late.
func (p *parser) mendFor(line int, json bool, otherwise string) string {
	for _, text := range [][]byte{p.lineAt(line), p.lineAt(line - 1)} {
		for _, h := range habits {
			if (json && h.json || !json && h.yaml) && h.sign.Match(text) {
				return h.mend
			}
		}
		if json {
			break
		}
	}
	return otherwise
}
