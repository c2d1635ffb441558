package sbe

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Parse reads a self-contained schema. The name stands before the line and
// column of a problem.
func Parse(name, text string) (*Schema, error) {
	f, err := newFile(name, text)
	if err != nil {
		return nil, err
	}
	root, err := f.root()
	if err != nil {
		return nil, err
	}
	if includes := root.includes(); len(includes) > 0 {
		return nil, includes[0].problem("a schema that is sent as text may not include a file").
			Fix("add it with `ordo schema add`, which reads the includes, or paste the file in")
	}
	return parse(root, f.text)
}

// parser keeps the first problem that it meets, and carries on with harmless
// stand-ins, so that each step need not check the one before.
type parser struct {
	schema   *Schema
	declared map[string]*element // the types at the top of the schema
	types    map[string]*Type    // nil while one is being built
	depth    int                 // of composites being built
	weight   int
	err      *problem.Problem
}

// fail records a problem, unless there is one already.
func (p *parser) fail(e *element, mend, format string, args ...any) {
	if p.err == nil {
		p.err = e.problem(format, args...)
		p.err.Mend = mend
	}
}

func parse(root *element, text string) (*Schema, error) {
	if root.tag != "messageSchema" {
		return nil, root.problem("the top element is <%.40s>", root.tag).Fix("give the file that has the <messageSchema>")
	}
	s := &Schema{
		Text: text, Package: root.attr("package"), Description: root.attr("description"),
		byName: map[string]*Message{}, byTemplate: map[uint32]*Message{},
	}
	p := parser{schema: s, declared: map[string]*element{}, types: map[string]*Type{}}
	p.required(root, "id")
	s.ID = uint32(p.count(root, "id", 0, maxSchemaID))
	s.Version = uint32(p.count(root, "version", 0, math.MaxUint32))
	switch order := root.attr("byteOrder"); order {
	case "", "littleEndian":
	case "bigEndian":
		s.Order = BigEndian
	default:
		p.fail(root, "use littleEndian or bigEndian", "%s is not a byte order", show(order))
	}

	types, messages := p.collect(root)
	for _, e := range types {
		p.named(e, e.attr("name"))
	}
	p.header(root)
	for _, e := range messages {
		p.message(e)
	}
	if len(messages) == 0 {
		p.fail(root, "add a <message>", "the schema has no messages")
	}
	if p.err != nil {
		return nil, p.err
	}
	return s, nil
}

// collect finds the declarations, which may come in any order.
func (p *parser) collect(parent *element) (types, messages []*element) {
	for _, e := range parent.children {
		switch e.tag {
		case "types", "messages":
			t, m := p.collect(e)
			types, messages = append(types, t...), append(messages, m...)
		case "message":
			messages = append(messages, e)
		case "type", "enum", "set", "composite":
			name := p.name(e)
			if p.declared[name] != nil {
				p.fail(e, "rename or remove one", "there are two types named %q", name)
			}
			p.declared[name] = e
			types = append(types, e)
		default:
			p.misplaced(e, parent, "<types> with <type>, <enum>, <set> or <composite>, and <message>")
		}
	}
	return types, messages
}

func (p *parser) misplaced(e, parent *element, allowed string) {
	p.fail(e, "use "+allowed, "<%.40s> does not belong in <%s>", e.tag, parent.tag)
}

func (p *parser) header(root *element) {
	t := p.named(root, cmp.Or(root.attr("headerType"), "messageHeader"))
	h := Header{
		Framing:    p.framing(root, t),
		TemplateID: p.slot(root, t, "templateId"),
		SchemaID:   p.slot(root, t, "schemaId"),
		Version:    p.slot(root, t, "version"),
	}
	p.fits(root, "the schema's id", uint64(p.schema.ID), h.SchemaID)
	p.fits(root, "the schema's version", uint64(p.schema.Version), h.Version)
	p.schema.Header = h
}

func (p *parser) framing(user *element, t *Type) Framing {
	f := Framing{Size: t.Size, BlockLength: p.slot(user, t, "blockLength")}
	if _, ok := t.names.index["numGroups"]; ok {
		f.NumGroups = p.slot(user, t, "numGroups")
	}
	if _, ok := t.names.index["numVarDataFields"]; ok {
		f.NumData = p.slot(user, t, "numVarDataFields")
	}
	return f
}

// slot finds a member that SBE gives a meaning to.
func (p *parser) slot(user *element, t *Type, name string) Slot {
	if i, ok := t.names.index[name]; ok && t.Kind == Composite {
		if m := t.Members[i]; m.Type.Kind == Number && m.Type.Primitive.Class == Unsigned && m.Constant == nil {
			return Slot{Offset: m.Offset, Size: m.Size(), Max: m.Type.Max}
		}
	}
	p.fail(user, "", "type %q must be a composite with an unsigned integer named %q", cmp.Or(t.Name, t.Primitive.Name), name)
	return Slot{}
}

func (p *parser) fits(e *element, what string, n uint64, s Slot) {
	if s.Size > 0 && n > s.Max {
		p.fail(e, "give the header a wider type", "%s is %d, and its header holds at most %d", what, n, s.Max)
	}
}

func (p *parser) message(e *element) {
	s := p.schema
	m := &Message{Schema: s, Name: p.name(e), Description: e.attr("description")}
	p.required(e, "id")
	m.TemplateID = uint32(p.count(e, "id", 0, math.MaxUint32))
	p.fits(e, "the message's id", uint64(m.TemplateID), s.Header.TemplateID)
	if s.byName[m.Name] != nil {
		p.fail(e, "rename one", "there are two messages named %q", m.Name)
	}
	if other := s.byTemplate[m.TemplateID]; other != nil {
		p.fail(e, "give each its own", "messages %q and %q both have the id %d", other.Name, m.Name, m.TemplateID)
	}
	m.Body = p.body(e, s.Header.Framing)
	s.Messages, s.byName[m.Name], s.byTemplate[m.TemplateID] = append(s.Messages, m), m, m
}

func (p *parser) body(parent *element, framing Framing) Body {
	var b Body
	end := 0
	for _, e := range parent.children {
		switch {
		case e.tag == "field" && len(b.Groups)+len(b.Data) == 0:
			f := p.field(e, p.named(e, p.required(e, "type")))
			f.Since = max(f.Since, f.Type.since)
			end = p.place(e, f, end)
			b.Fields = append(b.Fields, f)
			p.weigh(e, f.weight())
			if b.weight++; f.Type.Kind != Enum { // an enum is one value, however many it might be
				b.weight += f.Type.weight - 1
			}
		case e.tag == "group" && len(b.Data) == 0:
			b.Groups = append(b.Groups, p.group(e))
		case e.tag == "data":
			b.Data = append(b.Data, p.data(e))
		case e.tag == "field" || e.tag == "group":
			p.fail(e, "put fields first, then groups, then data", "%s %s is out of order", e.tag, show(e.attr("name")))
		default:
			p.misplaced(e, parent, "<field>, <group> or <data>")
		}
		p.unique(e, &b.names)
	}
	b.BlockLength = int(p.count(parent, "blockLength", 0, maxBlockBytes))
	if b.BlockLength != 0 && b.BlockLength < end {
		p.fail(parent, "raise or remove it", "blockLength is %d, and the fields take %d bytes", b.BlockLength, end)
	}
	b.BlockLength = max(b.BlockLength, end)
	p.fits(parent, "the block's length", uint64(b.BlockLength), framing.BlockLength)
	p.fits(parent, "the number of groups", uint64(len(b.Groups)), framing.NumGroups)
	p.fits(parent, "the number of data fields", uint64(len(b.Data)), framing.NumData)
	return b
}

func (p *parser) group(e *element) *Group {
	t := p.named(e, cmp.Or(e.attr("dimensionType"), "groupSizeEncoding"))
	g := &Group{Member: p.member(e), Dimension: Dimension{p.framing(e, t), p.slot(e, t, "numInGroup")}}
	g.Body = p.body(e, g.Dimension.Framing)
	return g
}

func (p *parser) data(e *element) *Data {
	t := p.named(e, p.required(e, "type"))
	d := &Data{Member: p.member(e), Length: p.slot(e, t, "length")}
	if p.err != nil {
		return d
	}
	last := t.Members[len(t.Members)-1]
	if last.Name != "varData" || last.Type.Primitive.Size != 1 || last.Constant != nil {
		p.fail(e, "", `type %q must end with a uint8 or char named "varData"`, t.Name)
	}
	d.Prefix, d.Charset = last.Offset, last.Type.Charset
	return d
}

// field reads a field of a block or a member of a composite.
func (p *parser) field(e *element, t *Type) *Field {
	f := &Field{Member: p.member(e), Type: t, Optional: t.optional, Constant: t.constant}
	switch p.presence(e) {
	case "optional":
		f.Optional = true
	case "constant":
		if f.Constant == nil || e.attr("valueRef") != "" {
			f.Constant = p.constant(e, t)
		}
	}
	f.Optional = f.Optional && f.Size() > 0
	return f
}

func (f *Field) weight() int {
	text := len(f.Description)
	if f.Constant != nil {
		text += len(f.Constant.json)
	}
	return f.Type.weight + text/maxNameBytes
}

// place gives f its offset after the fields that stop at end, and returns the new end.
func (p *parser) place(e *element, f *Field, end int) int {
	if f.Constant != nil {
		f.Offset = end
		return end
	}
	f.Offset = int(p.count(e, "offset", uint64(end), maxBlockBytes))
	if f.Offset < end {
		p.fail(e, "raise or remove the offset", "%q is at offset %d, and what comes before it ends at %d", f.Name, f.Offset, end)
	}
	if f.Offset+f.Size() > maxBlockBytes {
		p.fail(e, "use a group or variable data", "%q ends past %d bytes, the most that a block may have", f.Name, maxBlockBytes)
		return end
	}
	return f.Offset + f.Size()
}

func (p *parser) weigh(e *element, weight int) {
	if p.weight += weight; p.weight > maxWeight {
		p.fail(e, "split it into several", "with each use of a type written out, the schema has more than %d values", maxWeight)
	}
}

func (p *parser) member(e *element) Member {
	m := Member{Name: p.name(e), Description: e.attr("description"), Since: p.since(e)}
	m.key = jsonString(m.Name)
	return m
}

func (p *parser) since(e *element) uint32 {
	since := uint32(p.count(e, "sinceVersion", 0, math.MaxUint32))
	if since > p.schema.Version {
		p.fail(e, "raise the version of the <messageSchema>", "sinceVersion is %d in a schema of version %d", since, p.schema.Version)
	}
	return since
}

func (p *parser) name(e *element) string {
	name := p.required(e, "name")
	if len(name) > maxNameBytes || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		p.fail(e, "", "the name %s must be printable text of at most %d bytes", show(name), maxNameBytes)
	}
	return name
}

func (p *parser) unique(e *element, names *nameIndex) {
	if name := e.attr("name"); !names.add(name) {
		p.fail(e, "rename one", "the name %s is used twice here", show(name))
	}
}

func (p *parser) presence(e *element) string {
	presence := cmp.Or(e.attr("presence"), "required")
	if presence != "required" && presence != "optional" && presence != "constant" {
		p.fail(e, "use required, optional or constant", "%s is not a presence", show(presence))
	}
	return presence
}

func (p *parser) required(e *element, name string) string {
	value := e.attr(name)
	if value == "" {
		p.fail(e, "add that attribute", "<%.40s> has no %s", e.tag, name)
	}
	return value
}

// count reads an attribute that is a whole number.
func (p *parser) count(e *element, name string, absent, most uint64) uint64 {
	text := e.attr(name)
	if text == "" {
		return absent
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n > most {
		p.fail(e, "", "%s is %s, and must be a whole number from 0 to %d", name, show(text), most)
		return absent
	}
	return n
}

func (p *parser) typeNames() []string {
	return append(slices.Sorted(maps.Keys(p.declared)), slices.Sorted(maps.Keys(primitives))...)
}

// suggest returns a mend that names the nearest candidate, or else the fallback.
func suggest(word string, candidates []string, fallback string) string {
	if nearest := problem.Nearest(word, candidates); nearest != "" {
		return "did you mean " + strconv.Quote(nearest) + "?"
	}
	return fallback
}

// show quotes text from outside for a problem, cut to a length that can be read.
func show(text string) string {
	if len(text) > maxNameBytes {
		return strconv.Quote(strings.ToValidUTF8(text[:maxNameBytes], "")) + "..."
	}
	return strconv.Quote(text)
}
