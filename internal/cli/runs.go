package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runs"
)

func runsCommand(in *invocation) *cobra.Command {
	var of steering.Workflow
	var status string
	cmd := &cobra.Command{
		Use:   "runs [RUN | [SESSION/]WORKFLOW]",
		Short: "List runs, or show one with its nodes",
		Long:  "Lists the server's runs, newest first. Given a run's id, it shows that run node by node.",
		Example: `  ordo runs
  ordo runs shop/orders --status FAILURE,TIMED_OUT`,
		Args: takes(0, 1),
	}
	cmd.Flags().StringVar(&of.SessionID, "session", "", "list only the session with this `ID`")
	cmd.Flags().StringVar(&status, "status", "", "list only runs with this `STATUS`, or these with commas between")
	limit := addNumber(cmd.Flags(), "limit", number{value: 100, least: 1, most: 1000}, "list at most `N` runs")
	cmd.RunE = in.steer(func(ctx context.Context, server steering.Server, args []string) (err error) {
		if len(args) == 1 && steering.IsRunID(args[0]) {
			return in.showRun(ctx, server, args[0])
		} else if len(args) == 1 {
			of, err = workflowIn(of.SessionID, args[0])
		}
		if err = cmp.Or(err, checkStatuses(status)); err != nil {
			return err
		}
		found, err := server.List(ctx, of, status, limit.value)
		if err != nil {
			return err
		} else if len(found) == 0 {
			in.screen.Hint("There are no such runs. Start one with: ordo start WORKFLOW")
		}
		return printRows(in.screen, in.screen.Table("RUN", "WORKFLOW", "STATUS", "STARTED", "TOOK"), found, func(run runs.Summary) []any {
			started := screen.Clock(run.StartTime, time.Now())
			return []any{run.ExecutionID, run.SessionID + "/" + run.WorkflowID, runStatus(run.Status), started, took(run.StartTime, run.EndTime)}
		})
	})
	return cmd
}

// workflowIn reads a workflow's name, which is in the session if that is not "".
func workflowIn(sessionID, name string) (steering.Workflow, error) {
	if sessionID != "" && !strings.Contains(name, "/") {
		name = sessionID + "/" + name
	}
	w, err := steering.ParseWorkflow(name)
	if err == nil && cmp.Or(sessionID, w.SessionID) != w.SessionID {
		err = problem.New(problem.Usage, "%s is not in the session %.100q", w, sessionID).In("--session").Fix("name the session once")
	}
	return w, err
}

func checkStatuses(list string) error {
	known := []string{"QUEUED", "RUNNING", "SUCCESS", "FAILURE", "ERROR", "STOPPED", "CANCELLED", "TIMED_OUT", "ABORTED"}
	for status := range strings.SplitSeq(list, ",") {
		if list != "" && !slices.Contains(known, strings.ToUpper(strings.TrimSpace(status))) {
			return problem.New(problem.Usage, "%.40q is not a run's status", status).In("--status").Fix("use %s", strings.Join(known, ", "))
		}
	}
	return nil
}

func (in *invocation) showRun(ctx context.Context, server steering.Server, id string) error {
	run, err := server.Status(ctx, id)
	if err != nil {
		return err
	}
	return in.screen.Result(run, func() {
		if !run.EndTime.IsZero() {
			run.ControlState = ""
		}
		in.screen.Line(run.SessionID, "/", run.WorkflowID, " version ", run.DefinitionVersion, ": ", runStatus(run.Status), " ", run.ControlState)
		table := in.screen.Table("NODE", "TYPE", "STATUS", "TOOK", "ERROR")
		for _, task := range run.Tasks {
			table.Row(task.NodeID, task.Module, runStatus(task.Status), took(task.StartTime, task.EndTime), task.Error)
		}
		table.Print()
		in.screen.Line(screen.Dim.Of("Trace ", run.TraceID))
		// A deadline or an abort is the fault of no node.
		if run.Error != "" && !slices.ContainsFunc(run.Tasks, func(task runs.Task) bool { return task.Error != "" }) {
			in.screen.Line(run.Error)
		}
		if run.DeadLetters > 0 {
			in.screen.Line("It has made ", screen.Count(run.DeadLetters, "dead letter"), "; `ordo dead list` shows those that are left.")
		}
	})
}

func runStatus(status string) screen.Text {
	switch status {
	case "SUCCESS":
		return screen.Green.Of(status)
	case "FAILURE", "ERROR", "TIMED_OUT", "ABORTED":
		return screen.Red.Of(status)
	}
	return screen.Plain.Of(status)
}

func took(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return "-"
	}
	return end.Sub(start).Round(time.Millisecond).String()
}
