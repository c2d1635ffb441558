package sbe_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

func TestCheckCompatible(t *testing.T) {
	const (
		types = `<enum name="e" encodingType="uint8"><validValue name="On">1</validValue></enum>` +
			`<composite name="p"><type name="mantissa" primitiveType="int32" presence="optional"/>` +
			`<type name="exponent" primitiveType="int8" presence="constant">-2</type></composite>`
		first = `<field name="a" type="uint32"/>`
		last  = `<field name="p" type="p" offset="8"/>`
		inner = `<field name="b" type="uint8"/>`
		group = `<group name="g">` + inner + `</group>`
		data  = `<data name="d" type="text"/>`

		newField = `<field name="n" type="uint8" sinceVersion="2"/>`
		newGroup = `<group name="n" sinceVersion="2"/>`
		newData  = `<data name="n" type="text" sinceVersion="2"/>`
	)
	text := schemaOf(types, first+`<field name="e" type="e"/>`+last+group+data)
	for _, c := range []struct{ from, to, want string }{
		{first, `<field name="a" type="uint32" description="Better words"/>`, ""},
		{last, last + newField, ""},
		{last, newField + last, ""}, // in padding
		{inner, inner + newField, ""},
		{data, data + newData, ""},
		{"</enum>", `<validValue name="Off">0</validValue></enum>`, ""},
		{`"char" length="0"`, `"char" length="0" characterEncoding="UTF-8"`, ""},

		{first, "", "M.a: the field was removed or renamed"},
		{first, newField + first, "M.a: the offset changed from 0 to 1"},
		{first, `<field name="a" type="int32"/>`, "M.a: the type changed from uint32 to int32"},
		{first, `<field name="a" type="uint32" presence="optional"/>`, "M.a: the presence changed from required to optional"},
		{first, `<field name="a" type="uint32" sinceVersion="1"/>`, "M.a: sinceVersion changed from 0 to 1"},
		{last, last + `<field name="n" type="uint8" sinceVersion="1"/>`, `M.n: it is new, but its sinceVersion says that stored messages of version 1 have it; give it sinceVersion="2"`},
		{`"On"`, `"Yes"`, `M.e: the value "On" was removed or renamed`},
		{`"On">1`, `"On">2`, `M.e: the value "On" is encoded differently`},
		{`encodingType="uint8"`, `encodingType="uint16"`, "M.e: the encoding type changed"},
		{">-2<", ">-3<", "M.p.exponent: the constant changed from -2 to -3"},
		{`presence="optional"`, `presence="optional" nullValue="0"`, "M.p.mantissa: the null value changed"},
		{"-2</type>", `-2</type><type name="x" primitiveType="int8"/>`, "M.p.x: the member was added"},
		{inner, `<field name="b" type="int8"/>`, "M.g.b: the type changed"},
		{group, newGroup + group, "M.g: the group was removed, renamed or moved"},
		{group, group + newGroup, "M.n: existing readers would take its bytes for what follows it"},
		{inner, inner + newData, "M.g.n: existing readers would take"},
		{inner, inner + newGroup, "M.g.n: existing readers would take"},
		{data, newData + data, "M.d: the data was removed, renamed or moved"},
		{`"numInGroup" primitiveType="uint32"`, `"numInGroup" primitiveType="uint8"`, "M.g: the layout of the group's header changed"},
		{`"length" primitiveType="uint32"`, `"length" primitiveType="uint8"`, "M.d: the layout of the length changed"},
		{`"char" length="0"`, `"uint8" length="0"`, "M.d: the character encoding changed"},
		{`"version" primitiveType="uint16"`, `"version" primitiveType="uint8"`, "M: the layout of the message header changed"},
		{`"M" id="1"`, `"M" id="2"`, "M: the template id changed from 1 to 2"},
		{`Schema id="1"`, `Schema id="2"`, "M: the schema id changed"},
		{`Schema id="1"`, `Schema byteOrder="bigEndian" id="1"`, "M: the byte order changed"},
		{`version="2"`, `version="0"`, "M: the schema's version fell from 1 to 0"},
	} {
		next := strings.Replace(text, `version="1"`, `version="2"`, 1)
		if !strings.Contains(next, c.from) {
			t.Fatalf("the schema has no %s", c.from)
		}
		older, newer := messageOf(t, text), messageOf(t, strings.Replace(next, c.from, c.to, 1))
		wantProblem(t, sbe.CheckCompatible(older, newer), c.want)
		if c.want == "" {
			readEachOther(t, older, newer, strings.Contains(c.to, newField), c.from == inner)
		}
	}
	withoutData := strings.Replace(text, data, "", 1)
	next := strings.NewReplacer(`version="1"`, `version="2"`, group, group+newGroup).Replace(withoutData)
	wantProblem(t, sbe.CheckCompatible(messageOf(t, withoutData), messageOf(t, next)), "")
}

// readEachOther checks what an accepted change promises.
func readEachOther(t *testing.T, older, newer *sbe.Message, hasNewField, inGroup bool) {
	t.Helper()
	const object = `{"a":1,"e":"On","p":{"mantissa":5,"exponent":-2},"g":[{"b":2},{"b":3}],"d":"end"}`
	richer := object
	if hasNewField && inGroup {
		richer = strings.ReplaceAll(object, `{"b"`, `{"n":9,"b"`)
	} else if hasNewField {
		richer = `{"n":9,` + object[1:]
	}
	payload, err := newer.FromJSON(nil, []byte(richer))
	wantProblem(t, err, "")
	if got, err := older.ToJSON(nil, payload); string(got) != object {
		t.Errorf("the older reader got %s, %v", got, err)
	}
	payload, err = older.FromJSON(nil, []byte(object))
	wantProblem(t, err, "")
	if got, err := newer.ToJSON(nil, payload); strings.ReplaceAll(string(got), `,"n":null`, "") != object {
		t.Errorf("the newer reader got %s, %v", got, err)
	}
}
