package expr

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func jsonValue(text string) Value { return FromJSON([]byte(text)) }

func TestKindsAndAccessors(t *testing.T) {
	var kinds []Kind
	for item := range jsonValue(`[null,true,-1,1e2,"s",[],{}]`).Items() {
		kinds = append(kinds, item.Kind())
	}
	if want := []Kind{KindNull, KindBool, KindInt, KindFloat, KindString, KindList, KindMap}; !slices.Equal(kinds, want) {
		t.Errorf("got %v", kinds)
	}
	if n, ok := jsonValue("-9223372036854775808").Int(); !ok || n != math.MinInt64 {
		t.Errorf("got %d, %v", n, ok)
	}
	for _, text := range []string{"9223372036854775808", "1.0", `"1"`} {
		if n, ok := jsonValue(text).Int(); ok {
			t.Errorf("%s was read as the integer %d", text, n)
		}
	}
	if f, ok := jsonValue("3").Float(); !ok || f != 3 {
		t.Errorf("got %v, %v", f, ok)
	}
}

func TestBothFormsOfAMapReadAlike(t *testing.T) {
	text := jsonValue(`{"b\n":{"c":[1,2.50]},"a":null}`)
	built := Map(Member{"b\n", Map(Member{"c", List(Int(1), Float(2.5))})}, Member{"a", Null()})
	for _, v := range []Value{text, built} {
		var keys []string
		for key := range v.Members() {
			keys = append(keys, key)
		}
		list, _ := v.At("b\n.c")
		second, _ := list.Index(1)
		_, hasThird := list.Index(2)
		_, hasNull := v.Field("a")
		if !slices.Equal(keys, []string{"b\n", "a"}) || v.Len() != 2 || second.Text() != "2.5" || hasThird || !hasNull {
			t.Errorf("%v was misread", v)
		}
		if got := v.Text(); got != "{b\n={c=[1, 2.5]}, a=null}" {
			t.Errorf("got %q", got)
		}
	}
	if !text.Equal(built) || text.Equal(built.With("a", Int(0))) || text.Equal(built.Without("a")) {
		t.Error("Equal is wrong")
	}
}

func TestRewritingLeavesTheRestAlone(t *testing.T) {
	v := jsonValue(`{"z":1.10,"a":{"k":1e400,"j":2},"n":5}`)
	for want, got := range map[string]Value{
		`{"z":1.10,"a":{"k":1e400,"j":true},"n":5}`:         v.With("a.j", Bool(true)),
		`{"z":1.10,"a":{"k":1e400,"j":2},"n":{"m":"x"}}`:    v.With("n.m", String("x")),
		`{"z":1.10,"a":{"k":1e400,"j":2},"n":5,"a.j":null}`: v.WithField("a.j", Null()),
		`{"z":1.10,"a":{"j":2},"n":5}`:                      v.Without("a.k"),
		`{"z":1.10,"a":{"k":1e400,"j":2},"n":5}`:            v.Without("n.m"),
		`{"a":1}`:                                           jsonValue(`[1]`).With("a", Int(1)),
	} {
		if got.String() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestLayoutKeepsKeyOrder(t *testing.T) {
	layout := NewLayout("y.b", "x", "a", "y.a", "z")
	got := layout.AppendJSON([]byte("kept "), jsonValue(`{"z":1.10,"a":0}`), []Value{Int(1), Int(2), Int(3), Null(), Omitted()})
	if want := `kept {"z":1.10,"a":3,"y":{"b":1,"a":null},"x":2}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLayoutWritesWhatWithWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	paths := []string{"a", "b", "a.a", "a.b", "b.a", "a.b.c", "c", `"`}
	samples := []Value{Omitted(), Omitted(), Null(), Int(1), jsonValue(`{}`), jsonValue(`{"b":{"x":1.10},"q":[]}`), jsonValue(`{"c":1,"a":{"b":2}}`)}
	for range 5000 {
		random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		chosen, base := paths[:random.IntN(len(paths))], samples[random.IntN(len(samples))]
		want := base
		if base.Kind() != KindMap {
			want = Map()
		}
		var values []Value
		for _, path := range chosen {
			v := samples[random.IntN(len(samples))]
			if values = append(values, v); v.form != formOmitted {
				want = want.With(path, v)
			}
		}
		got := NewLayout(chosen...).AppendJSON(nil, base, values)
		if !json.Valid(got) || !FromJSON(got).Equal(want) {
			t.Fatalf("%v = %v over %v: got %s, want %v", chosen, values, base, got, want)
		}
	}
}
