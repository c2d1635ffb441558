package gen

import (
	"fmt"
	"math"
	"slices"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

// record is the struct for a message or a group's entry.
type record struct {
	*sbe.Body
	name    string // in Go
	path    string // in the schema, for errors
	fields  []field
	groups  []group
	dataIDs []string
}

type group struct {
	*sbe.Group
	id    string
	entry *record
}

func (g *generator) newRecord(b *sbe.Body, name, path string) *record {
	ids := newScope("AppendBinary", "UnmarshalBinary", "PayloadType", "SBESchema")
	r := &record{Body: b, name: name, path: path, fields: nameFields(b.Fields, ids, "m", path+".")}
	for _, gr := range b.Groups {
		id := ids.claim(gr.Name)
		entry := g.newRecord(&gr.Body, g.names.claim(name+id+"Entry"), path+"."+gr.Name)
		r.groups = append(r.groups, group{gr, id, entry})
		g.usesGroups = true
	}
	for _, d := range b.Data {
		r.dataIDs = append(r.dataIDs, ids.claim(d.Name))
	}
	return r
}

func (g *generator) message(m *sbe.Message, name string) {
	s, r := g.schema, g.newRecord(&m.Body, name, m.Name)
	g.doc(m.Description, "%s is the message with template id %d", name, m.TemplateID)
	g.structure(r)

	g.doc("", "PayloadType returns the message's name and ids")
	g.line("func (*%s) PayloadType() (name string, schemaID, templateID uint32) { return %q, %d, %d }", name, m.Name, s.ID, m.TemplateID)
	g.doc("", "SBESchema returns the XML that this code was generated from")
	g.line("func (*%s) SBESchema() string { return schemaXML }", name)

	g.doc("", "AppendBinary appends the message's header and body to dst.\n// If a value does not fit its field, it returns dst and an error that names the field")
	g.line("func (m *%s) AppendBinary(dst []byte) ([]byte, error) {", name)
	g.line("out, b := grow(dst, %d)", s.Header.Size)
	g.framing(s.Header.Framing, r.Body)
	g.writeSlot(s.Header.TemplateID, m.TemplateID, "templateId")
	g.writeSlot(s.Header.SchemaID, s.ID, "schemaId")
	g.writeSlot(s.Header.Version, s.Version, "version")
	g.line("out, err := m.encode(out)\nif err != nil {\nreturn dst, err\n}")
	if r.hasEmptyEntries() {
		g.line("if n := m.emptyEntries(); n > len(out)-len(dst) {")
		g.line("return dst, refuse(%q, n, %q)\n}", r.path, "entries of no bytes are more than readers take: one for each byte of the message")
	}
	g.line("return out, nil\n}")

	g.doc("", "UnmarshalBinary reads a message written with any version of the schema. It reuses the\n"+
		"// capacity of m's slices, and keeps no reference to data. After an error, m is partly filled")
	g.line("func (m *%s) UnmarshalBinary(data []byte) error {", name)
	g.line("var r reader\nlength, err := r.begin(data, %q, %d)\nif err != nil {\nreturn err\n}", r.path, m.TemplateID)
	g.line("if block, _ := m.least(r.version); length < block {\nreturn shortBlock(%q, length, block)\n}", r.path)
	g.line("return m.decode(&r, length)\n}")
	g.methods(r)
}

func (g *generator) structure(r *record) {
	g.line("type %s struct {", r.name)
	g.structFields(r.fields)
	for _, gr := range r.groups {
		g.line("%s []%s%s", gr.id, gr.entry.name, remark(gr.Description, since(gr.Since)))
	}
	for i, d := range r.Data {
		content := ""
		if d.Charset != nil {
			content = d.Charset.Name + " text"
		}
		g.line("%s []byte%s", r.dataIDs[i], remark(d.Description, content, since(d.Since)))
	}
	g.line("}")
	g.constants("*"+r.name, r.fields)
}

func since(version uint32) string {
	if version == 0 {
		return ""
	}
	return fmt.Sprintf("Since version %d", version)
}

// methods writes a record's unexported methods, and then its groups' records.
func (g *generator) methods(r *record) {
	g.encode(r)
	g.decode(r)
	g.least(r)
	if r.hasEmptyEntries() {
		g.emptyEntries(r)
	}
	for _, gr := range r.groups {
		g.decodeGroup(r, gr)
		g.doc(gr.Description, "%s is one entry of %s.%s", gr.entry.name, r.name, gr.id)
		g.structure(gr.entry)
		g.methods(gr.entry)
	}
}

func readSlot(s sbe.Slot) string {
	if s.Size == 8 {
		return load(8, at(s.Offset))
	}
	return "uint64(" + load(s.Size, at(s.Offset)) + ")"
}

func (g *generator) writeSlot(s sbe.Slot, value any, name string) {
	if s.Size > 0 {
		g.line("%s // %s", store(s.Size, at(s.Offset), fmt.Sprint(value)), name)
	}
}

func (g *generator) framing(f sbe.Framing, b *sbe.Body) {
	g.writeSlot(f.BlockLength, b.BlockLength, "blockLength")
	g.writeSlot(f.NumGroups, len(b.Groups), "numGroups")
	g.writeSlot(f.NumData, len(b.Data), "numVarDataFields")
}

// counted writes the header, of that size, that holds the length of a slice.
func (g *generator) counted(id, path, unit string, size int, s sbe.Slot, name string) {
	g.line("")
	if s.Max < math.MaxInt64 {
		g.line("if uint64(len(m.%s)) > %d {", id, s.Max)
		g.line("return nil, refuse(%q, len(m.%s), \"%s are more than the %d that it holds\")\n}", path, id, unit, s.Max)
	}
	g.line("out, b = grow(out, %d)", size)
	g.writeSlot(s, fmt.Sprintf("uint%d(len(m.%s))", 8*s.Size, id), name)
}

func (r *record) usesBytes() bool {
	return len(r.Groups)+len(r.Data) > 0 || slices.ContainsFunc(r.fields, field.onWire)
}

func (g *generator) encode(r *record) {
	g.line("\nfunc (m *%s) encode(out []byte) (_ []byte, err error) {", r.name)
	if r.usesBytes() {
		g.line("out, b := grow(out, %d)", r.BlockLength)
	} else {
		g.line("out, _ = grow(out, %d)", r.BlockLength)
	}
	g.putFields(r.fields, "return nil, ")
	for _, gr := range r.groups {
		g.counted(gr.id, gr.entry.path, "entries", gr.Dimension.Size, gr.Dimension.Count, "numInGroup")
		g.framing(gr.Dimension.Framing, &gr.Body)
		g.line("for i := range m.%[1]s {\nif out, err = m.%[1]s[i].encode(out); err != nil {\nreturn nil, err\n}\n}", gr.id)
	}
	for i, d := range r.Data {
		g.counted(r.dataIDs[i], r.path+"."+d.Name, "bytes", d.Prefix, d.Length, "length")
		g.line("out = append(out, m.%s...)", r.dataIDs[i])
	}
	g.line("return out, nil\n}")
}

// ifKnown makes what read writes depend on the writer having known a member.
func (g *generator) ifKnown(version uint32, otherwise string, read func()) {
	if version == 0 {
		read()
		return
	}
	g.line("if r.version >= %d {", version)
	read()
	g.line("} else {\n%s\n}", otherwise)
}

func (g *generator) decode(r *record) {
	g.line("\nfunc (m *%s) decode(r *reader, length uint64) error {", r.name)
	block := "_"
	if len(r.Data) > 0 || slices.ContainsFunc(r.fields, field.onWire) {
		block = "b"
	}
	g.line("%s, ok := r.take(length)\nif !ok {\nreturn truncated(%q)\n}", block, r.path)
	g.getFields(r.fields)
	for _, gr := range r.groups {
		g.ifKnown(gr.Since, fmt.Sprintf("m.%[1]s = m.%[1]s[:0]", gr.id), func() {
			g.line("if err := m.decode%s(r); err != nil {\nreturn err\n}", gr.id)
		})
	}
	for i, d := range r.Data {
		g.ifKnown(d.Since, fmt.Sprintf("m.%[1]s = m.%[1]s[:0]", r.dataIDs[i]), func() {
			g.line("if b, ok = r.take(%d); ok {\nb, ok = r.take(%s)\n}", d.Prefix, readSlot(d.Length))
			g.line("if !ok {\nreturn truncated(%q)\n}", r.path+"."+d.Name)
			g.line("m.%[1]s = append(m.%[1]s[:0], b...)", r.dataIDs[i])
		})
	}
	g.line("return nil\n}")
}

func (g *generator) decodeGroup(r *record, gr group) {
	g.line(`
func (m *%[1]s) decode%[2]s(r *reader) error {
	b, ok := r.take(%[3]d)
	if !ok {
		return truncated(%[4]q)
	}
	length, count := %[5]s, %[6]s
	block, tail := (*%[7]s).least(nil, r.version)
	if err := r.checkEntries(%[4]q, count, length, block, tail); err != nil {
		return err
	}
	m.%[2]s = slices.Grow(m.%[2]s[:0], int(count))[:count]
	for i := range m.%[2]s {
		if err := m.%[2]s[i].decode(r, length); err != nil {
			return err
		}
	}
	return nil
}`, r.name, gr.id, gr.Dimension.Size, gr.entry.path, readSlot(gr.Dimension.BlockLength), readSlot(gr.Dimension.Count), gr.entry.name)
}

func (g *generator) least(r *record) {
	var versions []uint32
	for _, f := range r.Fields {
		versions = append(versions, f.Since)
	}
	for _, gr := range r.Groups {
		versions = append(versions, gr.Since)
	}
	for _, d := range r.Data {
		versions = append(versions, d.Since)
	}
	slices.Sort(versions)
	g.doc("", "least returns the fewest bytes that a writer of that version puts in the block, and after it")
	g.line("func (*%s) least(version uint64) (block, tail uint64) {", r.name)
	for _, v := range slices.Backward(slices.Compact(versions)) {
		if v > 0 {
			g.line("if version >= %d {\nreturn %d, %d\n}", v, r.Needs(uint64(v)), r.Least(uint64(v)))
		}
	}
	g.line("return %d, %d\n}", r.Needs(0), r.Least(0))
}

// isEmpty reports whether the record is written as no bytes at all.
func (r *record) isEmpty() bool { return r.BlockLength+len(r.Groups)+len(r.Data) == 0 }

func (r *record) hasEmptyEntries() bool {
	return slices.ContainsFunc(r.groups, func(gr group) bool { return gr.entry.isEmpty() || gr.entry.hasEmptyEntries() })
}

func (g *generator) emptyEntries(r *record) {
	g.line("\nfunc (m *%s) emptyEntries() (n int) {", r.name)
	for _, gr := range r.groups {
		if gr.entry.isEmpty() {
			g.line("n += len(m.%s)", gr.id)
		} else if gr.entry.hasEmptyEntries() {
			g.line("for i := range m.%[1]s {\nn += m.%[1]s[i].emptyEntries()\n}", gr.id)
		}
	}
	g.line("return n\n}")
}
