package rows

import (
	"strings"
	"testing"
)

func TestExpectTextYieldsToDeclaredTypes(t *testing.T) {
	r, err := NewReader(t.Context(), "in", strings.NewReader("code,qty,size\n12345,2,3\n"), Options{Types: "qty=number"})
	if err != nil {
		t.Fatal(err)
	}
	r.ExpectText([]string{"code", "qty", "absent"})
	if got, want := drain(r), `{"code":"12345","qty":2,"size":3}`; got.err != nil || len(got.rows) != 1 || got.rows[0] != want {
		t.Errorf("got %v and %v, want %s", got.rows, got.err, want)
	}
}

func TestAMarkNamesItsRow(t *testing.T) {
	for text, want := range map[string]string{"{}\n\n{}\n": "in:3", "[\n{},{}]": "in:2: row 2"} {
		r, err := NewReader(t.Context(), "in", strings.NewReader(text), Options{})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = r.Next()
		second, _ := r.Next()
		if got := r.Place(r.Mark(second)); got != want {
			t.Errorf("%q: the second row is at %q, want %q", text, got, want)
		}
	}
}

func TestReadValueTakesExactlyOne(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff[1,\r\n 2.50]\r\n": "[1,2.50]",
		`"text"`:                  `"text"`,
		"{}\n{}\n":                "in:2: a second value",
		" \n":                     "in:1: it is empty",
		"{\n\"a\": 1,\n}":         "in:3",
	} {
		payload, err := ReadValue(t.Context(), "in", strings.NewReader(text))
		got := payload.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
