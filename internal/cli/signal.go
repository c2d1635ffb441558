package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runs"
)

func signalCommand(in *invocation) *cobra.Command {
	var nodeID, name, text string
	var list, all bool
	cmd := &cobra.Command{
		Use:   "signal [RUN | APPROVAL | [SESSION/]WORKFLOW] [DECISION]",
		Short: "Answer for a message that waits for a signal",
		Long: `Answers an open approval with a decision: approve unless given. Any but reject
passes the message on. If several are open, name one by its id, or give --all.
With --list, or with no argument, it lists them and answers none.`,
		Example: `  ordo signal --list
  ordo signal refund approve --text 'checked by phone'`,
		Args: takes(0, 2),
	}
	flags := cmd.Flags()
	flags.BoolVar(&list, "list", false, "list the open approvals")
	flags.BoolVar(&all, "all", false, "answer every approval that fits")
	flags.StringVar(&nodeID, "node", "", "only approvals at the node with this `ID`")
	flags.StringVar(&name, "name", "", "only approvals of the signal with this `NAME`")
	flags.StringVar(&text, "text", "", "`TEXT` for the label signal.data")
	cmd.RunE = in.steer(func(ctx context.Context, server steering.Server, args []string) error {
		// A script's unset variable must not approve, or widen what --all answers.
		if slices.Contains(args, "") {
			return wrongUsage{"an argument is empty", "give it a value, or leave it out"}
		} else if len(args) == 0 && all && !list {
			return wrongUsage{"nothing is named for --all to answer", "name a run or a workflow"}
		}
		args = append(args, "", "")
		open, err := server.OpenInputs(ctx, args[0])
		open = slices.DeleteFunc(open, func(o runs.Input) bool {
			return cmp.Or(nodeID, o.NodeID) != o.NodeID || cmp.Or(name, o.Context.Signal) != o.Context.Signal
		})
		switch {
		case err != nil:
			return err
		case list || args[0] == "":
			return in.listApprovals(open)
		case len(open) == 0:
			return problem.New(problem.Conflict, "nothing there waits for such a signal").In("%s", args[0]).Fix("see `ordo signal --list`")
		case len(open) > 1 && !all:
			return problem.New(problem.Conflict, "%d approvals are open", len(open)).In("%s", args[0]).Fix("name one from `ordo signal --list`, or give --all")
		}
		for i := 0; i < len(open) && err == nil; i++ {
			var settled runs.Input
			decision := cmp.Or(args[1], "approve")
			if settled, err = server.Answer(ctx, &open[i], decision, text); err == nil {
				err = in.screen.Result(settled, func() { in.screen.Line("Answered ", settled.ID, " with ", decision, ".") })
			}
		}
		return err
	})
	return cmd
}

func (in *invocation) listApprovals(open []runs.Input) error {
	if len(open) == 0 {
		in.screen.Hint("Nothing waits for a signal.")
	}
	return printRows(in.screen, in.screen.Table("APPROVAL", "WORKFLOW", "NODE", "SIGNAL", "SINCE", "PAYLOAD"), open, func(o runs.Input) []any {
		return []any{o.ID, o.SessionID + "/" + o.WorkflowID, o.NodeID, o.Context.Signal, screen.Clock(o.CreatedAt, time.Now()), string(o.Context.Payload)}
	})
}
