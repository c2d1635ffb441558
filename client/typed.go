package client

import (
	"context"
	"encoding"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/codec/dto"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Type publishes and reads Go values under one type's name. It registers the
// type when it first publishes, so a program that only reads registers nothing.
// It is safe for any number of goroutines.
type Type[T any] struct {
	client   *Client
	name     string
	id       wire.TypeID // its template is 0 where the registry chooses it
	anyID    bool        // and so any template may be read
	describe func() (wire.AddSchema, error)
	encode   func(dst []byte, value *T) ([]byte, error)
	decode   func(data []byte, into *T) error

	registered atomic.Pointer[declaration]
	scratches  scratches[T]
}

// declaration is a type's id, for as long as the publisher's count of doubts stays the same.
type declaration struct {
	id     wire.TypeID
	doubts uint64
}

// scratch keeps a value off the heap, where passing it to a codec would put it.
type scratch[T any] struct {
	value T
	data  []byte
}

// scratches lends them out. The lone one costs half of what the pool does, and one goroutine needs no more.
type scratches[T any] struct {
	lone    scratch[T]
	lent    atomic.Bool
	further sync.Pool
}

func (all *scratches[T]) take() *scratch[T] {
	if all.lent.CompareAndSwap(false, true) {
		return &all.lone
	}
	if s, ok := all.further.Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (all *scratches[T]) giveBack(s *scratch[T]) {
	if s.value = *new(T); cap(s.data) > frameBytes {
		s.data = nil
	}
	if s == &all.lone {
		all.lent.Store(false)
	} else {
		all.further.Put(s)
	}
}

func described(encoding string, definition []byte, t wire.NewType) func() (wire.AddSchema, error) {
	return func() (wire.AddSchema, error) {
		return wire.AddSchema{Encoding: encoding, Definition: definition, Types: []wire.NewType{t}}, nil
	}
}

// Flexible returns a type that holds any JSON. Values are written and read by
// encoding/json, and a number read into an interface is a json.Number.
func Flexible[T any](c *Client, name string) *Type[T] {
	return &Type[T]{
		client: c, name: name, id: wire.NewTypeID(wire.SchemaJSON, 0), anyID: true,
		describe: described(wire.EncodingFlexible, nil, wire.NewType{Name: name}),
		encode: func(dst []byte, value *T) ([]byte, error) {
			payload, err := message.Marshal(value)
			return append(dst, payload.Bytes()...), err
		},
		decode: func(data []byte, into *T) error { return message.JSON(data).Decode(into) },
	}
}

// DTO returns a type that holds the struct T as CBOR. Fields are named by their
// cbor or json tags. Later versions of T may add fields, and readers pass over those that they lack.
func DTO[T any](c *Client, name string) *Type[T] {
	return &Type[T]{
		client: c, name: name, id: wire.NewTypeID(wire.SchemaDTO, 0), anyID: true,
		describe: func() (wire.AddSchema, error) {
			definition, err := dto.Describe(reflect.TypeFor[T]())
			return wire.AddSchema{Encoding: wire.EncodingDTO, Definition: definition, Types: []wire.NewType{{Name: name}}}, err
		},
		encode: func(dst []byte, value *T) ([]byte, error) { return dto.Append(dst, value) },
		decode: func(data []byte, into *T) error { return dto.Unmarshal(data, into) },
	}
}

// SBE returns the type of a message that `ordo schema gen` wrote, as in SBE[quote.Quote](c).
func SBE[T any, P interface {
	*T
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
	PayloadType() (name string, schemaID, templateID uint32)
	SBESchema() string
}](c *Client) *Type[T] {
	name, schemaID, templateID := P(new(T)).PayloadType()
	return &Type[T]{
		client: c, name: name, id: wire.NewTypeID(schemaID, templateID),
		describe: func() (wire.AddSchema, error) {
			return described(wire.EncodingSBE, []byte(P(new(T)).SBESchema()), wire.NewType{Name: name})()
		},
		encode: func(dst []byte, value *T) ([]byte, error) { return P(value).AppendBinary(dst) },
		decode: func(data []byte, into *T) error { return P(into).UnmarshalBinary(data) },
	}
}

// Codec is an encoding of the caller's own.
type Codec[T any] struct {
	_ [0]func()

	// SchemaID, up to 65535, and TemplateID go in each message's header. If both are 0 the registry chooses.
	SchemaID, TemplateID uint32
	// Append appends a value's bytes, and Unmarshal reads them without changing
	// them. Several goroutines may call them at once.
	Append    func(dst []byte, value T) ([]byte, error)
	Unmarshal func(data []byte) (T, error)
	// Descriptors, if the bytes are Protobuf, is a FileDescriptorSet by which commands
	// and workflows read them. Message is the name in it, unless that is the type's.
	Descriptors []byte
	Message     string
}

// Custom returns a type whose values are written and read by a codec.
func Custom[T any](c *Client, name string, codec Codec[T]) *Type[T] {
	id, encoding := wire.NewTypeID(codec.SchemaID, codec.TemplateID), wire.EncodingCustom
	if codec.Descriptors != nil {
		encoding = wire.EncodingProtobuf
	}
	t := &Type[T]{
		client: c, name: name, id: id, anyID: id == 0,
		describe: described(encoding, codec.Descriptors, wire.NewType{Name: name, Message: codec.Message, TypeIDs: id.IDs()}),
		encode: func(dst []byte, value *T) ([]byte, error) {
			if codec.Append == nil {
				return nil, errors.New("the codec has no Append")
			}
			return codec.Append(dst, *value)
		},
		decode: func(data []byte, into *T) (err error) {
			if codec.Unmarshal == nil {
				return errors.New("the codec has no Unmarshal")
			}
			*into, err = codec.Unmarshal(data)
			return err
		},
	}
	if t.anyID {
		t.id = wire.NewTypeID(wire.SchemaCustom, 0)
	}
	return t
}

// Name returns the type's name, which is also the filter for all its topics.
func (t *Type[T]) Name() string { return t.name }

// Topic returns one of the type's topics.
func (t *Type[T]) Topic(source, group, id string) message.Topic {
	return message.Topic{Type: t.name, Source: source, Group: group, ID: id}
}

// Register registers the type now, which publishing would do anyway. It fails
// with [ErrConflict] if the name has another encoding, or a definition that this one would break.
func (t *Type[T]) Register(ctx context.Context) (TypeInfo, error) {
	info, err := t.register(ctx)
	return typeInfo(info), public(err)
}

func (t *Type[T]) register(ctx context.Context) (wire.TypeInfo, error) {
	p := &t.client.publisher
	doubts := p.doubts.Load()
	request, err := t.describe()
	if err != nil {
		return wire.TypeInfo{}, problem.From(err, problem.Usage).In("%s", t.name)
	}
	list, err := t.client.addSchema(ctx, wire.CallDeclareType, request)
	if err == nil && len(list.Types) != 1 {
		err = problem.New(problem.Protocol, "the server registered %d types for one", len(list.Types))
	}
	if err != nil {
		return wire.TypeInfo{}, err
	}
	info := list.Types[0]
	p.declare(t.name, info.ID())
	t.registered.Store(&declaration{info.ID(), doubts})
	return info, nil
}

// fill gives a message that has a topic the value in s, whose bytes it shares.
func (t *Type[T]) fill(ctx context.Context, m *wire.Parts, s *scratch[T]) (err error) {
	h := &m.Header
	if h.Topic.Type != t.name {
		return problem.New(problem.InvalidTopic, "the topic is not of the type %s", t.name).In("%s", h.Topic).Fix("make it with the type's Topic")
	}
	var id wire.TypeID
	if d := t.registered.Load(); d != nil && d.doubts == t.client.publisher.doubts.Load() {
		id = d.id
	} else if info, err := t.register(ctx); err != nil {
		return err
	} else {
		id = info.ID()
	}
	if s.data, err = t.encode(s.data[:0], &s.value); err != nil {
		return problem.New(problem.InvalidMessage, "the value cannot be encoded: %w", err).In("%s", h.Topic)
	}
	h.PayloadSchemaID, h.PayloadTemplateID, m.Payload = id.Schema(), id.Template(), message.Bytes(s.data)
	if id.JSON() {
		m.Payload = message.JSON(s.data)
	}
	return nil
}

func (t *Type[T]) add(ctx context.Context, topic *message.Topic, value *T, pipelined bool) (pending Pending, err error) {
	var m wire.Parts
	s := t.scratches.take()
	m.Header.Topic, s.value = *topic, *value
	if err = t.fill(ctx, &m, s); err == nil && pipelined {
		pending = t.client.publisher.addUsual(ctx, &m)
	}
	if err == nil && pending.frame == nil {
		var one [1]entry
		one[0].Header, one[0].given = m.Header, m.Payload
		pending, err = t.client.publisher.add(ctx, one[:], pipelined)
	}
	t.scratches.giveBack(s)
	return pending, public(err)
}

// Publish is [Client.Publish] for a value.
func (t *Type[T]) Publish(ctx context.Context, topic message.Topic, value T) (Ack, error) {
	pending, err := t.add(ctx, &topic, &value, false)
	if err != nil {
		return Ack{}, err
	}
	return pending.Wait(ctx)
}

// Send is [Client.Send] for a value.
func (t *Type[T]) Send(ctx context.Context, topic message.Topic, value T) (Pending, error) {
	return t.add(ctx, &topic, &value, true)
}

// Message returns a value as a message with both ids set, to be given a cause
// or a cache mode, or put in a batch, and published through the type's client.
func (t *Type[T]) Message(ctx context.Context, topic message.Topic, value T) (message.Message, error) {
	m := message.New(topic, message.Payload{})
	if err := t.fill(ctx, wire.PartsOf(&m), &scratch[T]{value: value}); err != nil {
		return message.Message{}, public(err)
	}
	return m, nil
}

// Decode returns a received message's value. It fails with [ErrInvalidMessage]
// if the message is of another type, or its payload cannot be read.
func (t *Type[T]) Decode(m message.Message) (value T, err error) {
	parts, s := wire.PartsOf(&m), t.scratches.take()
	err = t.read(&parts.Header, parts.Payload.Bytes(), &s.value)
	value = s.value
	t.scratches.giveBack(s)
	return value, err
}

// read leaves the zero value after an error.
func (t *Type[T]) read(h *message.Header, payload []byte, into *T) error {
	if h.Topic.Type != t.name || h.PayloadSchemaID != t.id.Schema() || h.PayloadTemplateID != t.id.Template() && !t.anyID {
		return public(problem.New(problem.InvalidMessage, "message %d has the ids %d.%d, which are not of this %s",
			h.SequenceNumber, h.PayloadSchemaID, h.PayloadTemplateID, t.name).In("%s", h.Topic).Fix("read it with its own type, or with Client.Fields"))
	}
	if err := t.decode(payload, into); err != nil {
		*into = *new(T)
		return public(problem.New(problem.InvalidMessage, "message %d cannot be decoded: %w", h.SequenceNumber, err).
			In("%s", h.Topic).Fix("check what %s publishes", h.ApplicationName))
	}
	return nil
}

// Handler returns a function for [Handlers.Message] that decodes each message
// for handle, which may keep the value. For a message that cannot be decoded,
// handle gets the zero value and the error; if it returns nil the subscription goes on.
func (t *Type[T]) Handler(handle func(m message.Message, value T, err error) error) func(message.Message) error {
	var own scratches[T] // so that it does not vie with a publisher for the type's
	return func(m message.Message) error {
		parts, s := wire.PartsOf(&m), own.take()
		err := t.read(&parts.Header, parts.Payload.Bytes(), &s.value)
		err = handle(m, s.value, err)
		own.giveBack(s)
		return err
	}
}
