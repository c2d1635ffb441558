// Package trigger holds the node types that start messages on their way.
package trigger

import (
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// API is API_TRIGGER.
var API = node.Define("API_TRIGGER", node.Trigger,
	"Emits the run's start payload, or {} if there is none.",
	nil,
	func(*struct{}, *node.Setup) node.Plan { return node.Plan{Start: emitStartPayload} },
	node.Alias("api-trigger"),
	node.Example("Start with a payload", `{}`, `{"order":7}`, `default {"order":7}`),
	node.Example("Start with none", `{}`, ``, `default {}`),
)

func emitStartPayload(c node.Call) error {
	payload := c.Run().Start
	if payload.Size() == 0 {
		payload = message.JSON([]byte("{}"))
	}
	payload, err := payload.Checked()
	if err != nil {
		return node.IllegalArgument.Errorf("the start payload is not JSON: %w", err)
	}
	c.Emit(node.DefaultPort, message.New(message.Topic{}, payload))
	return nil
}
