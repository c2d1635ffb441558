package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/flowtest"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

func testCommand(in *invocation) *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run the tests kept beside a workflow",
		Long: `Runs the cases in orders.test.yaml against orders.yaml. FILE is either of the
two, or a folder to search. A case gives input, answers for mocked nodes, and
what each terminal must get.

The clock is stepped, so delays and windows take no time. A node that reaches
outside never runs: it is mocked, or the case fails.`,
		Example: `  ordo test examples
  ordo test examples/order-totals/workflow.yaml --only 'empty order'`,
		Args: takes(1, anyNumber),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.testWorkflows(ctx, args, only) }),
	}
	cmd.Flags().StringVar(&only, "only", "", "run only the tests whose names hold this `TEXT`")
	return cmd
}

// testVerdict is how one case went.
type testVerdict struct {
	At       string   `json:"at"`
	Test     string   `json:"test"`
	Passed   bool     `json:"passed"`
	Failures []string `json:"failures,omitempty"`
}

func (in *invocation) testWorkflows(ctx context.Context, paths []string, only string) error {
	suites, err := in.loadSuites(paths)
	if err != nil {
		return err
	}
	var ran, failed int
	for _, suite := range suites {
		in.screen.Warn(suite.Warnings...)
		for _, c := range suite.Cases {
			if !strings.Contains(c.Name, only) {
				continue
			}
			failures := suite.Run(ctx, c)
			if ran++; len(failures) > 0 {
				failed++
			}
			verdict := testVerdict{c.At.String(), c.Name, len(failures) == 0, failures}
			if err := cmp.Or(ctx.Err(), in.showVerdict(suite, verdict), in.screen.Flush()); err != nil {
				return err
			}
		}
	}
	switch {
	case ran == 0:
		return problem.New(problem.Usage, "no test's name holds %.60q", only).In("--only").Fix("check the spelling")
	case failed > 0:
		return problem.New(problem.NodeFailed, "%d of %s failed", failed, screen.Count(ran, "test"))
	}
	in.screen.Remark(screen.Green.Of(screen.Count(ran, "test"), " passed"))
	return nil
}

// loadSuites checks every file before any case runs.
func (in *invocation) loadSuites(paths []string) (suites []*flowtest.Suite, _ error) {
	catalogue, limit := in.workflowSettings()
	var problems []error
	seen := map[flowtest.Pair]bool{} // as *.yaml names both files of a pair
	for _, path := range paths {
		pairs, err := flowtest.Find(path)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		for _, pair := range pairs {
			if seen[pair] {
				continue
			}
			seen[pair] = true
			suite, err := pair.Load(catalogue)
			if problems = append(problems, err); err == nil {
				suite.MaxPayloadBytes, suites = limit, append(suites, suite)
			}
		}
	}
	return suites, errors.Join(problems...)
}

func (in *invocation) showVerdict(suite *flowtest.Suite, verdict testVerdict) error {
	if !in.screen.Human() {
		if err := in.screen.JSON(verdict); err != nil || verdict.Passed {
			return err
		}
	}
	// A build's log is read by a person too, so there a failure also goes to standard error.
	show := in.screen.Remark
	if in.screen.Human() {
		show = in.screen.Line
	}
	mark := screen.Green.Of("ok    ")
	if !verdict.Passed {
		mark = screen.Red.Of("FAIL  ")
	}
	show(mark, screen.Dim.Of(suite.Workflow, "  "), verdict.Test)
	for _, line := range verdict.Failures {
		show("      ", line)
	}
	return nil
}
