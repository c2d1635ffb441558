package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const storedFormat = 1

// typeState is the payload of an ordo.type message. That of a type which registered itself has only the ids.
type typeState struct {
	wire.TypeIDs
	Format      int    `json:"format,omitempty"`
	Encoding    string `json:"encoding,omitempty"`
	Version     int    `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	Digest      string `json:"digest,omitempty"`
	Message     string `json:"message,omitempty"`
	// Earlier marks the other definitions that programs may still publish by.
	Earlier []string `json:"earlier,omitempty"`
	Retired bool     `json:"retired,omitempty"`
}

// definitionState is the payload of an ordo.schema message, whose topic ends in the definition's digest.
type definitionState struct {
	Format     int    `json:"format"`
	Encoding   string `json:"encoding"`
	Definition []byte `json:"definition"`
}

// entry is one version of a type. It is replaced, never changed.
type entry struct {
	name string
	typeState
	definition *definition                 // nil if it has none
	codec      func() (*codec.Type, error) // likewise
}

// definition is parsed when first needed, so that neither a start nor the relay waits for a parser.
type definition struct {
	text   []byte
	parsed func() (*codec.Schema, error)
}

func digestOf(definition []byte) string {
	sum := sha256.Sum256(definition)
	return hex.EncodeToString(sum[:])
}

func (g *Registry) foldDefinition(digest string, r wire.Record) error {
	if r.Voided() {
		delete(g.definitions, digest)
		return nil
	}
	state, err := wire.ReadFormat[definitionState](r, storedFormat)
	if err != nil {
		return err
	}
	g.definitions[digest] = &definition{state.Definition, sync.OnceValues(func() (*codec.Schema, error) {
		return codec.Parse(state.Encoding, state.Definition)
	})}
	return nil
}

func (g *Registry) foldType(name string, r wire.Record) error {
	if r.Voided() {
		return nil // the same batch holds the type under its other topic
	}
	state, err := wire.ReadFormat[typeState](r, storedFormat)
	if err != nil {
		return err
	}
	if state.Version = max(state.Version, 1); state.SchemaID == wire.SchemaJSON {
		state.Encoding = wire.EncodingFlexible
	}
	state.Encoding = cmp.Or(state.Encoding, wire.EncodingBytes)
	e := &entry{name: name, typeState: state, definition: g.definitions[state.Digest]}
	if state.Digest != "" {
		e.codec = sync.OnceValues(e.compile)
	}
	if g.types[state.ID()] == nil {
		g.listed = nil
	}
	g.types[state.ID()] = e
	g.lastTemplate[state.SchemaID] = max(g.lastTemplate[state.SchemaID], state.TemplateID)
	if g.learn(wire.Name{ID: uint64(state.ID()), Text: name}); state.Retired {
		g.learn(wire.Name{Text: name})
	}
	return nil
}

func (e *entry) compile() (*codec.Type, error) {
	if e.definition == nil {
		return nil, problem.New(problem.Corrupt, "the definition of the type %s is missing", e.name).Fix("run `ordo verify`")
	}
	schema, err := e.definition.parsed()
	if err != nil {
		return nil, err
	}
	t, err := schema.Type(e.Message)
	if err != nil {
		return nil, err
	}
	return t.Named(e.name), nil
}

func (e *entry) info() wire.TypeInfo {
	return wire.TypeInfo{
		Name: e.name, TypeIDs: e.TypeIDs, Encoding: e.Encoding, Version: e.Version,
		Description: e.Description, Retired: e.Retired, Message: e.Message, Digest: e.Digest,
	}
}

// draft is the entry's record. A retired type has a topic of its own, so it stays cached when another takes the name.
func (e *entry) draft() *wire.Draft {
	d := wire.SystemDraft(wire.TypeType, wire.SystemApplicationName, e.name, e.typeState)
	if e.Retired {
		d.Header.Topic.Group = e.ID().String()
	}
	return d
}

func (e *entry) voidDraft() *wire.Draft {
	d := e.draft()
	d.Header.Voided, d.Payload = true, nil
	return d
}
