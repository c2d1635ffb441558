package jsonscan

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const flight = `{"id":123456,"date":"2030-03-01T10:12:00Z","carrier":"Example Air","tail":"N123EX","origin":"ATL",` +
	`"destination":"BOS","distance":1200,"delay":74,"cancelled":false,"crew":{"pilots":2,"cabin":4}}`

var samples = []string{
	flight, `{}`, `[]`, `0`, `-0.5E+7`, `12345678901234567890.123456789e-3`, `"0123456789 \n!#\u00e9é€😀\\"`, `null`,
	`{"":[1,-20,true,{"a":[[],{}]}],"é":"x","b":null,"b":1e5}`, `{"a\"b":1,"c":{"\n":2}}`, `[{"a":10},"a",0.1]`,
}

// check holds Compact to the standard library's verdict, and to its list of members.
func check(t *testing.T, text []byte) (accepted bool) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > MaxDepth {
		return false
	}
	var compact bytes.Buffer
	want := json.Compact(&compact, text) == nil && utf8.Valid(text) && compact.Len() == len(text)
	members := Members{List: make([]Member, 1)}
	if accepted = Compact(text, &members); accepted != want || Compact(text, nil) != want {
		t.Fatalf("%q: accepted is %v", text, accepted)
	}
	if !accepted || !members.Complete {
		if accepted && text[0] == '{' && !bytes.Contains(text, []byte(`\`)) && len(members.List) < MaxMembers {
			t.Fatalf("%s has no list of members", text)
		}
		return accepted
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		t.Fatalf("%s has members", text)
	}
	for _, m := range members.List {
		var value json.RawMessage
		key, _ := decoder.Token()
		if err := decoder.Decode(&value); err != nil || key != string(text[m.KeyStart:m.KeyEnd]) || !bytes.Equal(value, text[m.KeyEnd+2:m.End]) {
			t.Fatalf("%s: %v is not the member %q", text, m, key)
		}
	}
	if decoder.More() {
		t.Fatalf("%s has more than %d members", text, len(members.List))
	}
	return true
}

func TestEachByteInEachPlaceIsJudgedAsTheStandardLibraryDoes(t *testing.T) {
	for _, sample := range samples[1:] {
		for i := range len(sample) {
			check(t, []byte(sample[:i]))
			for c := range 256 {
				text := []byte(sample)
				text[i] = byte(c)
				check(t, text)
			}
		}
	}
}

func TestSplicedTextIsJudgedAsTheStandardLibraryDoes(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 20000 {
		a, b := samples[random.IntN(len(samples))], samples[random.IntN(len(samples))]
		from, cut := random.IntN(len(b)), random.IntN(len(a))
		if check(t, []byte(a[:cut]+b[from:min(len(b), from+random.IntN(6))]+a[min(len(a), cut+random.IntN(4)):])) {
			accepted++
		}
	}
	if accepted < 2000 {
		t.Errorf("only %d were valid", accepted)
	}
}

func TestItsLimits(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth)) }
	if !Compact(nested(MaxDepth), nil) || Compact(nested(MaxDepth+1), nil) {
		t.Errorf("the deepest nesting is not %d", MaxDepth)
	}
	for _, count := range []int{MaxMembers, MaxMembers + 1} {
		var members Members
		text := "{" + strings.Join(slices.Repeat([]string{`"a":1`}, count), ",") + "}"
		if !Compact([]byte(text), &members) || members.Complete != (count == MaxMembers) || len(members.List) > MaxMembers {
			t.Errorf("%d members are listed as %d, complete %v", count, len(members.List), members.Complete)
		}
	}
}

func FuzzCompact(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, text []byte) { check(t, text) })
}

func BenchmarkCompact(b *testing.B) {
	for name, text := range map[string][]byte{
		"flight": []byte(flight),
		"trade":  []byte(`{"id":1234567,"change":-1234568,"quantity":250,"price":104,"note":"` + strings.Repeat("x", 59) + `"}`),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for members := new(Members); b.Loop(); {
				Compact(text, members)
			}
		})
	}
}
