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
		RunE:    in.online(in.listGroups),
	}, &cobra.Command{
		Use:               "delete NAME",
		Short:             "Forget a group and its place in the stream",
		Long:              "Forgets a group that has no members. The next to join under its name starts a new one.",
		Example:           "  ordo groups delete billing",
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              in.online(in.deleteGroup),
	})
	return cmd
}

// groupsOf returns the groups in their JSON form.
func groupsOf(ctx context.Context, c *client.Client) (rows []wire.Group, _ error) {
	groups, err := c.Groups(ctx)
	for _, g := range groups {
		rows = append(rows, wire.Group{Name: g.Name, Filters: g.Filters, Members: g.Members, Position: g.Position, Lag: g.Lag})
	}
	return rows, err
}

func (in *invocation) listGroups(ctx context.Context, c *client.Client, _ []string) error {
	groups, err := groupsOf(ctx, c)
	if err != nil {
		return err
	} else if len(groups) == 0 {
		in.screen.Hint("There are no groups. Make one with: ordo sub FILTER --group NAME")
	}
	return printRows(in.screen, in.screen.Table("GROUP", "MEMBERS", "POSITION", "LAG", "FILTERS"), groups, func(g wire.Group) []any {
		return []any{g.Name, g.Members, g.Position, g.Lag, strings.Join(g.Filters, " ")}
	})
}

func (in *invocation) deleteGroup(ctx context.Context, c *client.Client, args []string) error {
	groups, err := groupsOf(ctx, c)
	if err != nil {
		return err
	}
	name := args[0]
	i := slices.IndexFunc(groups, func(g wire.Group) bool { return g.Name == name })
	if i < 0 {
		return problem.New(problem.NotFound, "there is no group %.60q", name).Fix("`ordo groups list` shows them")
	}
	if err := c.DeleteGroup(ctx, name); err != nil {
		return err
	}
	return in.screen.Result(groups[i], func() { in.screen.Line(screen.Green.Of("Deleted "), name) })
}
