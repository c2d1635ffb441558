package sbe_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/sbetest"
)

func TestWhatEncodingTakes(t *testing.T) {
	m := sbetest.Everything(t)[0].Schema.Message("All")
	for given, want := range map[string]string{
		`"u64":"18446744073709551614"`: `"u64":18446744073709551614`,
		`"i64":9007199254740993`:       `"i64":9007199254740993`,
		`"i64":-1.20e3`:                `"i64":-1200`,
		`"i64":"0e999999999"`:          `"i64":0`,
		`"f32":"0.1"`:                  `"f32":0.1`,
		`"f32":"Infinity"`:             `"f32":"Infinity"`,
		`"code":1.50`:                  `"code":"1.50"`,
		`"code":""`:                    `"code":null`,
		`"c\u006fde":"\u0041\""`:       `"code":"A\""`,
		`"flag":0`:                     `"flag":"0"`,
		`"side":1`:                     `"side":"Buy"`,
		`"bits":["high"]`:              `"bits":{"low":false,"high":true}`,
		`"bits":{"low":true}`:          `"bits":{"low":true,"high":false}`,
		`"price":-1.5`:                 `"price":{"mantissa":-150,"exponent":-2}`,
		`"price":"12.3400"`:            `"price":{"mantissa":1234,"exponent":-2}`,
		`"price":{"mantissa":7}`:       `"price":{"mantissa":7,"exponent":-2}`,
		`"decimal":1.50`:               `"decimal":{"exponent":-2,"mantissa":150}`,
		`"decimal":7000000`:            `"decimal":{"exponent":6,"mantissa":7}`,
		`"later":null`:                 `"later":[]`,
		`"blob":"0A"`:                  `"blob":"0a"`,
	} {
		payload, err := m.FromJSON([]byte("kept"), []byte(" {"+given+"} "))
		if err != nil {
			t.Errorf("%s: %v", given, err)
			continue
		}
		got, err := m.ToJSON(payload[:4:4], payload[4:])
		if err != nil || !strings.HasPrefix(string(got), "kept{") || !strings.Contains(string(got), want) {
			t.Errorf("%s came back as %s, %v; want %s", given, got, err, want)
		}
	}
}

func TestWhatEncodingRefuses(t *testing.T) {
	m := sbetest.Everything(t)[0].Schema.Message("All")
	const leg = `{"floats":[1,2],"kind":1`
	for _, c := range []struct{ given, want string }{
		{`"i64":`, "All: the payload is not valid JSON"},
		{"\"code\":\"\xff\"", "All: the payload is not valid JSON"},
		{`"prise":1`, `All: there is no field "prise"; did you mean "price"?`},
		{`"i64":1,"i64":2`, "All.i64: the field is given twice"},
		{`"i64":1.5`, "All.i64: 1.5 is not a whole number"},
		{`"i64":true`, "All.i64: true is not a whole number"},
		{`"i64":"0x10"`, `All.i64: "0x10" is not a whole number`},
		{`"i64":9223372036854775808`, "to 9223372036854775807"},
		{`"i64":1e999999999`, "is not a whole number"},
		{`"u64":-1`, "All.u64: -1 is not a whole number from 0"},
		{`"u64":18446744073709551616`, "is not a whole number"},
		{`"u64":18446744073709551615`, "All.u64: 18446744073709551615 is how this field stores null"},
		{`"f32":1e39`, "All.f32: 1e39 is not a number that a float can hold"},
		{`"f32":1e-60`, "is not a number that a float can hold"},
		{`"percent":101`, "All.percent: 101 is not a whole number from 0 to 100"},
		{`"ratio":2`, "All.ratio: 2 is not a number from -1 to 1.5"},
		{`"code":"ABCDE"`, `All.code: "ABCDE" takes 5 bytes, and the field holds 4`},
		{`"code":"é"`, "has a character that US-ASCII lacks"},
		{`"latin":"東"`, "has a character that ISO-8859-1 lacks"},
		{`"code":"A\u0000B"`, "has a NUL"},
		{`"code":[]`, "All.code: an array is not text"},
		{`"pair":[1,2,3]`, "All.pair: the array has 3 elements, and must have 2"},
		{`"pair":[1,-6]`, "All.pair[1]: -6 is not"},
		{`"unit":2`, "All.unit: the field is the constant 1, not 2"},
		{`"side":"Sell"`, `All.side: "Sell" is not a value of side; use one of Buy, Z`},
		{`"bits":{"low":1}`, "All.bits.low: 1 is not true or false"},
		{`"bits":["hihg"]`, `All.bits[0]: "hihg" is not a choice of bits; did you mean "high"?`},
		{`"price":1.005`, "All.price: 1.005 has more digits than an exponent of -2 keeps"},
		{`"price":1e9`, "All.price: 1e9 is out of range"},
		{`"price":-21474836.48`, "is out of range"},
		{`"price":{"mantissa":1,"exponent":-3}`, "All.price.exponent: the field is the constant -2"},
		{`"decimal":{"exponent":-128,"mantissa":1}`, "the whole field would be read as null"},
		{`"outer":{}`, "All.outer.inner: the field is required"},
		{`"legs":{}`, "All.legs: an object is not an array"},
		{`"legs":[` + leg + `},{"floats":[1,2]}]`, "All.legs[1].kind: the field is required"},
		{`"legs":[` + leg + `,"note":"123456789"}]`, "All.legs[0].note: the value takes 9 bytes, and the field holds at most 8"},
		{`"legs":[` + leg + `,"marks":[` + strings.Repeat("{},", 500) + `{}]}]`, "501 entries of no bytes"},
		{`"later":[` + strings.Repeat(`{"n":1},`, 200) + `{"n":1}]`, "All.later[200]: the group holds at most 200 entries"},
		{`"blob":"xyz"`, `All.blob: "xyz" is not hexadecimal`},
	} {
		out, err := m.FromJSON([]byte("kept"), []byte("{"+c.given+"}"))
		wantProblem(t, err, c.want)
		if string(out) != "kept" {
			t.Errorf("%s left %q", c.given, out)
		}
	}
	_, err := m.FromJSON(nil, []byte("[]"))
	wantProblem(t, err, "All: an array is not an object")
}

func TestPaddingCannotAskForMuch(t *testing.T) {
	m := messageOf(t, schemaOf("", `<group name="g" blockLength="65535"/>`))
	_, err := m.FromJSON(nil, []byte(`{"g":[`+strings.Repeat("{},", 100_000)+`{}]}`))
	wantProblem(t, err, "M.g[1024]: the message would be larger than 64 MiB")
}

func TestOmittedFieldsCannotAskForMuch(t *testing.T) {
	m := messageOf(t, schemaOf(chain(16, "a", "b"), `<group name="g"><field name="c" type="c16"/></group>`))
	_, err := m.FromJSON(nil, []byte(`{"g":[`+strings.Repeat("{},", 1000)+`{}]}`))
	wantProblem(t, err, "the message would have more than 67108864 values")
}

func TestDecoding(t *testing.T) {
	const (
		header = "0000 0100 0100 0100 "
		group  = `<group name="g"><field name="a" type="uint16"/></group>`
		types  = `<enum name="e" encodingType="char"><validValue name="A">1</validValue></enum><type name="s" primitiveType="char" length="4"/>`
	)
	for _, c := range []struct{ body, payload, want string }{
		{group, "0000 01", "the message header takes 8 bytes, and the payload has 3 left"},
		{group, "0000 0100 0200 0100", "the payload has schema id 2, and the schema's is 1"},
		{group, "0000 0900 0100 0100", "template id 9, which schema 1 lacks"},
		{group, "ffff 0100 0100 0100", "M: the block takes 65535 bytes"},
		{group, header + "0200 ffffffff 0100", "M.g: the group claims 4294967295 entries"},
		{group, header + "0000 ffffffff", "M.g: the block length is 0, and the fields of version 1 take 2 bytes"},
		{group, header + "0000 00000000", `{"g":[]}`},
		{group, header + "0300 02000000 0100ff 0200ff eeee", `{"g":[{"a":1},{"a":2}]}`},
		{`<group name="g"/>`, header + "0000 02000000", `{"g":[{},{}]}`},
		{`<group name="g"/>`, header + "0000 ffffffff", "M.g: the group claims 4294967295 entries of no bytes"},
		{`<group name="g"><group name="h"/></group>`, header + "0000 02000000 0000 14000000 0000 14000000", "M.g[1].h: the group claims 20 entries of no bytes"},
		{`<group name="g" sinceVersion="1"/><data name="d" type="text" sinceVersion="1"/>`, "0000 0100 0100 0000", `{"g":null,"d":null}`},
		{`<data name="d" type="text"/>`, header + "ffffffff 41", "M.d: the data takes 4294967295 bytes, and the payload has 1 left"},
		{`<field name="a" type="s"/>`, "0400 0100 0100 0100 1bff0041", "{\"a\":\"\\u001b\ufffd\"}"},
		{`<field name="a" type="e"/><field name="b" type="e"/><field name="c" type="e"/>`, "0300 0100 0100 0200 42 41 00", `{"a":"B","b":65,"c":null}`},
	} {
		payload, _ := hex.DecodeString(strings.ReplaceAll(c.payload, " ", ""))
		got, err := messageOf(t, schemaOf(types, c.body)).ToJSON(nil, payload)
		if c.want[0] != '{' {
			wantProblem(t, err, c.want)
		} else if string(got) != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func TestConstantsCannotAskForMuch(t *testing.T) {
	m := messageOf(t, schemaOf(`<type name="c" primitiveType="char" presence="constant">`+strings.Repeat("x", 100_000)+`</type>`,
		`<group name="g" blockLength="1"><field name="c" type="c"/></group>`))
	payload, err := m.FromJSON(nil, []byte(`{"g":[`+strings.Repeat("{},", 9999)+`{}]}`))
	wantProblem(t, err, "")
	_, err = m.ToJSON(nil, payload)
	wantProblem(t, err, "would be over 256 times its size")
}

func TestPrintingTextCostsNoAllocation(t *testing.T) {
	m := messageOf(t, schemaOf(`<type name="line" primitiveType="char" length="80"/>`, `<field name="note" type="line"/>`))
	allocations := func(note string) float64 {
		payload, err := m.FromJSON(nil, []byte(`{"note":"`+note+`"}`))
		wantProblem(t, err, "")
		out := make([]byte, 0, 256)
		return testing.AllocsPerRun(1000, func() { _, _ = m.ToJSON(out, payload) })
	}
	if short, long := allocations("x"), allocations(strings.Repeat("x", 80)); long > short {
		t.Errorf("%v allocations for long text, and %v for short", long, short)
	}
}

func BenchmarkJSON(b *testing.B) {
	schema, err := sbe.Load("../../../examples/sbe/quote/quote.xml")
	if err != nil {
		b.Fatal(err)
	}
	m := schema.Message("Quote")
	object := []byte(`{"time":1767225600123456789,"symbol":"EUR/USD","bid":1.0841,"ask":1.0843,"bidSize":1000000,"askSize":2500000,"state":"Firm"}`)
	payload, _ := m.FromJSON(nil, object)
	run := func(convert func(dst, from []byte) ([]byte, error), from []byte) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			var out []byte
			for b.Loop() {
				if out, err = convert(out[:0], from); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("from", run(m.FromJSON, object))
	b.Run("to", run(m.ToJSON, payload))
}
