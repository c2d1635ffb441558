package wire

import (
	"fmt"
	"maps"
)

// TypeID is a payloadSchemaId and a payloadTemplateId, as they lie in a record.
type TypeID uint64

// Ordo's own schema ids lie above 65535, so that every SBE id is free.
const (
	SchemaSystem uint32 = 0x10000 + iota // the ordo. types
	SchemaJSON
	SchemaBytes
)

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

func (t TypeID) String() string { return fmt.Sprintf("%d.%d", t.Schema(), t.Template()) }

// The ordo. types. Their templates are stored, so the list only grows at its end.
const (
	TypeEpoch TypeID = (iota+1)<<32 | TypeID(SchemaSystem)
	TypeApplication
	TypeType
	TypePosition
	TypeEviction
	TypeSession
	TypeWorkflow
	TypeCommit
	TypeDeadLetter
)

// SystemTypes names the ordo. types.
var SystemTypes = map[TypeID]string{
	TypeEpoch:       "ordo.epoch",
	TypeApplication: "ordo.application",
	TypeType:        "ordo.type",
	TypePosition:    "ordo.position",
	TypeEviction:    "ordo.eviction",
	TypeSession:     "ordo.session",
	TypeDeadLetter:  "ordo.dead",
	TypeWorkflow:    "ordo.workflow",
	TypeCommit:      "ordo.commit",
}

// Ordo itself publishes as this application.
const (
	SystemApplication     uint32 = 1
	SystemApplicationName        = "ordo"
)

// Name binds a type's or an application's name to its id.
type Name struct {
	Application bool // else a type
	ID          uint64
	Text        string
}

// Names resolves the ids in records.
type Names struct {
	types        map[TypeID]string
	typeIDs      map[string]TypeID
	applications map[uint32]string
}

// NewNames returns a table that knows only Ordo's own names.
func NewNames() *Names {
	n := &Names{
		types:        map[TypeID]string{},
		typeIDs:      map[string]TypeID{},
		applications: map[uint32]string{SystemApplication: SystemApplicationName},
	}
	for id, text := range SystemTypes {
		n.Add(Name{ID: uint64(id), Text: text})
	}
	return n
}

// Clone returns a table that can learn without changing this one.
func (n *Names) Clone() *Names {
	return &Names{maps.Clone(n.types), maps.Clone(n.typeIDs), maps.Clone(n.applications)}
}

// Add learns one name.
func (n *Names) Add(name Name) {
	if name.Application {
		n.applications[uint32(name.ID)] = name.Text
		return
	}
	n.types[TypeID(name.ID)] = name.Text
	n.typeIDs[name.Text] = TypeID(name.ID)
}

// Type returns a type's name, or "" if it is unknown.
func (n *Names) Type(id TypeID) string { return n.types[id] }

// TypeID returns the id under a name.
func (n *Names) TypeID(name string) (TypeID, bool) {
	id, found := n.typeIDs[name]
	return id, found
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
