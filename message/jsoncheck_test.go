package message_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/message"
)

func TestBadJSONNamesThePlace(t *testing.T) {
	for text, want := range map[string]int{
		``: 0, `{"a":1,}`: 7, `{a:1}`: 1, `[1 2]`: 3, `01`: 1, `1.`: 2, `-`: 1, `1e`: 2, `"abc`: 0, "\"a\tb\"": 2,
		`"\x"`: 2, `"\u12g4"`: 5, "\"12345678\xff\"": 9, `nul`: 0, `{} {}`: 3, `[1}`: 2, `{"a" 1}`: 5,
		strings.Repeat("[", 513) + strings.Repeat("]", 513): 512,
	} {
		_, err := message.ParseJSON([]byte(text))
		if syntax, ok := errors.AsType[*message.SyntaxError](err); !ok || syntax.Offset != want {
			t.Errorf("%.20q: got %v, want offset %d", text, err, want)
		}
	}
}

func TestCompactJSONIsCheckedWithoutACopy(t *testing.T) {
	text := []byte(`{"origin":"DTW","delay":-66.5e3,"tags":["a",null,true]}` + "\r\n")
	if n := testing.AllocsPerRun(10, func() { _, _ = message.ParseJSON(text) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{` {"a" : [1, -0.5E+7, "x y\\\"\u00e9é", {}, [ ]], "b":null} `, `"0123456789 \n"`, `1e5`, `tru`, "\"\xc3\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > message.MaxJSONDepth {
			return
		}
		var want bytes.Buffer
		valid := json.Compact(&want, text) == nil && utf8.Valid(text)
		got, err := message.ParseJSON(text)
		if valid != (err == nil) || valid && got.String() != want.String() {
			t.Fatalf("%q: got %q, %v; want %q, valid %v", text, got, err, &want, valid)
		}
	})
}
