package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

func groupsCommand(in *invocation) *cobra.Command {
	cmd := parent(&cobra.Command{Use: "groups", Short: "List or delete subscriber groups"})
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "Show each group's members, position and lag",
		Long:    "Shows each group that ordo sub --group or a client has made, and how far behind it is.",
		Example: "  ordo groups list",
		Args:    takes(0, 0),
		RunE: in.action(func(ctx context.Context, _ []string) error {
			return in.withClient(ctx, func(c *client.Client) error { return in.listGroups(ctx, c) })
		}),
	}, &cobra.Command{
		Use:               "delete NAME",
		Short:             "Forget a group and its place in the stream",
		Long:              "Forgets a group that has no members. The next to join under its name starts a new one.",
		Example:           "  ordo groups delete billing",
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: in.action(func(ctx context.Context, args []string) error {
			return in.withClient(ctx, func(c *client.Client) error { return in.deleteGroup(ctx, c, args[0]) })
		}),
	})
	return cmd
}

func (in *invocation) listGroups(ctx context.Context, c *client.Client) error {
	groups, err := c.Groups(ctx)
	if err != nil {
		return err
	}
	table := in.screen.Table("GROUP", "MEMBERS", "POSITION", "LAG", "FILTERS")
	defer table.Print()
	for _, g := range groups {
		row := wire.Group{Name: g.Name, Filters: g.Filters, Members: g.Members, Position: g.Position, Lag: g.Lag}
		if err := in.screen.Result(row, func() { table.Row(g.Name, g.Members, g.Position, g.Lag, strings.Join(g.Filters, " ")) }); err != nil {
			return err
		}
	}
	return nil
}

func (in *invocation) deleteGroup(ctx context.Context, c *client.Client, name string) error {
	groups, err := c.Groups(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(groups, func(g client.Group) bool { return g.Name == name }) {
		return problem.New(problem.NotFound, "there is no group %.60q", name).Fix("`ordo groups list` shows them")
	}
	if err := c.DeleteGroup(ctx, name); err != nil {
		return err
	}
	return in.screen.Result(map[string]string{"deleted": name}, func() { in.screen.Line(screen.Green.Of("Deleted "), name) })
}
