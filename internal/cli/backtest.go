package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/backtesting"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

// differencesOnATerminal is as many as a person reads before the summary.
const differencesOnATerminal = 20

func backtestCommand(in *invocation) *cobra.Command {
	var options client.BacktestOptions
	var mocks string
	cmd := &cobra.Command{
		Use:   "backtest FILE",
		Short: "Show what a changed workflow would have published",
		Long: `Runs a workflow file over recorded history, as if it had been applied at --from,
and shows which outputs and dead letters would be added, removed or changed.
It runs on recorded time and stores nothing. A node that reaches outside needs
a mock. The exit code is 1 if anything differs, or the workflow would stop.`,
		Example: `  ordo backtest examples/late-flights.yaml
  ordo backtest orders.yaml --from -2h --to -1h
  ordo backtest orders.yaml --from 4711 --mocks mocks.yaml --ignore payload.sentAt`,
		Args: takes(1, 1),
	}
	flags := cmd.Flags()
	from := addMoment(flags, "from", 1, "the first cause to compare (default: where the applied version began)")
	to := addMoment(flags, "to", 1, "the last cause to compare (default: the latest message)")
	limit := addNumber(flags, "limit", number{}, "show at most `N` differences, and count the rest (default: 20 on a terminal, else all)")
	flags.StringVar(&options.WorkflowID, "workflow", "", "the `ID` of the workflow, if several in the file read the bus")
	flags.StringVar(&mocks, "mocks", "", "a `FILE` of answers for nodes, written as in a test case")
	flags.StringSliceVar(&options.Ignore, "ignore", nil, "a `FIELD` to leave out of the comparison, such as payload.sentAt; may be repeated")
	cmd.RunE = in.action(func(ctx context.Context, args []string) (err error) {
		if err := checkRange(from, to); err != nil {
			return err
		}
		options.From, options.FromTime, options.To, options.ToTime = from.Sequence, from.Time, to.Sequence, to.Time
		if mocks == "-" && args[0] == "-" {
			return problem.New(problem.Usage, "the workflow is already read from standard input").In("--mocks").Fix("name a file")
		} else if flags.Changed("mocks") {
			if options.MocksName, options.Mocks, err = in.readDocument(ctx, mocks); err != nil {
				return err
			}
		}
		report := backtesting.NewReport(in.screen)
		options.OnProgress, options.Limit = report.Progress, limit.value
		if !limit.given && in.screen.Human() {
			options.Limit = differencesOnATerminal
		}
		if !limit.given || limit.value > 0 {
			options.OnDifference = report.Difference
		}
		return in.backtest(ctx, args[0], options, report)
	})
	return cmd
}

func (in *invocation) backtest(ctx context.Context, path string, options client.BacktestOptions, report *backtesting.Report) error {
	name, text, err := in.readDocument(ctx, path)
	if err != nil {
		return err
	}
	options.FileName = name
	var summary client.BacktestSummary
	err = in.withClient(ctx, func(c *client.Client) (err error) {
		defer report.Close()
		summary, err = c.Backtest(ctx, text, options)
		return err
	})
	if err == nil {
		err = cmp.Or(report.Summary(&summary), in.screen.Flush())
	}
	if several, is := errors.AsType[problem.List](err); is {
		return several
	}
	// A reader such as head may leave early, and the exit code must still be the verdict.
	switch gone := errors.Is(err, screen.ErrReaderGone); {
	case err != nil && !gone:
		return err
	case summary.Differs():
		return backtesting.Verdict(&summary)
	case gone && summary.WorkflowID == "":
		return problem.New(problem.Conflict, "some outputs differ")
	}
	return nil
}
