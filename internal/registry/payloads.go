package registry

import (
	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Accepts reports whether applications may publish to a type. That ends when it is retired.
func (g *Registry) Accepts(id wire.TypeID) bool {
	e := g.entry(id)
	return e != nil && !e.Retired
}

// AcceptsVoid reports whether applications may void a type's topics. That ends when another type takes its name.
func (g *Registry) AcceptsVoid(id wire.TypeID) bool {
	e := g.entry(id)
	return e != nil && g.latest(e.name).ID() == id
}

// codec returns nil for a type with no definition.
func (g *Registry) codec(id wire.TypeID) (*codec.Type, error) {
	if id.Encoded() {
		if e := g.entry(id); e != nil && e.codec != nil {
			return e.codec()
		}
	}
	return nil, nil
}

// ToJSON returns a payload as checked JSON, or as it is if its type has no decoder.
// A void's empty payload is not for decoding.
func (g *Registry) ToJSON(id wire.TypeID, payload message.Payload) (message.Payload, error) {
	t, err := g.codec(id)
	if err != nil {
		return message.Payload{}, err
	}
	if t == nil {
		return payload.Checked()
	}
	return t.Decode(payload)
}

// FromJSON returns the bytes to store for a payload under a type. An empty payload, a void's, stays empty.
func (g *Registry) FromJSON(id wire.TypeID, payload message.Payload) ([]byte, error) {
	if payload.Size() == 0 && !payload.IsJSON() {
		return nil, nil
	}
	switch t, err := g.codec(id); {
	case err != nil:
		return nil, err
	case t != nil:
		return t.Encode(payload)
	case id.Encoded() && payload.IsJSON():
		return nil, problem.New(problem.InvalidMessage, "the type %s has a codec that Ordo does not know, so JSON cannot be made into it", g.TypeName(id)).
			Fix("publish its bytes")
	case id.JSON() && !payload.IsJSON():
		payload = message.JSON(payload.Bytes())
	}
	checked, err := payload.Checked()
	if err != nil {
		return nil, problem.New(problem.InvalidMessage, "the type %s holds JSON, and the payload has %w", g.TypeName(id), err).
			Fix("give these bytes a type of their own")
	}
	return checked.Bytes(), nil
}
