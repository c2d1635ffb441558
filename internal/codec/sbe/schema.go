// Package sbe reads Simple Binary Encoding 1.0 schemas, and turns their
// messages into JSON and back.
//
// Invariants:
//   - A Schema never changes once parsed, so goroutines may share it.
//   - Every offset and size in a Schema has been checked: fields do not overlap
//     and lie within their block.
//   - Only Load touches files. Parse refuses an include.
//   - No payload causes a panic, or work or output out of proportion to it.
package sbe

// Limits on a schema.
const (
	// MaxSchemaBytes bounds a schema's text, includes and all.
	MaxSchemaBytes = 4 << 20

	maxIncludes   = 64
	maxDepth      = 32 // of XML elements, and of composites that refer to composites
	maxNameBytes  = 128
	maxBlockBytes = 65535
	maxSchemaID   = 65535   // the ids above it are Ordo's own
	maxWeight     = 1 << 18 // see Type.weight
)

// Schema is a parsed messageSchema.
type Schema struct {
	Text        string // self-contained XML, in UTF-8
	Package     string
	Description string
	ID, Version uint32
	Order       ByteOrder
	Header      Header
	Messages    []*Message

	byName     map[string]*Message
	byTemplate map[uint32]*Message
}

// Message returns the message of that name, or nil.
func (s *Schema) Message(name string) *Message { return s.byName[name] }

// Template returns the message with that template id, or nil.
func (s *Schema) Template(id uint32) *Message { return s.byTemplate[id] }

// Slot is where a header keeps one unsigned integer. The zero Slot is one that
// the header lacks: it reads as 0 and ignores writes.
type Slot struct {
	Offset, Size int
	Max          uint64
}

// Framing is what a message's header and a group's have in common.
type Framing struct {
	Size        int
	BlockLength Slot
	// Some headers count the groups and data fields that follow the block.
	NumGroups, NumData Slot
}

// Header is the layout of what precedes every message.
type Header struct {
	Framing
	TemplateID, SchemaID, Version Slot
}

// Dimension is the layout of what precedes a group's entries.
type Dimension struct {
	Framing
	Count Slot
}

// Message is one template of a schema.
type Message struct {
	Schema      *Schema
	Name        string
	Description string
	TemplateID  uint32
	Body
}

// Body is a message without its header, or one entry of a group: a block of
// fields at fixed offsets, then groups, then variable data.
type Body struct {
	BlockLength int
	Fields      []*Field
	Groups      []*Group
	Data        []*Data

	names  nameIndex // fields, groups and data, in that order
	weight int       // the values in its fields
}

// Needs returns how many bytes of the block a writer of that version must fill.
func (b *Body) Needs(version uint64) int {
	for i := len(b.Fields) - 1; i >= 0; i-- {
		if f := b.Fields[i]; f.in(version) && f.Size() > 0 {
			return f.Offset + f.Size()
		}
	}
	return 0
}

// Least returns the fewest bytes that follow the block at that version.
func (b *Body) Least(version uint64) int {
	n := 0
	for _, g := range b.Groups {
		if g.in(version) {
			n += g.Dimension.Size
		}
	}
	for _, d := range b.Data {
		if d.in(version) {
			n += d.Prefix
		}
	}
	return n
}

// Member is what fields, groups, data and named values have in common.
type Member struct {
	Name        string
	Description string
	Since       uint32 // the schema version that added it

	key string // Name as a JSON string
}

func (m *Member) in(version uint64) bool { return uint64(m.Since) <= version }

// Field is a value at a fixed offset in a block or a composite.
type Field struct {
	Member
	Type     *Type
	Offset   int
	Optional bool
	Constant *Constant // nil unless the value is in the schema and not on the wire
}

// Size returns the bytes that the field takes on the wire.
func (f *Field) Size() int {
	if f.Constant != nil {
		return 0
	}
	return f.Type.Size
}

// Constant is a value that the schema fixes.
type Constant struct {
	Bits uint64 // of a number or an enum
	Text string // of characters

	json string
}

// Group is a repeating group.
type Group struct {
	Member
	Dimension Dimension
	Body
}

// Data is a run of bytes that follows its length.
type Data struct {
	Member
	Length  Slot
	Prefix  int      // bytes before the data
	Charset *Charset // nil for binary data
}

// Kind is the sort of a Type.
type Kind uint8

// The kinds of type.
const (
	Number Kind = iota
	Array       // of numbers
	Text        // one char, or a fixed array of them
	Enum
	Set
	Composite
)

// Type is an encoding of fixed size. Values are held as bits: the bytes of the
// wire read as an unsigned integer.
type Type struct {
	Kind        Kind
	Name        string // "" for a primitive that a field names directly
	Description string
	Size        int

	Primitive      Primitive // of all but a Composite
	Length         int       // elements of an Array or a Text
	Null, Min, Max uint64
	Charset        *Charset // of a Text
	Values         []Value  // an Enum's values, or a Set's choices
	Members        []*Field // of a Composite

	optional bool
	constant *Constant
	since    uint32
	names    nameIndex      // of Values or Members
	byBits   map[uint64]int // of Values
	first    *Field         // of Members, to take any bytes
	depth    int
	// weight counts the values in the type once every composite is written out
	// in full. Composites that refer to each other can double it at each step.
	weight int
}

// Value is a named value of an enum, or the number of a set's bit.
type Value struct {
	Member
	Bits uint64
}

// Leading returns the first member of a composite that is on the wire, at any
// depth, and its offset. It says whether an optional composite is null. A type
// with no such member returns itself.
func (t *Type) Leading() (leaf *Type, offset int) {
	if t.first == nil {
		return t, 0
	}
	leaf, offset = t.first.Type.Leading()
	return leaf, t.first.Offset + offset
}

// PutNull writes the type's null value at the start of b.
func (t *Type) PutNull(order ByteOrder, b []byte) {
	if t.Kind == Composite {
		for _, m := range t.Members {
			if m.Size() > 0 {
				m.Type.PutNull(order, b[m.Offset:])
			}
		}
		return
	}
	for at := 0; at < t.Size; at += t.Primitive.Size {
		order.put(b[at:], t.Primitive.Size, t.Null)
	}
}

// isNull reports whether b starts with the type's null value.
func (t *Type) isNull(order ByteOrder, b []byte) bool {
	switch {
	case t.Size == 0 || t.Kind == Set:
		return false
	case t.Kind == Composite:
		leaf, offset := t.Leading()
		return leaf.Kind != Composite && leaf.isNull(order, b[offset:])
	}
	for at := 0; at < t.Size; at += t.Primitive.Size {
		if !t.nullBits(order.get(b[at:], t.Primitive.Size)) {
			return false
		}
	}
	return true
}

func (t *Type) nullBits(bits uint64) bool {
	return bits == t.Null || t.Primitive.IsNaN(bits) && t.Primitive.IsNaN(t.Null)
}

// nameIndex numbers names in the order that they were added.
type nameIndex struct {
	list  []string
	index map[string]int
}

// add reports whether the name is new.
func (n *nameIndex) add(name string) bool {
	if _, taken := n.index[name]; taken {
		return false
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name] = len(n.list)
	n.list = append(n.list, name)
	return true
}
