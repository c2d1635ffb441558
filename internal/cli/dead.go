package cli

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
)

func deadCommand(in *invocation) *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:   "dead",
		Short: "List, redrive and drop dead letters",
		Long: `A dead letter is a message that failed in a workflow and had nowhere to go. It is
kept until it is redriven or dropped, whatever retention does to the journal.
An ID is that of a letter, or of its message.`,
		Example: `  ordo dead list
  ordo dead redrive --workflow orders
  ordo dead drop 5b1e7c0a-93d2-8f41-a6c3-2d90e1f4b7aa`,
	})
	cmd.PersistentFlags().String("workflow", "", "only the letters of this `WORKFLOW` in the session default, or of SESSION/WORKFLOW")
	cmd.PersistentFlags().String("node", "", "only the letters that failed at this `NODE`")
	cmd.AddCommand(deadListCommand(in), deadRedriveCommand(in), deadDropCommand(in))
	return cmd
}

// onLetters is action for a command that takes the letters which its arguments and flags select.
func (in *invocation) onLetters(cmd *cobra.Command, body func(context.Context, url.Values) error) runE {
	return in.action(func(ctx context.Context, ids []string) error {
		query := url.Values{}
		if flag := cmd.Flag("workflow"); flag.Changed {
			w, err := steering.ParseWorkflow(flag.Value.String())
			if err != nil {
				return problem.From(err, problem.Usage).In("--workflow")
			}
			query = w.Query()
		}
		if flag := cmd.Flag("node"); flag.Changed {
			query.Set("nodeId", flag.Value.String())
		}
		if len(ids) > 0 {
			query.Set("id", strings.Join(ids, ","))
		}
		return body(ctx, query)
	})
}

func deadListCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [ID...]",
		Short: "Show each dead letter's message, node, error and attempts",
		Long:  "Shows the messages that failed with no edge to take them.",
		Example: `  ordo dead list
  ordo dead list --workflow orders --node price | jq .message.payload`,
		Args: takes(0, anyNumber),
	}
	cmd.RunE = in.onLetters(cmd, func(ctx context.Context, query url.Values) error {
		count := 0
		for {
			var page runner.Letters
			if err := in.call(ctx, admin.Request{Method: http.MethodGet, Path: httpapi.DeadPath, Query: query}, &page); err != nil {
				return err
			}
			for i := range page.Letters {
				if err := in.screen.Result(&page.Letters[i], func() { showLetter(in.screen, &page.Letters[i]) }); err != nil {
					return err
				}
			}
			if count += len(page.Letters); page.Next == 0 {
				break
			}
			query.Set("after", strconv.FormatUint(page.Next, 10))
		}
		if count == 0 {
			in.screen.Hint("There are no such dead letters.")
		} else {
			in.screen.Hint(screen.Count(count, "dead letter") + ". `ordo dead redrive` sends them again, and `ordo dead drop` gives them up.")
		}
		return nil
	})
	return cmd
}

func showLetter(out *screen.Screen, l *runner.Letter) {
	out.Line(screen.Yellow.Of(l.ID), "  ", l.SessionID, "/", l.WorkflowID, ", node ", l.NodeID, ", ", screen.Count(l.Attempts, "attempt"))
	out.Line("  ", screen.Red.Of(l.Error))
	table := out.Table("")
	table.Fit = true
	if l.Message != nil {
		payload := l.Message.Payload()
		text := payload.String()
		if !payload.IsJSON() {
			text = screen.Count(payload.Size(), "byte")
		}
		origin := screen.Dim.Of("from message ", l.CauseSequenceNumber, " ", l.Message.Topic().String())
		if l.ExecutionID != "" {
			origin = screen.Dim.Of("from run ", l.ExecutionID)
		}
		table.Row(screen.Plain.Of("  ", origin, "  ", text))
	}
	table.Print()
	out.Line()
}

func deadRedriveCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive [ID...]",
		Short: "Send dead letters once more, from the node that failed",
		Long: `Gives each selected letter, or all, to the node that it failed at, under the
workflow's current definition. The message keeps its id and its place in a split.
If it fails there again, it is a dead letter again.`,
		Example: `  ordo dead redrive
  ordo dead redrive --workflow orders --node price`,
		Args: takes(0, anyNumber),
	}
	cmd.Flags().Bool("all", false, "redrive the letters of every workflow, as happens when none are named")
	cmd.RunE = in.onLetters(cmd, func(ctx context.Context, query url.Values) error {
		return in.decideLetters(ctx, httpapi.RedrivePath, "Redrove ", query)
	})
	return cmd
}

func deadDropCommand(in *invocation) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "drop [ID...]",
		Short: "Give dead letters up",
		Long:  "Removes the selected letters. A split that waited for one closes with that part missing.",
		Example: `  ordo dead drop --workflow orders
  ordo dead drop --all`,
		Args: takes(0, anyNumber),
	}
	cmd.Flags().BoolVar(&all, "all", false, "drop the letters of every workflow")
	cmd.RunE = in.onLetters(cmd, func(ctx context.Context, query url.Values) error {
		if len(query) == 0 && !all {
			return wrongUsage{"no letters are named", "give ids, --workflow, --node or --all"}
		}
		return in.decideLetters(ctx, httpapi.DropPath, "Dropped ", query)
	})
	return cmd
}

// decideLetters keeps to the letters that there are now, so that one which fails again is not taken twice.
func (in *invocation) decideLetters(ctx context.Context, path, verb string, query url.Values) error {
	var first runner.Letters
	query.Set("limit", "1")
	if err := in.call(ctx, admin.Request{Method: http.MethodGet, Path: httpapi.DeadPath, Query: query}, &first); err != nil {
		return err
	}
	if len(first.Letters) == 0 && query.Has("id") {
		return problem.New(problem.NotFound, "no dead letter has such an id").Fix("see `ordo dead list`")
	}
	query.Del("limit")
	query.Set("through", strconv.FormatUint(first.Through, 10))
	var total runner.Decided
	for more := true; more; {
		var done runner.Decided
		if err := in.call(ctx, admin.Request{Method: http.MethodPost, Path: path, Query: query}, &done); err != nil {
			return err
		}
		done.Count += total.Count
		if total, more = done, done.Left > 0; more {
			in.screen.Hint(verb + screen.Number(total.Count) + "; " + screen.Number(done.Left) + " wait for room.")
		}
	}
	problems := total.Problems
	total.Problems = nil
	err := in.screen.Result(total, func() { in.screen.Line(verb, screen.Count(total.Count, "dead letter"), ".") })
	if err == nil && len(problems) > 0 {
		return problems
	}
	return err
}
