// Package typed gives the commands the codec of a registered type.
package typed

import (
	"bytes"
	"context"
	"errors"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// mostKept bounds the codecs that a command remembers.
const mostKept = 1024

// Codec returns a type's codec, or nil if it has no definition.
func Codec(info client.TypeInfo) (*codec.Type, error) {
	if info.Definition == nil {
		return nil, nil
	}
	schema, err := codec.Parse(string(info.Encoding), info.Definition)
	if err != nil {
		return nil, err
	}
	t, err := schema.Type(info.Message)
	if err != nil {
		return nil, err
	}
	return t.Named(info.Name), nil
}

// Decoder gives received messages their payloads as JSON. It is for one goroutine.
type Decoder struct {
	Client *client.Client
	// Warn is told of each payload that cannot be decoded.
	Warn func(...*problem.Problem)

	codecs map[wire.TypeID]parsed
}

type parsed struct {
	definition []byte
	codec      *codec.Type
	err        error
}

// Decode leaves a message as it is if its type is unknown, or its payload is not valid. An error is the connection's.
func (d *Decoder) Decode(ctx context.Context, m *message.Message) error {
	if m.Payload().IsJSON() {
		return nil
	}
	h := m.Header()
	id := wire.NewTypeID(h.PayloadSchemaID, h.PayloadTemplateID)
	if !id.Encoded() || h.Voided && m.Payload().Size() == 0 {
		return nil
	}
	info, err := d.Client.TypeOf(ctx, *m)
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return err
	}
	if info.Definition == nil {
		return nil
	}
	p := d.codecs[id]
	if !bytes.Equal(p.definition, info.Definition) {
		if d.codecs == nil || len(d.codecs) == mostKept {
			d.codecs = map[wire.TypeID]parsed{}
		}
		p.definition = info.Definition
		p.codec, p.err = Codec(info)
		d.codecs[id] = p
	}
	var payload message.Payload
	if err = p.err; err == nil {
		payload, err = p.codec.Decode(m.Payload())
	}
	if err != nil {
		d.Warn(problem.From(err, problem.InvalidMessage).In("message %d, %s", h.SequenceNumber, h.Topic))
	} else {
		*m = m.WithPayload(payload)
	}
	return nil
}
