package sbe_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

const commonTypes = `<types>` +
	`<composite name="messageHeader"><type name="blockLength" primitiveType="uint16"/><type name="templateId" primitiveType="uint16"/>` +
	`<type name="schemaId" primitiveType="uint16"/><type name="version" primitiveType="uint16"/></composite>` +
	`<composite name="groupSizeEncoding"><type name="blockLength" primitiveType="uint16"/><type name="numInGroup" primitiveType="uint32"/></composite>` +
	`<composite name="text"><type name="length" primitiveType="uint32"/><type name="varData" primitiveType="char" length="0"/></composite>` +
	`</types>`

// schemaOf has types on line 2, and the body of message M on line 4.
func schemaOf(types, body string) string {
	return `<messageSchema id="1" version="1">` + commonTypes + "<types>\n" + types + "\n</types><message name=\"M\" id=\"1\">\n" + body + "\n</message></messageSchema>"
}

func messageOf(t testing.TB, text string) *sbe.Message {
	t.Helper()
	schema, err := sbe.Parse("s.xml", text)
	if err != nil {
		t.Fatal(err)
	}
	return schema.Messages[0]
}

// wantProblem wants an error that has this text, or none if it is "".
func wantProblem(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}

// chain returns composites c0 to cN, each made of the one before.
func chain(n int, members ...string) string {
	types := `<type name="c0" primitiveType="uint8" presence="constant">1</type>`
	for i := range n {
		types += fmt.Sprintf(`<composite name="c%d">`, i+1)
		for _, m := range members {
			types += fmt.Sprintf(`<ref name="%s" type="c%d"/>`, m, i)
		}
		types += `</composite>`
	}
	return types
}

func TestProblemsInASchema(t *testing.T) {
	const a = `<field name="a" type="uint32"/>`
	good := schemaOf("", a)
	for _, c := range []struct{ text, want string }{
		{"", "s.xml:1:1: there is no XML element"},
		{"<types/>", "s.xml:1:1: the top element is <types>"},
		{good + "<more/>", "this is a second"},
		{"<!DOCTYPE x [<!ENTITY e SYSTEM 'e.xml'>]>" + good, "s.xml:1:1: a schema may not have a DOCTYPE"},
		{strings.Repeat("<a>", 40), "nested more than 32 deep"},
		{`<a id="1" id="2"/>`, `the attribute "id" is given twice`},
		{"<a>" + strings.Repeat("<b/>", 1<<18) + "</a>", "more than 262144 elements"},
		{good + strings.Repeat(" ", sbe.MaxSchemaBytes), "larger than 4 MiB"},
		{`<?xml version="1.0" encoding="EBCDIC"?>` + good, `1:31: the file's encoding "EBCDIC"`},
		{schemaOf("é\xff", ""), "s.xml:2:2: the text is not UTF-8"},
		{strings.Replace(good, `id="1"`, `id="65536"`, 1), "from 0 to 65535"},
		{strings.Replace(good, `id="1"`, `id="1" byteOrder="big"`, 1), `"big" is not a byte order`},
		{strings.Replace(good, `id="1"`, `id="1" headerType="text"`, 1), `unsigned integer named "blockLength"`},
		{strings.Replace(good, `"M" id="1"`, `"M" id="70000"`, 1), "3:9: the message's id is 70000, and its header holds at most 65535"},
		{strings.Replace(good, `"M"`, `"M" blockLength="3"`, 1), "blockLength is 3, and the fields take 4 bytes"},
		{strings.Replace(good, `</message>`, `</message><message name="N" id="1"/>`, 1), `"M" and "N" both have the id 1`},
		{schemaOf(`  <xi:include href="x.xml"/>`, ""), "s.xml:2:3: a schema that is sent as text may not include a file"},
		{schemaOf("", `<field name="a" type=uint8/>`), "s.xml:4:1: this is not well-formed XML"},
		{schemaOf("", `  <field name="a" type="unit8"/>`), `s.xml:4:3: there is no type "unit8"; did you mean`},
		{schemaOf("", `<field type="uint8"/>`), "4:1: <field> has no name"},
		{schemaOf("", `<field name="a&#10;b" type="uint8"/>`), "must be printable"},
		{schemaOf("", `<feild name="a"/>`), "<feild> does not belong in <message>"},
		{schemaOf("", a+a), `4:32: the name "a" is used twice`},
		{schemaOf("", a+`<field name="b" type="uint8" offset="3"/>`), "what comes before it ends at 4"},
		{schemaOf("", `<field name="a" type="uint16" offset="65535"/>`), "ends past 65535 bytes"},
		{schemaOf("", `<group name="g"/>`+a), `field "a" is out of order`},
		{schemaOf("", `<data name="d" type="uint8"/>`), `type "uint8" must be a composite`},
		{schemaOf("", `<field name="a" type="uint8" sinceVersion="2"/>`), "sinceVersion is 2 in a schema of version 1"},
		{schemaOf("", `<field name="a" type="uint8" presence="constant"/>`), "the constant has no value"},
		{schemaOf("", `<field name="a" type="uint8" presence="constant" valueRef="text.length"/>`), "not a value of an enum"},
		{schemaOf(`<type name="t" primitiveType="int8" nullValue="128"/>`, ""), `2:1: "128" is not a value of int8`},
		{schemaOf(`<type name="t" primitiveType="int8" minValue="1" maxValue="-1"/>`, ""), "no value lies between"},
		{schemaOf(`<type name="t" primitiveType="int64" length="9000"/>`, ""), "from 0 to 8191"},
		{schemaOf(`<type name="t" primitiveType="char" characterEncoding="x"/>`, ""), `encoding "x" is not supported`},
		{schemaOf(`<type name="text" primitiveType="char"/>`, ""), `two types named "text"`},
		{schemaOf(`<enum name="e" encodingType="float"/>`, ""), "cannot be the encodingType"},
		{schemaOf(`<enum name="e" encodingType="e"/>`, ""), "in terms of itself"},
		{schemaOf(`<set name="s" encodingType="uint8"><choice name="c">8</choice></set>`, ""), "uint8 has no bit 8"},
		{schemaOf(`<composite name="c"><ref name="r" type="c"/></composite>`, ""), "2:21: type \"c\" is defined in terms of itself"},
		{schemaOf(chain(40, "a"), ""), "types are nested more than 32 deep"},
		{schemaOf(chain(30, "a", "b", "c", "d", "e"), `<field name="a" type="c30"/>`), "more than 262144 values"},
	} {
		_, err := sbe.Parse("s.xml", c.text)
		wantProblem(t, err, c.want)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := schemaOf("", `<field name="é" type="uint8"/>`)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + text)
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(text, "é", "\xe9"),
		wide,
	} {
		m := messageOf(t, saved)
		if again := messageOf(t, m.Schema.Text); m.Fields[0].Name != "é" || again.Fields[0].Name != "é" {
			t.Errorf("the field is %q, and then %q", m.Fields[0].Name, again.Fields[0].Name)
		}
	}
}

func TestIncludes(t *testing.T) {
	outside := t.TempDir()
	folder := filepath.Join(outside, "schemas")
	include := func(href string) string { return `<xi:include href="` + href + `"/>` }
	write := func(name, text string) string {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const id = `<type name="id" primitiveType="uint8"/>`
	secret := write("../secret.xml", id)
	write("parts/types.xml", `<?xml version="1.0"?>`+"\n<types>"+include("id.xml")+"</types>")
	write("parts/id.xml", id)
	write("loop.xml", "<types>"+include("./loop.xml")+"</types>")
	write("bad.xml", "<types>\n\n <type name=\"id\" primitiveType=\"byte\"/></types>")
	write("empty.xml", "<types/>")
	write("many.xml", "<types>"+strings.Repeat(include("empty.xml"), 64)+"</types>")
	write("big.xml", "<types>"+strings.Repeat(" ", sbe.MaxSchemaBytes-100)+"</types>")
	load := func(href string) (*sbe.Schema, error) {
		return sbe.Load(write("s.xml", schemaOf(include(href), `<field name="a" type="id"/>`)))
	}

	schema, err := load("parts/types.xml")
	if err != nil {
		t.Fatal(err)
	}
	if m := messageOf(t, schema.Text); m.BlockLength != 1 {
		t.Errorf("the block has %d bytes, want 1", m.BlockLength)
	}
	_, err = sbe.Load(write("top.xml", include("s.xml")))
	wantProblem(t, err, "")

	refused := map[string]string{
		"../secret.xml":          "s.xml:2:1: the include \"../secret.xml\" is not beside the schema",
		"parts/../parts/id.xml":  "is not beside the schema",
		filepath.ToSlash(secret): "is not beside the schema",
		"file:secret.xml":        "is not beside the schema",
		`..\secret.xml`:          "is not beside the schema",
		"missing.xml":            `s.xml:2:1: cannot include "missing.xml"`,
		"parts":                  "not a regular file",
		"":                       "has no href",
		"loop.xml":               "loop.xml:1:8: \"./loop.xml\" includes itself",
		"bad.xml":                `bad.xml:3:2: "byte" is not a primitive type`,
		"many.xml":               "more than 64 includes",
		"big.xml":                "larger than 4 MiB",
	}
	if os.Symlink("../secret.xml", filepath.Join(folder, "link.xml")) == nil && os.Symlink("..", filepath.Join(folder, "up")) == nil {
		refused["link.xml"], refused["up/secret.xml"] = "cannot include", "cannot include"
	}
	for href, want := range refused {
		_, err := load(href)
		wantProblem(t, err, want)
	}
}

func TestDescribe(t *testing.T) {
	m := messageOf(t, schemaOf(
		`<type name="code" primitiveType="char" length="3"/><enum name="e" encodingType="uint8"><validValue name="On">1</validValue></enum>`,
		`<field name="a" type="code" description="A code" presence="optional"/><field name="c" type="e" presence="constant" valueRef="e.On"/>`+
			`<group name="g"><field name="b" type="e"/></group><data name="d" type="text" sinceVersion="1"/>`))
	got, _ := json.Marshal(m.Describe())
	const want = `[{"name":"a","type":"char[3]","description":"A code","optional":true},{"name":"c","type":"enum","constant":"On"},` +
		`{"name":"g","type":"group","fields":[{"name":"b","type":"enum","values":["On"]}]},{"name":"d","type":"text","sinceVersion":1}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
