package jsonwalk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/jsonscan"
)

// FuzzWalk holds every reader against encoding/json.
func FuzzWalk(f *testing.F) {
	var wide strings.Builder
	for i := range jsonscan.MaxMembers + 1 {
		fmt.Fprintf(&wide, `"k%d":%d,`, i, i)
	}
	for _, seed := range []string{
		`{}`, `{"":0}`, `{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `{` + wide.String() + `"last":null}`,
		`{"text":"1234567\\","more":"]}\",\"text\":#é","list":[[],{"a":"["},-1.5e+3,true,null,"\ud83d\ude00\ud83d\u0041\/\b"]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var compact bytes.Buffer
		if json.Compact(&compact, text) == nil && utf8.Valid(text) && len(text) < 1<<14 {
			checkValue(t, compact.String())
		}
	})
}

func decode[T any](t *testing.T, text string) (v T) {
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func checkValue(t *testing.T, text string) {
	if end := ValueEnd(text, 0); end != len(text) {
		t.Fatalf("%s ends at %d", text, end)
	}
	switch c := Open(text); text[0] {
	case '"':
		if got, want := Unquote(text), decode[string](t, text); got != want {
			t.Fatalf("%s unquotes to %q, want %q", text, got, want)
		}
	case '[':
		for _, want := range decode[[]json.RawMessage](t, text) {
			if !c.More() || c.Item() != string(want) {
				t.Fatalf("%s lacks the item %s", text, want)
			}
			checkValue(t, string(want))
		}
		if c.More() {
			t.Fatalf("%s has an item too many", text)
		}
	case '{':
		checkObject(t, text)
	}
}

func checkObject(t *testing.T, text string) {
	var index Index
	index.Build(`{"stale":1}`)
	index.Build(text)
	walked := map[string]string{}
	for c := Open(text); c.More(); {
		key, value := c.Member()
		walked[Unquote(key)] = value
		checkValue(t, value)
	}
	members := decode[map[string]json.RawMessage](t, text)
	if _, ok := members["stale"]; !ok {
		members["stale"] = nil
	}
	for key, raw := range members {
		if want := string(raw); Field(text, key) != want || index.Field(key) != want || walked[key] != want {
			t.Fatalf("%s: %q is not read as %s", text, key, want)
		}
	}
}

func TestAppendQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"": `""`, "é😀<\x7f": "\"é😀<\x7f\"", "\"\\\n\t\x00\x1f": `"\"\\\n\t\u0000\u001f"`, "a\xffb\xc3": `"a�b�"`,
	} {
		if got := string(AppendQuoted(nil, text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
