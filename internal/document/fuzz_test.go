package document_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
)

func decode(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return value
}

// A tree is stored as its JSON, so that must give the same tree again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1.10, -0, 1e999, null, true], "é\n": {"\ud83d\ude00": "\/"}}`,
		"a: &x {p: 0x1F, q: [+5, .5, 1_0, 007, ~]}\nb:\n  <<: [*x]\n  ? r\n  : !!str 5\nc: |\n  text # kept\n--- # end\n",
		"- ! x\r- &a !!int '3'\r\n- >-\n  a\n  b\n- \"\\x41\"", "\xff\xfea\x00:\x00 \x001\x00",
	} {
		f.Add(seed, "f.yaml")
		f.Add(seed, "f.json")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		tree, err := parse(name, text)
		if err != nil {
			if list, _ := errors.AsType[problem.List](err); len(list) == 0 || list[0].At == "" || list[0].Mend == "" {
				t.Fatalf("no place or mend in %v", err)
			}
			return
		}
		stored := tree.JSON()
		if again, err := parse("f.json", string(stored)); err != nil || !bytes.Equal(again.JSON(), stored) {
			t.Fatalf("%s does not read back: %v", stored, err)
		}
		if strings.HasSuffix(name, ".json") && utf8.ValidString(text) && json.Valid([]byte(text)) && !reflect.DeepEqual(decode(t, stored), decode(t, []byte(text))) {
			t.Fatalf("%s was read as %s", text, stored)
		}
	})
}
