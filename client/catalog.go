package client

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Encoding is how a type's payloads are written. More may come.
type Encoding string

// The encodings. [Flexible], [DTO], [SBE] and [Custom] make a [Type] of each but bytes.
const (
	EncodingFlexible Encoding = "flexible" // any JSON
	EncodingBytes    Encoding = "bytes"    // anything
	EncodingDTO      Encoding = "dto"      // a Go struct, as CBOR
	EncodingSBE      Encoding = "sbe"      // Simple Binary Encoding
	EncodingProtobuf Encoding = "protobuf" // with its descriptors
	EncodingCustom   Encoding = "custom"   // known only to its owner
)

// TypeInfo describes a registered type.
type TypeInfo struct {
	_ [0]func()

	// Name is the first part of its topics, and SchemaID and TemplateID are in its messages' headers.
	Name       string   `json:"name"`
	SchemaID   uint32   `json:"schemaId"`
	TemplateID uint32   `json:"templateId"`
	Encoding   Encoding `json:"encoding"`
	// Version counts the type's definitions, from 1.
	Version     int    `json:"version"`
	Description string `json:"description,omitempty"`
	// Retired says that the type has given up its name, and takes only voids.
	Retired bool `json:"retired,omitempty"`
	// Definition is as in [Schema], and Message is the type's name in it. Only
	// [Client.TypeNamed] and [Client.TypeOf] set Definition, which the caller must not change.
	Message    string `json:"message,omitempty"`
	Definition []byte `json:"-"`
	// Change is what [Client.AddSchema] did to the type: "added", "updated" or "unchanged".
	Change string `json:"change,omitempty"`
}

func typeInfo(t wire.TypeInfo) TypeInfo {
	return TypeInfo{
		Name: t.Name, SchemaID: t.SchemaID, TemplateID: t.TemplateID, Encoding: Encoding(t.Encoding), Version: t.Version,
		Description: t.Description, Retired: t.Retired, Message: t.Message, Definition: t.Definition, Change: t.Change,
	}
}

func appendTypeInfos(dst []TypeInfo, list wire.TypeList) []TypeInfo {
	for _, t := range list.Types {
		dst = append(dst, typeInfo(t))
	}
	return dst
}

// Types returns every type, retired ones included, in the order of their ids.
func (c *Client) Types(ctx context.Context) (all []TypeInfo, _ error) {
	for request := (wire.ListTypes{}); ; {
		var page wire.TypeList
		if err := c.call(ctx, wire.CallTypes, request, &page); err != nil {
			return nil, public(err)
		}
		if all = appendTypeInfos(all, page); !page.More || len(page.Types) == 0 {
			return all, nil
		}
		request.After = page.Types[len(page.Types)-1].TypeIDs
	}
}

// TypeNamed returns the type that has a name, or else the retired one that had
// it last. If there is none it fails with [ErrNotFound].
func (c *Client) TypeNamed(ctx context.Context, name string) (TypeInfo, error) {
	var found wire.TypeInfo
	err := c.call(ctx, wire.CallType, wire.FindType{Name: name}, &found)
	return typeInfo(found), public(err)
}

// TypeOf returns the type of a message that this client received, in a version
// no older than the message. It asks the server only after a change in the registry.
func (c *Client) TypeOf(ctx context.Context, m message.Message) (TypeInfo, error) {
	h := m.Header()
	id, news := wire.NewTypeID(h.PayloadSchemaID, h.PayloadTemplateID), c.catalog.news.Load()
	c.catalog.mu.Lock()
	kept, found := c.catalog.types[id]
	c.catalog.mu.Unlock()
	if found && kept.news == news {
		return typeInfo(kept.TypeInfo), public(kept.missing)
	}
	fresh := keptType{news: news}
	fresh.missing = c.call(ctx, wire.CallType, wire.FindType{TypeIDs: id.IDs(), Have: kept.Digest}, &fresh.TypeInfo)
	if fresh.missing != nil && !errors.Is(public(fresh.missing), ErrNotFound) {
		return TypeInfo{}, public(fresh.missing)
	}
	if fresh.Digest == kept.Digest {
		fresh.Definition = kept.Definition
	}
	c.catalog.keep(id, fresh)
	return typeInfo(fresh.TypeInfo), public(fresh.missing)
}

// Fields returns a received message's payload as JSON, without its type's code.
// A JSON payload, a void's empty one and one with no known decoder come back as
// they are. Any other, of up to 1 MiB, is decoded by the server, so this costs a round trip.
func (c *Client) Fields(ctx context.Context, m message.Message) (message.Payload, error) {
	h, payload := m.Header(), m.Payload()
	id := wire.NewTypeID(h.PayloadSchemaID, h.PayloadTemplateID)
	if payload.IsJSON() || !id.Encoded() || h.Voided && payload.Size() == 0 {
		return payload, nil
	}
	switch info, err := c.TypeOf(ctx, m); {
	case err != nil && !errors.Is(err, ErrNotFound):
		return message.Payload{}, err
	case info.Definition == nil:
		return payload, nil
	case payload.Size() > wire.MaxDefinitionBytes:
		return message.Payload{}, public(problem.New(problem.TooLarge, "the server decodes payloads of up to %d bytes", wire.MaxDefinitionBytes).
			In("%s", h.Topic).Fix("read it with its type's own code"))
	}
	var text json.RawMessage
	if err := c.call(ctx, wire.CallDecode, wire.Decode{TypeIDs: id.IDs(), Payload: payload.Bytes()}, &text); err != nil {
		return message.Payload{}, public(err)
	}
	return message.JSON(text), nil
}

// Schema is some types of one encoding, to be registered.
type Schema struct {
	_ [0]func()

	// Encoding is that of all its types.
	Encoding Encoding
	// Definition is an SBE schema's XML with no include, or a Protobuf
	// FileDescriptorSet. It may take up to 1 MiB.
	Definition []byte
	// Types, if empty, is every message of the definition.
	Types []SchemaType
	// DryRun checks everything and stores nothing.
	DryRun bool
}

// SchemaType is one type of a [Schema].
type SchemaType struct {
	_ [0]func()

	// Name and Message, the type's name in the definition, each default to the other.
	Name, Message string
	// SchemaID, up to 65535, and TemplateID are for the Protobuf and custom
	// encodings. If both are 0 the registry chooses.
	SchemaID, TemplateID uint32
	Description          string
}

// AddSchema registers types, or new versions of them: all of them or none. A
// change that would break readers or stored messages fails with [ErrConflict].
// A program need not call it for the types that it publishes through a [Type].
func (c *Client) AddSchema(ctx context.Context, schema Schema) ([]TypeInfo, error) {
	request := wire.AddSchema{Encoding: string(schema.Encoding), Definition: schema.Definition, DryRun: schema.DryRun}
	for _, t := range schema.Types {
		request.Types = append(request.Types, wire.NewType{
			Name: t.Name, Message: t.Message, TypeIDs: wire.TypeIDs{SchemaID: t.SchemaID, TemplateID: t.TemplateID}, Description: t.Description,
		})
	}
	list, err := c.addSchema(ctx, wire.CallAddSchema, request)
	return appendTypeInfos(nil, list), public(err)
}

func (c *Client) addSchema(ctx context.Context, method string, request wire.AddSchema) (list wire.TypeList, err error) {
	if len(request.Definition) > wire.MaxDefinitionBytes {
		return list, problem.New(problem.TooLarge, "the definition is over %d bytes", wire.MaxDefinitionBytes).Fix("split it")
	}
	err = c.call(ctx, method, request, &list)
	return list, err
}

// RetireType frees a type's name. Its messages stay readable.
func (c *Client) RetireType(ctx context.Context, name string) (TypeInfo, error) {
	var found, retired wire.TypeInfo
	err := c.call(ctx, wire.CallType, wire.FindType{Name: name}, &found)
	if err == nil {
		err = c.call(ctx, wire.CallRetireType, wire.RetireType{Name: name, TypeIDs: found.TypeIDs}, &retired)
	}
	if err == nil {
		c.publisher.mu.Lock()
		defer c.publisher.mu.Unlock()
		c.publisher.forgetType(retired.ID())
	}
	return typeInfo(retired), public(err)
}

// catalog is what the client has fetched of the registry.
type catalog struct {
	news atomic.Uint64

	mu    sync.Mutex
	types map[wire.TypeID]keptType
}

type keptType struct {
	wire.TypeInfo
	missing error
	news    uint64 // when it was asked for
}

// heardNames says that a type may have changed. A server sends the names before any message that depends on the change.
func (c *catalog) heardNames() { c.news.Add(1) }

func (c *catalog) keep(id wire.TypeID, t keptType) {
	const mostKept = 1024
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, replaces := c.types[id]; c.types == nil || len(c.types) == mostKept && !replaces {
		c.types = map[wire.TypeID]keptType{}
	}
	c.types[id] = t
}
