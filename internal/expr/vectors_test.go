package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// readVectors returns a file of results recorded from Spring's own evaluator.
func readVectors(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "vectors", "spel", name))
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skip("Spring's recorded results are not beside this checkout, in ../shared/vectors/spel")
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAgreesWithSpring(t *testing.T) {
	s := scopeOf(t, string(readVectors(t, "context.json")))
	cases := 0
	for line := range bytes.Lines(readVectors(t, "cases.jsonl")) {
		var c struct {
			Expr  string
			Want  json.RawMessage
			Error bool
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases++
		got, err := evaluate(s, c.Expr)
		switch {
		case c.Error && err == nil:
			t.Errorf("%s = %v, want an error", c.Expr, got)
		case !c.Error && err != nil:
			t.Errorf("%s: %v", c.Expr, err)
		case !c.Error && !reflect.DeepEqual(typed(t, got.AppendJSON(nil)), typed(t, c.Want)):
			t.Errorf("%s = %v, want %s", c.Expr, got, c.Want)
		}
	}
	if cases == 0 {
		t.Fatal("no cases were read")
	}
	t.Logf("%d cases", cases)
}

// typed decodes JSON with the standard library, keeping integers apart from floating point.
func typed(t *testing.T, text []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var convert func(any) any
	convert = func(v any) any {
		switch v := v.(type) {
		case json.Number:
			if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
				return f
			}
		case []any:
			for i := range v {
				v[i] = convert(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = convert(v[key])
			}
		}
		return v
	}
	return convert(decoded)
}
