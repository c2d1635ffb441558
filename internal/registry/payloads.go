package registry

import (
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Accepts reports whether applications may publish to a type.
func (g *Registry) Accepts(id wire.TypeID) bool { return !id.System() && g.TypeName(id) != "" }

// ToJSON returns a payload as checked JSON, or as it is if its type has no decoder.
func (g *Registry) ToJSON(_ wire.TypeID, payload message.Payload) (message.Payload, error) {
	return payload.Checked()
}

// FromJSON returns the bytes to store for a payload under a type.
func (g *Registry) FromJSON(id wire.TypeID, payload message.Payload) ([]byte, error) {
	if id.JSON() && payload.Size() > 0 && !payload.IsJSON() {
		payload = message.JSON(payload.Bytes())
	}
	checked, err := payload.Checked()
	if err != nil {
		return nil, problem.New(problem.InvalidMessage, "the type %s holds JSON, and the payload has %w", g.TypeName(id), err).
			Fix("give these bytes a type of their own")
	}
	return checked.Bytes(), nil
}
