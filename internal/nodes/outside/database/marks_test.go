package database

import (
	"strings"
	"testing"
)

// hidings spells text in each way in which a dialect takes it for no code.
func hidings(s syntax, text string) []string {
	doubled := func(quote, text string) string { return quote + strings.ReplaceAll(text, quote, quote+quote) + quote }
	escaped := strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`).Replace(text)
	line, block := strings.ReplaceAll(text, "\n", " ")+"\n", strings.ReplaceAll(text, "*", "* ")
	switch {
	case s.numbersMarks:
		block = strings.ReplaceAll(block, "/", "/ ")
		return []string{
			doubled("'", text), doubled(`"`, text), "E'" + escaped + "'", "--" + line, "/* /* " + block + "*/ " + block + "*/",
			"$t$" + strings.ReplaceAll(text, "$t", "$ t") + "$t$",
		}
	case s.backslashEscapes:
		return []string{"'" + escaped + "'", `"` + escaped + `"`, doubled("`", text), "-- " + line, "#" + line, "/* " + block + "*/"}
	}
	return []string{doubled("'", text), doubled(`"`, text), doubled("`", text), "[" + strings.ReplaceAll(text, "]", "") + "]", "--" + line, "/* " + block + "*/"}
}

// Quoted or in a comment, no text adds a mark, hides one or ends the statement. As a statement, only its marks are changed.
func FuzzMarks(f *testing.F) {
	for _, seed := range []string{"", "?", "a ?? b; ?2", `it's \`, "*/ ? /*", "$t$ ? $$", "E'\\'?' [?] `?` #?\n--?", "?99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range []syntax{{numbersMarks: true}, {backslashEscapes: true}, {bracketQuotes: true}} {
			for _, hidden := range hidings(s, text) {
				sql := "SELECT ?, " + hidden + ", ?;"
				want := sql
				if s.numbersMarks {
					want = "SELECT $1 , " + hidden + ", $2 ;"
				}
				if got, refusal := s.prepare(sql, 2); got != want {
					t.Errorf("%+v: %q gave %q and %v", s, sql, got, refusal)
				}
			}
			for parameters := range 3 {
				got, refusal := s.prepare(text, parameters)
				if refusal == nil && got != text && (!s.numbersMarks || !strings.Contains(text, "?")) {
					t.Errorf("%+v: %q became %q", s, text, got)
				}
			}
		}
	})
}
