package cli

import (
	"context"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
)

func skipCommand(in *invocation) *cobra.Command {
	var drop bool
	cmd := &cobra.Command{
		Use:   "skip [SESSION/]WORKFLOW [SEQ]",
		Short: "Have a stopped workflow go on past the message that stopped it",
		Long: `Has a stopped workflow go on. The message is tried once more, and wherever it
fails it becomes a dead letter. If retention has overtaken the workflow, it goes on
from the oldest message that is left.

With SEQ, nothing but that message is skipped.`,
		Example: `  ordo skip late-flights
  ordo skip desk/orders 4711 --drop`,
		Args: takes(1, 2),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.skip(ctx, args, drop) }),
	}
	cmd.Flags().BoolVar(&drop, "drop", false, "give the message up, and keep no dead letter")
	return cmd
}

func (in *invocation) skip(ctx context.Context, args []string, drop bool) error {
	name, err := steering.ParseWorkflow(args[0])
	if err != nil {
		return err
	}
	var sequence uint64
	if len(args) > 1 {
		if sequence, err = sequenceArgument(args[1]); err != nil {
			return err
		}
	} else if status, err := in.status(ctx); err == nil { // a key for one session cannot ask
		// Named, the message is the only one skipped even if the request has to be sent again.
		for _, w := range status.Workflows {
			if w.SessionID == name.SessionID && w.WorkflowID == name.WorkflowID {
				sequence = w.StoppedAt
			}
		}
	}
	query := name.Query()
	query.Set("sequenceNumber", strconv.FormatUint(sequence, 10))
	query.Set("drop", strconv.FormatBool(drop))
	var done runner.Skipped
	if err := in.call(ctx, admin.Request{Method: http.MethodPost, Path: httpapi.SkipPath, Query: query}, &done); err != nil {
		return err
	}
	return in.screen.Result(done, func() {
		switch {
		case done.Last != 0:
			in.screen.Line(name, " goes on without the messages ", done.First, " to ", done.Last, ", which retention has removed.")
		case done.Sequence == 0:
			in.screen.Line(name, " goes on without the group that node ", done.NodeID, " could not close.")
		case drop:
			in.screen.Line(name, " goes on past message ", done.Sequence, ".")
		default:
			in.screen.Line(name, " goes on past message ", done.Sequence, ". If that fails again, `ordo dead list` will have it.")
		}
	})
}
