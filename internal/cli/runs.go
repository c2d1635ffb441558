package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/steering"
)

// runCommands lists those that start and steer runs on a server.
func runCommands() declarations {
	return declarations{startCommand, runsCommand, signalCommand, stopCommand, deleteCommand}
}

// steer is action for a command that works on a server's runs.
func (in *invocation) steer(body func(context.Context, steering.Server, []string) error) func(*cobra.Command, []string) error {
	return in.action(func(ctx context.Context, args []string) error {
		options, err := in.clientOptions()
		if err != nil {
			return err
		}
		return body(ctx, steering.New(options), args)
	})
}
