package cli

import (
	"context"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
)

func (in *invocation) messages(context.Context, *client.Client) *screen.Messages { return in.screen.Messages() }
