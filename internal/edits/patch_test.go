package edits

import (
	"testing"

	"github.com/ordo-bus/ordo/internal/expr"
)

func TestMergePatchKeepsOrderAndDigits(t *testing.T) {
	for _, c := range [][3]string{
		{`{"z":9007199254740993,"a":1.10,"m":1}`, `{"new":2.50,"m":null,"a":"<"}`, `{"z":9007199254740993,"a":"<","new":2.50}`},
		{`{"a":{"b":1,"c":2}}`, `{"a":{"b":null,"d":{"e":null}}}`, `{"a":{"c":2,"d":{}}}`},
		{`{"a":[1,2],"n":null}`, `{"a":[{"x":null}]}`, `{"a":[{"x":null}],"n":null}`},
		{`[1]`, `{"a":1,"a":2}`, `{"a":2}`},
		{`{"a":1}`, `7`, `7`},
		{`{"a":1}`, `{}`, `{"a":1}`},
	} {
		if got := string(merge(expr.FromJSON([]byte(c[0])), expr.FromJSON([]byte(c[1]))).AppendJSON(nil)); got != c[2] {
			t.Errorf("%s with %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
