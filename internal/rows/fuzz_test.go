package rows

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/problem"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"{\"a\":1}\r\n{\n\"b\": [1, \"\\\"\"]\n}", `[{"a":"é"}, 2.5e3 ,[null]]`, "1\n2\n", "\xff\xfea\x00\n\x001\x00",
		"Title\n\na;b;c\n1.234,5;\"x\"\"\ny\";TRUE\n;caf\xe9;\n", "sep=|\n,a|b\n007|(1)\nTotal|\n", "a,b\n,kg\n1,2\n3,\"4,5\"\n",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, declare bool) {
		var options Options
		if declare {
			options.Types = "b=number"
		}
		got := readAll(t, strings.NewReader(text), options)
		for _, row := range got.rows {
			var compact bytes.Buffer
			if err := json.Compact(&compact, []byte(row)); err != nil || compact.String() != row || !utf8.ValidString(row) {
				t.Fatalf("row %q is not compact JSON: %v", row, err)
			}
		}
		if got.err != nil {
			p, ok := errors.AsType[*problem.Problem](got.err)
			unsafe := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
			if !ok || p.At == "" || strings.HasPrefix(p.Cause, "the file changed") || strings.ContainsFunc(p.Error(), unsafe) {
				t.Fatalf("unfit error %q", got.err)
			}
		}

		// A pipe gives what a file does.
		if piped := readAll(t, pipe(text), options); got.err == nil && (piped.err != nil || !cmp.Equal(got.rows, piped.rows)) {
			t.Fatalf("a file gives %q, and a pipe %q, %v", got.rows, piped.rows, piped.err)
		}

		// An array is split as encoding/json splits it, however its bytes arrive.
		var elements []json.RawMessage
		if declare || !utf8.ValidString(text) || len(text) > 500 || json.Unmarshal([]byte(text), &elements) != nil || elements == nil {
			return
		}
		var want []string
		for _, element := range elements {
			var compact bytes.Buffer
			if err := json.Compact(&compact, element); err != nil {
				t.Fatal(err)
			}
			want = append(want, compact.String())
		}
		for _, got := range []outcome{got, readAll(t, iotest.OneByteReader(pipe(text)), options)} {
			if got.err != nil || !cmp.Equal(want, got.rows) {
				t.Fatalf("got %q, %v; want %q", got.rows, got.err, want)
			}
		}
	})
}

// Text that encoding/csv writes comes back cell for cell, and a number keeps its digits.
func FuzzCells(f *testing.F) {
	f.Add("a \"b\"\n", "1.50", uint8(0))
	f.Add(" é;|", "-0.5e+3", uint8(1))
	f.Fuzz(func(t *testing.T, text, number string, choice uint8) {
		if !utf8.ValidString(text) || strings.Contains(text, "\r") || !jsonNumber.MatchString(number) {
			return
		}
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = rune(separators[int(choice)%len(separators)])
		if err := w.WriteAll([][]string{{"a", "b"}, {text + "x", number}}); err != nil {
			t.Fatal(err)
		}
		got := readAll(t, &file, Options{Format: "csv", Delimiter: string(w.Comma), Decimal: "point", HeaderLine: 1, Types: "a=text,b=number"})
		var row struct {
			A string
			B json.Number
		}
		if got.err != nil || len(got.rows) != 1 || json.Unmarshal([]byte(got.rows[0]), &row) != nil || row.A != text+"x" || string(row.B) != number {
			t.Fatalf("%q and %s came back as %q, %v", text, number, got.rows, got.err)
		}
	})
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
