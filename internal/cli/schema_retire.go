package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
)

func schemaRetireCommand(in *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "retire NAME",
		Short: "Free a type's name",
		Long: `Frees a name, such as one taken by a typo or a trial. The type's messages stay
readable. Its cached values stay until another type takes the name.`,
		Example:           `  ordo schema retire Qoute`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: in.online(func(ctx context.Context, c *client.Client, args []string) error {
			retired, err := c.RetireType(ctx, args[0])
			if err != nil {
				return err
			}
			return in.screen.Result(retired, func() {
				in.screen.Line(screen.Green.Of("Retired "), retired.Name, " (", typeIDs(retired), "). Its messages stay readable, and the name is free.")
			})
		}),
	}
}
