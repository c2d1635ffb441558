package cli

import (
	"context"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/typed"
	"github.com/ordo-bus/ordo/message"
)

// decodedMessages prints messages with their payloads as fields, where their types allow.
type decodedMessages struct {
	*screen.Messages
	ctx     context.Context
	decoder typed.Decoder
}

// messages starts a list of the messages that a client has received.
func (in *invocation) messages(ctx context.Context, c *client.Client) *decodedMessages {
	return &decodedMessages{in.screen.Messages(), ctx, typed.Decoder{Client: c, Warn: in.screen.Warn}}
}

// Print adds one message.
func (p *decodedMessages) Print(m message.Message) error {
	if err := p.decoder.Decode(p.ctx, &m); err != nil {
		return err
	}
	return p.Messages.Print(m)
}
