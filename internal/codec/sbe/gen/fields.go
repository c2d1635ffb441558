package gen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

// field is a field of a block or a member of a composite. The code for both
// reads and writes a slice named b.
type field struct {
	*sbe.Field
	id    string // in Go
	place string // the expression for it, such as m.Bid
	path  string // in the schema, for errors
}

func (f field) onWire() bool { return f.Size() > 0 }

func nameFields(fields []*sbe.Field, ids scope, receiver, prefix string) []field {
	named := make([]field, len(fields))
	for i, f := range fields {
		id := ids.claim(f.Name)
		named[i] = field{f, id, receiver + "." + id, prefix + f.Name}
	}
	return named
}

func (g *generator) fieldType(f field) string {
	if isWrapped(f.Field) {
		g.usesOptional = true
		return "Optional[" + g.goType(f.Type) + "]"
	}
	return g.goType(f.Type)
}

func (g *generator) structFields(fields []field) {
	for _, f := range fields {
		if f.Constant != nil {
			continue
		}
		bounds := ""
		if hasRange(f.Type) {
			bounds = "From " + span(f.Type)
		}
		g.line("%s %s%s", f.id, g.fieldType(f), remark(f.Description, bounds, since(f.Since)))
	}
}

func span(t *sbe.Type) string { return t.Primitive.Format(t.Min) + " to " + t.Primitive.Format(t.Max) }

// constants writes a method for each field whose value the schema fixes.
func (g *generator) constants(receiver string, fields []field) {
	for _, f := range fields {
		if f.Constant == nil {
			continue
		}
		g.doc(f.Description, "%s returns a constant", f.id)
		if f.Type.Kind == sbe.Text {
			g.line("func (%s) %s() string { return %q }", receiver, f.id, f.Constant.Text)
		} else {
			g.line("func (%s) %s() %s { return %s }", receiver, f.id, g.goType(f.Type), g.literal(f.Type.Primitive, f.Constant.Bits))
		}
	}
}

func at(offset int) string { return strconv.Itoa(offset) }

// element returns the offset of element i of an array.
func element(f field) string { return fmt.Sprintf("%d+%d*i", f.Offset, f.Type.Primitive.Size) }

func load(size int, offset string) string {
	if size == 1 {
		return "b[" + offset + "]"
	}
	return fmt.Sprintf("order.Uint%d(b[%s:])", 8*size, offset)
}

func store(size int, offset, bits string) string {
	if size == 1 {
		return "b[" + offset + "] = " + bits
	}
	return fmt.Sprintf("order.PutUint%d(b[%s:], %s)", 8*size, offset, bits)
}

func bytesOf(offset, size int) string { return fmt.Sprintf("b[%d:%d]", offset, offset+size) }

// loadValue returns the expression for one value of t, or one of its elements.
func (g *generator) loadValue(t *sbe.Type, offset string) string {
	bits := load(t.Primitive.Size, offset)
	switch {
	case t.Kind == sbe.Enum || t.Kind == sbe.Set:
		return g.goType(t) + "(" + bits + ")"
	case t.Primitive.Class == sbe.Float:
		g.usesMath = true
		return fmt.Sprintf("math.Float%dfrombits(%s)", 8*t.Primitive.Size, bits)
	case t.Primitive.Class == sbe.Signed:
		return t.Primitive.Name + "(" + bits + ")"
	}
	return bits
}

func (g *generator) storeValue(t *sbe.Type, offset, value string) string {
	switch width := 8 * t.Primitive.Size; {
	case t.Primitive.Class == sbe.Float:
		g.usesMath = true
		value = fmt.Sprintf("math.Float%dbits(%s)", width, value)
	case t.Kind == sbe.Enum || t.Kind == sbe.Set || t.Primitive.Class == sbe.Signed:
		value = fmt.Sprintf("uint%d(%s)", width, value)
	}
	return store(t.Primitive.Size, offset, value)
}

func (g *generator) nullBytes(t *sbe.Type) []byte {
	null := make([]byte, t.Size)
	t.PutNull(g.schema.Order, null)
	return null
}

// isNull returns the condition that the field's bytes hold null.
func (g *generator) isNull(f field) string {
	leaf, offset := f.Type.Leading()
	offset += f.Offset
	switch {
	case leaf.Length != 1:
		return fmt.Sprintf("string(%s) == %+q", bytesOf(offset, leaf.Size), g.nullBytes(leaf))
	case leaf.Primitive.IsNaN(leaf.Null):
		return "math.IsNaN(float64(" + g.loadValue(leaf, at(offset)) + "))"
	}
	return load(leaf.Size, at(offset)) + " == " + unsigned(leaf.Null)
}

// putFields writes the code that encodes fields. An error follows the words of fail.
func (g *generator) putFields(fields []field, fail string) {
	for _, f := range fields {
		switch t := f.Type; {
		case !f.onWire():
		case !isWrapped(f.Field):
			g.put(f, f.place, fail)
		default:
			g.line("if %s.Valid {", f.place)
			g.put(f, f.place+".Value", fail)
			g.line("if %s {\n%sreadsAsNull(%q)\n}\n} else {", g.isNull(f), fail, f.path)
			if t.Length == 1 {
				g.line("%s\n}", store(t.Size, at(f.Offset), unsigned(t.Null)))
			} else {
				g.line("copy(%s, %+q)\n}", bytesOf(f.Offset, t.Size), g.nullBytes(t))
			}
		}
	}
}

func (g *generator) put(f field, value, fail string) {
	switch t := f.Type; {
	case t.Kind == sbe.Composite && g.canRefuse(t):
		g.line("if err := %s.put(%s); err != nil {", value, bytesOf(f.Offset, t.Size))
		g.line("%sfmt.Errorf(\"%%s.%%w\", %q, err)\n}", fail, f.path)
	case t.Kind == sbe.Composite:
		g.line("%s.put(%s)", value, bytesOf(f.Offset, t.Size))
	case t.Kind == sbe.Text && !isChar(t):
		g.line("copy(%s, %s[:])", bytesOf(f.Offset, t.Size), value)
	case t.Kind == sbe.Array:
		g.line("for i, v := range &%s {", value)
		g.check(f, "v", fail)
		g.line("%s\n}", g.storeValue(t, element(f), "v"))
	default:
		g.check(f, value, fail)
		g.line("%s", g.storeValue(t, at(f.Offset), value))
	}
}

// check writes the code that refuses a value which the schema rules out.
func (g *generator) check(f field, value, fail string) {
	t := f.Type
	if t.Kind == sbe.Enum {
		g.line("if !%s.Known() {\n%srefuse(%q, %[1]s, \"is not a value of the enum\")\n}", value, fail, f.path)
	}
	if !hasRange(t) {
		return
	}
	var outside []string
	least, greatest := t.Primitive.Range()
	if t.Min != least {
		outside = append(outside, value+" < "+g.literal(t.Primitive, t.Min))
	}
	if t.Max != greatest {
		outside = append(outside, value+" > "+g.literal(t.Primitive, t.Max))
	}
	condition := strings.Join(outside, " || ")
	if t.Kind == sbe.Array && f.Optional { // some elements may be null
		condition = fmt.Sprintf("(%s) && %s != %s", condition, value, g.literal(t.Primitive, t.Null))
	}
	g.line("if %s {\n%srefuse(%q, %s, %q)\n}", condition, fail, f.path, value, "is not from "+span(t))
}

// getFields writes the code that decodes fields.
func (g *generator) getFields(fields []field) {
	for _, f := range fields {
		if !f.onWire() {
			continue
		}
		zero := g.fieldType(f) + "{}"
		if t := f.Type; !isWrapped(f.Field) && t.Length == 1 {
			zero = "0"
		}
		g.ifKnown(f.Since, f.place+" = "+zero, func() {
			if !isWrapped(f.Field) {
				g.get(f, f.place)
				return
			}
			g.get(f, f.place+".Value")
			g.line("%s.nullIf(%s)", f.place, g.isNull(f))
		})
	}
}

func (g *generator) get(f field, place string) {
	switch t := f.Type; {
	case t.Kind == sbe.Composite:
		g.line("%s.get(%s)", place, bytesOf(f.Offset, t.Size))
	case t.Kind == sbe.Text && !isChar(t):
		g.line("%s = %s(%s)", place, g.goType(t), bytesOf(f.Offset, t.Size))
	case t.Kind == sbe.Array:
		g.line("for i := range %[1]s {\n%[1]s[i] = %[2]s\n}", place, g.loadValue(t, element(f)))
	default:
		g.line("%s = %s", place, g.loadValue(t, at(f.Offset)))
	}
}
