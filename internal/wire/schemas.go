package wire

// The registry's calls.
const (
	CallTypes       = "types"       // ListTypes -> TypeList
	CallType        = "type"        // FindType -> TypeInfo
	CallDecode      = "decode"      // Decode -> the payload as JSON
	CallDeclareType = "declareType" // AddSchema, of the one type that a program publishes -> TypeList
	CallAddSchema   = "addSchema"   // AddSchema -> TypeList
	CallRetireType  = "retireType"  // RetireType -> TypeInfo
)

// MaxDefinitionBytes bounds a schema's text, and a payload in CallDecode.
const MaxDefinitionBytes = 1 << 20

// The encodings of payloads. They are stored.
const (
	EncodingFlexible = "flexible"
	EncodingBytes    = "bytes"
	EncodingDTO      = "dto"
	EncodingSBE      = "sbe"
	EncodingProtobuf = "protobuf"
	EncodingCustom   = "custom"
)

// TypeIDs is a TypeID in JSON.
type TypeIDs struct {
	SchemaID   uint32 `json:"schemaId"`
	TemplateID uint32 `json:"templateId"`
}

// ID joins the two.
func (t TypeIDs) ID() TypeID { return NewTypeID(t.SchemaID, t.TemplateID) }

// IDs parts the two.
func (t TypeID) IDs() TypeIDs { return TypeIDs{t.Schema(), t.Template()} }

// TypeInfo describes a registered type.
type TypeInfo struct {
	Name string `json:"name"`
	TypeIDs
	Encoding    string `json:"encoding"`
	Version     int    `json:"version"`
	Description string `json:"description,omitempty"`
	Retired     bool   `json:"retired,omitempty"`
	// Message is the type's name in its definition, and Digest the definition's SHA-256.
	Message    string `json:"message,omitempty"`
	Digest     string `json:"digest,omitempty"`
	Definition []byte `json:"definition,omitempty"` // only from CallType
	Change     string `json:"change,omitempty"`     // only from CallAddSchema and CallDeclareType
}

// What adding a schema does to one type.
const (
	ChangeAdded   = "added"
	ChangeUpdated = "updated"
	ChangeNone    = "unchanged"
)

// ListTypes asks for the types whose ids follow After.
type ListTypes struct {
	After TypeIDs `json:"after"`
}

// TypeList is some types, and whether others follow.
type TypeList struct {
	Types []TypeInfo `json:"types"`
	More  bool       `json:"more,omitempty"`
}

// FindType asks for the type that has a name, or else for the one with these ids.
type FindType struct {
	Name string `json:"name,omitempty"`
	TypeIDs
	// Have is the digest of a definition that need not be sent.
	Have string `json:"have,omitempty"`
}

// Decode asks for a payload as JSON.
type Decode struct {
	TypeIDs
	Payload []byte `json:"payload"`
}

// AddSchema registers types of one encoding, or new versions of them: all, or none.
type AddSchema struct {
	Encoding   string `json:"encoding"`
	Definition []byte `json:"definition,omitempty"`
	// Types, if empty, is every message of the definition.
	Types  []NewType `json:"types,omitempty"`
	DryRun bool      `json:"dryRun,omitempty"`
}

// NewType is one type of an AddSchema. What is left out comes from the definition or the registry.
type NewType struct {
	Name    string `json:"name,omitempty"`
	Message string `json:"message,omitempty"`
	TypeIDs
	Description string `json:"description,omitempty"`
}

// RetireType frees a name.
type RetireType struct {
	Name string `json:"name"`
	// The ids make the call safe to repeat, though another type may have taken the name meanwhile.
	TypeIDs
}
