package wire

import (
	"fmt"
	"maps"
	"slices"
)

// TypeID is a payloadSchemaId and a payloadTemplateId, as they lie in a record.
type TypeID uint64

// Ordo's own schema ids lie above 65535, so that every SBE id is free.
const (
	SchemaSystem uint32 = 0x10000 + iota // the ordo. types
	SchemaJSON
	SchemaBytes
	SchemaDTO
	SchemaCustom // custom codecs whose owners chose no ids
	SchemaVoid   // names that have only been voided; such a type is retired from the start
)

// MaxOwnSchema is the highest schema id that a user may choose.
const MaxOwnSchema = SchemaSystem - 1

// SchemaNone, in a request to register a name, only looks it up.
const SchemaNone uint32 = 0

// NewTypeID joins a schema and a template.
func NewTypeID(schema, template uint32) TypeID { return TypeID(template)<<32 | TypeID(schema) }

// Schema returns the payloadSchemaId.
func (t TypeID) Schema() uint32 { return uint32(t) }

// Template returns the payloadTemplateId.
func (t TypeID) Template() uint32 { return uint32(t >> 32) }

// System reports whether this is one of the ordo. types.
func (t TypeID) System() bool { return t.Schema() == SchemaSystem }

// JSON reports whether the type's payloads are JSON text.
func (t TypeID) JSON() bool { return t.Schema() == SchemaJSON || t.System() }

// Encoded reports whether the type's payloads have an encoding of their own, so that JSON text is not one.
func (t TypeID) Encoded() bool {
	s := t.Schema()
	return s <= MaxOwnSchema || s == SchemaDTO || s == SchemaCustom
}

func (t TypeID) String() string { return fmt.Sprintf("%d.%d", t.Schema(), t.Template()) }

// Name binds a type's or an application's name to its id. A type's comes again
// whenever the type changes, and with the id 0 when it is retired.
type Name struct {
	Application bool // else a type
	ID          uint64
	Text        string
}

// Names resolves the ids in records.
type Names struct {
	types        map[TypeID]string
	holders      map[string]holder
	applications map[uint32]string
}

// holder is the type that had a name last.
type holder struct {
	id      TypeID
	retired bool
	earlier []TypeID // the others that have had it
}

// NewNames returns a table that knows only Ordo's own names.
func NewNames() *Names {
	n := &Names{
		types:        map[TypeID]string{},
		holders:      map[string]holder{},
		applications: map[uint32]string{SystemApplication: SystemApplicationName},
	}
	for id, text := range SystemTypes {
		n.Add(Name{ID: uint64(id), Text: text})
	}
	return n
}

// Clone returns a table that can learn without changing this one.
func (n *Names) Clone() *Names {
	return &Names{maps.Clone(n.types), maps.Clone(n.holders), maps.Clone(n.applications)}
}

// Add learns one name.
func (n *Names) Add(name Name) {
	switch id := TypeID(name.ID); {
	case name.Application:
		n.applications[uint32(name.ID)] = name.Text
	case id == 0:
		h := n.holders[name.Text]
		h.retired = true
		n.holders[name.Text] = h
	default:
		h := n.holders[name.Text]
		if h.id != id && h.id != 0 {
			h.earlier = slices.DeleteFunc(n.AllTypeIDs(name.Text), func(other TypeID) bool { return other == id })
		}
		n.types[id], n.holders[name.Text] = name.Text, holder{id: id, earlier: h.earlier}
	}
}

// Type returns a type's name, which it keeps when retired, or "" if it is unknown.
func (n *Names) Type(id TypeID) string { return n.types[id] }

// TypeID returns the id to publish under for a name. A retired type has none.
func (n *Names) TypeID(name string) (TypeID, bool) {
	if h, found := n.holders[name]; found && !h.retired {
		return h.id, true
	}
	return 0, false
}

// LatestTypeID returns the type that had a name last, retired or not. The name's cached values are all of that type.
func (n *Names) LatestTypeID(name string) (TypeID, bool) {
	id := n.holders[name].id
	return id, id != 0
}

// AllTypeIDs returns every type that has had a name, in no order.
func (n *Names) AllTypeIDs(name string) []TypeID {
	if h := n.holders[name]; h.id != 0 {
		return append(slices.Clip(h.earlier), h.id)
	}
	return nil
}

// Application returns an application's name, or "" if it is unknown.
func (n *Names) Application(id uint32) string { return n.applications[id] }

// Covers reports whether every type that older knows has the same name here.
func (n *Names) Covers(older *Names) bool {
	for id, text := range older.types {
		if n.types[id] != text {
			return false
		}
	}
	return true
}
