package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
)

func stopCommand(in *invocation) *cobra.Command {
	var mode string
	var tree bool
	cmd := &cobra.Command{
		Use:   "stop RUN | [SESSION/]WORKFLOW",
		Short: "Stop a run, or all of a workflow's",
		Long: `Stops a run, or every unfinished run of a workflow. The mode drain ends its
triggers and gives its messages 30 seconds to finish; cancel and kill end it now.`,
		Example: `  ordo stop uptime-check
  ordo stop shop/orders --mode cancel`,
		Args: notTheServer("a server stops on Ctrl-C or SIGTERM"),
	}
	cmd.Flags().StringVar(&mode, "mode", "drain", "the `MODE`: drain, cancel or kill")
	cmd.Flags().BoolVar(&tree, "tree", false, "stop child runs too")
	modes := []string{"drain", "cancel", "kill"}
	offer(cmd, "mode", modes...)
	cmd.RunE = in.steer(func(ctx context.Context, server steering.Server, args []string) error {
		if !slices.Contains(modes, strings.ToLower(mode)) {
			return problem.New(problem.Usage, "%.40q is not a way to stop", mode).In("--mode").Fix("use drain, cancel or kill")
		}
		ids, err := server.Stop(ctx, args[0], mode, tree)
		if err != nil {
			return err
		}
		return in.screen.Result(httpapi.RunIDs{ExecutionIDs: ids}, func() { in.screen.Line("Told ", screen.Count(len(ids), "run"), " to stop.") })
	})
	return cmd
}
