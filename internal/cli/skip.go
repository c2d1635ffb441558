package cli

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
)

func skipCommand(in *invocation) *cobra.Command {
	var drop bool
	cmd := &cobra.Command{
		Use:   "skip WORKFLOW [SEQ]",
		Short: "Have a stopped workflow go on past the message that stopped it",
		Long: `Has a stopped workflow go on. The message is tried once more, and wherever it
fails it becomes a dead letter. If retention has overtaken the workflow, it goes on
from the oldest message that is left.

WORKFLOW is SESSION/WORKFLOW, or an id in the session "default". With SEQ, nothing
but that message is skipped.`,
		Example: `  ordo skip late-flights
  ordo skip desk/orders 4711 --drop`,
		Args: takes(1, 2),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.skip(ctx, args, drop) }),
	}
	cmd.Flags().BoolVar(&drop, "drop", false, "give the message up, and keep no dead letter")
	return cmd
}

func (in *invocation) skip(ctx context.Context, args []string, drop bool) (err error) {
	session, workflow, both := strings.Cut(args[0], "/")
	if !both {
		session, workflow = definition.DefaultSession, args[0]
	}
	var sequence uint64
	if len(args) > 1 {
		if sequence, err = strconv.ParseUint(args[1], 10, 63); err != nil || sequence == 0 {
			return problem.New(problem.Usage, "%.40q is not a sequence number", args[1]).Fix("give the one that `ordo status` shows")
		}
	} else if status, err := in.status(ctx); err == nil { // a key for one session cannot ask
		// Named, the message is the only one skipped even if the request has to be sent again.
		for _, w := range status.Workflows {
			if w.SessionID == session && w.WorkflowID == workflow {
				sequence = w.StoppedAt
			}
		}
	}
	query := url.Values{
		"sessionId": {session}, "workflowId": {workflow}, "sequenceNumber": {strconv.FormatUint(sequence, 10)}, "drop": {strconv.FormatBool(drop)},
	}
	var done runner.Skipped
	if err := in.call(ctx, admin.Request{Method: http.MethodPost, Path: httpapi.SkipPath, Query: query}, &done); err != nil {
		return err
	}
	return in.screen.Result(done, func() {
		switch name := session + "/" + workflow; {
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
