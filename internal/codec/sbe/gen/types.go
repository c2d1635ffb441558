package gen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

func primitiveType(p sbe.Primitive) string {
	switch p.Class {
	case sbe.Char:
		return "byte"
	case sbe.Float:
		return "float" + strconv.Itoa(8*p.Size)
	}
	return p.Name
}

func isChar(t *sbe.Type) bool { return t.Kind == sbe.Text && t.Length == 1 }

// goType returns the Go type for t, and sees that it will be declared.
func (g *generator) goType(t *sbe.Type) string {
	switch {
	case t.Kind == sbe.Number || isChar(t):
		return primitiveType(t.Primitive)
	case t.Kind == sbe.Array:
		return fmt.Sprintf("[%d]%s", t.Length, primitiveType(t.Primitive))
	case g.typeNames[t] == "":
		g.typeNames[t] = g.names.claim(t.Name)
		g.types = append(g.types, t)
	}
	return g.typeNames[t]
}

// literal returns a Go expression for a value.
func (g *generator) literal(p sbe.Primitive, bits uint64) string {
	if p.Class == sbe.Char && bits >= ' ' && bits <= '~' {
		return strconv.QuoteRune(rune(bits))
	}
	text := p.Format(bits)
	if text[0] == '"' || text == "-0" { // Go has no constant for these
		g.usesMath = true
		return fmt.Sprintf("math.Float%dfrombits(%#x)", 8*p.Size, bits)
	}
	return text
}

func (g *generator) declare(t *sbe.Type) {
	name := g.typeNames[t]
	switch t.Kind {
	case sbe.Text:
		g.text(t, name)
	case sbe.Enum:
		g.enum(t, name)
	case sbe.Set:
		g.set(t, name)
	default:
		g.composite(t, name)
	}
}

func (g *generator) text(t *sbe.Type, name string) {
	g.doc(t.Description, "%s is %s text, padded with NULs", name, t.Charset.Name)
	g.line("type %s [%d]byte", name, t.Length)
	if t.Charset != sbe.ASCII && t.Charset != sbe.UTF8 {
		return // its bytes are not a Go string's
	}
	g.usesText = true
	constructor := g.names.claim("New" + name)
	g.doc("", "%s returns text as a %s, or an error if it does not fit", constructor, name)
	g.line("func %s(text string) (t %s, err error) {", constructor, name)
	g.line("err = setText(t[:], %q, text, %t)\nreturn t, err\n}", t.Name, t.Charset == sbe.ASCII)
	g.doc("", "String returns the text without its padding")
	g.line("func (t %s) String() string { return string(beforeNUL(t[:])) }", name)
}

// values declares a constant for each of an enum's values or a set's choices.
func (g *generator) values(t *sbe.Type, name string, value func(bits uint64) string) (ids []string) {
	g.line("type %s %s", name, primitiveType(t.Primitive))
	g.doc("", "The values of %s", name)
	g.line("const (")
	for _, v := range t.Values {
		id := g.names.claim(name + " " + v.Name)
		g.line("%s %s = %s%s", id, name, value(v.Bits), remark(v.Description))
		ids = append(ids, id)
	}
	g.line(")")
	return ids
}

func (g *generator) enum(t *sbe.Type, name string) {
	g.doc(t.Description, "%s is an enum", name)
	ids := g.values(t, name, func(bits uint64) string { return g.literal(t.Primitive, bits) })

	g.doc("", "Known reports whether this version of the schema has the value. A newer writer may send others")
	g.line("func (e %s) Known() bool {", name)
	if len(ids) > 0 {
		var cases []string
		for some := range slices.Chunk(ids, 4) {
			cases = append(cases, strings.Join(some, ", "))
		}
		g.line("switch e {\ncase %s:\nreturn true\n}", strings.Join(cases, ",\n"))
	}
	g.line("return false\n}")

	g.doc("", "String returns the value's name in the schema")
	g.line("func (e %s) String() string {\nswitch e {", name)
	for i, v := range t.Values {
		g.line("case %s:\nreturn %q", ids[i], v.Name)
	}
	g.line("}\nreturn fmt.Sprintf(\"%s(%%d)\", %s(e))\n}", name, primitiveType(t.Primitive))
}

func (g *generator) set(t *sbe.Type, name string) {
	g.doc(t.Description, "%s is a set of choices, joined with |", name)
	g.values(t, name, func(bit uint64) string { return fmt.Sprint("1 << ", bit) })
	g.doc("", "Has reports whether all the choices are on")
	g.line("func (s %[1]s) Has(choices %[1]s) bool { return s&choices == choices }", name)
}

func (g *generator) composite(t *sbe.Type, name string) {
	fields := nameFields(t.Members, newScope(), "c", "")
	g.doc(t.Description, "%s is a composite", name)
	g.line("type %s struct {", name)
	g.structFields(fields)
	g.line("}")
	g.constants(name, fields)

	if g.canRefuse(t) {
		g.line("\nfunc (c *%s) put(b []byte) error {", name)
		g.putFields(fields, "return ")
		g.line("return nil\n}")
	} else {
		g.line("\nfunc (c *%s) put(b []byte) {", name)
		g.putFields(fields, "")
		g.line("}")
	}
	g.line("\nfunc (c *%s) get(b []byte) {", name)
	g.getFields(fields)
	g.line("}")
}

// canRefuse reports whether some value of t's Go type does not fit t.
func (g *generator) canRefuse(t *sbe.Type) bool {
	can, known := g.refusals[t]
	if !known {
		can = t.Kind == sbe.Enum || hasRange(t) || slices.ContainsFunc(t.Members, func(m *sbe.Field) bool {
			return m.Size() > 0 && (isWrapped(m) || g.canRefuse(m.Type))
		})
		g.refusals[t] = can
	}
	return can
}

func hasRange(t *sbe.Type) bool {
	if t.Kind != sbe.Number && t.Kind != sbe.Array {
		return false
	}
	least, greatest := t.Primitive.Range()
	return t.Min != least || t.Max != greatest
}

// isWrapped reports whether the field's Go type is an Optional. Text and sets
// need none, as they are null when they are empty.
func isWrapped(f *sbe.Field) bool {
	if !f.Optional {
		return false
	}
	if f.Type.Kind == sbe.Text {
		return isChar(f.Type)
	}
	leaf, _ := f.Type.Leading()
	return leaf.Kind != sbe.Set && leaf.Kind != sbe.Composite
}

// unsigned returns the bits of a value in hexadecimal, or in decimal if they are few.
func unsigned(bits uint64) string {
	if bits < math.MaxInt8 {
		return strconv.FormatUint(bits, 10)
	}
	return fmt.Sprintf("%#x", bits)
}
