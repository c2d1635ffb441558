package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/runner"
)

type removal struct {
	SessionID  string `json:"sessionId"`
	WorkflowID string `json:"workflowId,omitempty"`
	Change     string `json:"change"`
}

func deleteCommand(in *invocation) *cobra.Command {
	var w steering.Workflow
	var force bool
	cmd := &cobra.Command{
		Use:   "delete [SESSION/]WORKFLOW",
		Short: "Remove a workflow or a session from the server",
		Long: `Removes a workflow, or with --session a whole session. One with unfinished runs or
messages is refused, unless --force. Its history and dead letters stay.`,
		Example: `  ordo delete late-flights
  ordo delete --session shop --force`,
		Args: takes(0, 1),
	}
	cmd.Flags().StringVar(&w.SessionID, "session", "", "remove the session with this `ID`, and all its workflows")
	cmd.Flags().BoolVar(&force, "force", false, "cancel its unfinished runs, and give up its unfinished messages")
	cmd.RunE = in.steer(func(ctx context.Context, server steering.Server, args []string) (err error) {
		name := "the session " + w.SessionID
		if (len(args) == 1) == (w.SessionID != "") {
			return wrongUsage{"it takes either a workflow or --session", "give one of the two"}
		} else if len(args) == 1 {
			w, err = steering.ParseWorkflow(args[0])
			name = w.String()
		}
		if err == nil {
			err = server.Delete(ctx, w, force)
		}
		if err != nil {
			return err
		}
		return in.screen.Result(removal{w.SessionID, w.WorkflowID, runner.Removed}, func() { in.screen.Line("Removed ", name, ".") })
	})
	return cmd
}
