package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
)

func startCommand(in *invocation) *cobra.Command {
	var payload, key string
	var wait bool
	var priority float64
	cmd := &cobra.Command{
		Use:   "start [SESSION/]WORKFLOW",
		Short: "Start a run on the server",
		Long: `Starts a run of an applied workflow, and prints its id once it is in the journal.
With --wait it prints each payload that reaches a terminal instead, and exits
with 1 unless the run succeeds. The run goes on if the command is interrupted.`,
		Example: `  ordo start refund --payload '{"order": 7, "amount": 900}'
  ordo start shop/totals --payload @order.json --wait`,
		Args: notTheServer("a server starts with `ordo serve`"),
	}
	flags := cmd.Flags()
	flags.StringVar(&payload, "payload", "", "the start payload as `JSON`, or @FILE")
	flags.BoolVar(&wait, "wait", false, "wait for the run's end, and print its results")
	flags.Float64Var(&priority, "priority", 0, "its `NUMBER` in the queue, where higher goes first; needs ADMIN")
	flags.StringVar(&key, "idempotency-key", "", "a `KEY` with which a repeat within ten minutes gets the first run")
	cmd.RunE = in.steer(func(ctx context.Context, server steering.Server, args []string) error {
		w, nameErr := steering.ParseWorkflow(args[0])
		given, err := in.payloadFlag(ctx, payload)
		if err = cmp.Or(nameErr, err); err != nil {
			return err
		}
		start := httpapi.Start{SessionID: w.SessionID, WorkflowID: w.WorkflowID, Payload: given.Bytes()}
		if math.IsNaN(priority) || math.IsInf(priority, 0) {
			return problem.New(problem.Usage, "%v is not a finite number", priority).In("--priority").Fix("give one; higher goes first")
		} else if flags.Changed("priority") {
			start.Options.Priority = &priority
		}
		id, err := server.Start(ctx, start, key)
		if err != nil {
			return err
		} else if wait {
			return in.awaitRun(ctx, server, w.SessionID, id)
		}
		return in.screen.Result(httpapi.RunID{ExecutionID: id}, func() { in.screen.Line("Started run ", id, ".") })
	})
	return cmd
}

func (in *invocation) awaitRun(ctx context.Context, server steering.Server, sessionID, id string) error {
	in.screen.Remark(screen.Dim.Of("Started run ", id, "."))
	warned := false
	last, err := server.Wait(ctx, sessionID, id, func(page *httpapi.Results) (err error) {
		// At once, since a split waits for its letter.
		if page.DeadLetters > 0 && !warned {
			warned = true
			in.screen.Warn(problem.New(problem.NodeFailed, "a message has failed, and is kept as a dead letter").In("run %s", id).Fix("see `ordo dead list`"))
		}
		for _, e := range page.Events {
			if e.Payload != nil {
				err = cmp.Or(err, in.screen.JSON(e.Payload))
			}
		}
		return cmp.Or(err, in.screen.Flush())
	})
	if last.Truncated {
		in.screen.Warn(problem.New(problem.LimitReached, "the run had more results than a server keeps").Fix("publish them with a BUS_TERMINAL"))
	}
	if err != nil || last.Status == "SUCCESS" {
		return err
	}
	run, _ := server.Status(ctx, id) // the status says enough without it
	return problem.New(problem.NodeFailed, "it ended %s: %s", last.Status, cmp.Or(run.Error, "it was stopped")).In("run %s", id).Fix("see `ordo runs %s`", id)
}
