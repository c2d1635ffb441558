package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/publish"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/golden"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/internal/runs"
	"github.com/ordo-bus/ordo/internal/wire"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	const mostTried = 3
	var lines []string
	for _, cmd := range everyCommand(new(invocation).root()) {
		name := cmd.CommandPath()
		for count := range mostTried + 1 {
			if cmd.ValidateArgs(make([]string, count)) == nil {
				lines = append(lines, fmt.Sprintf("%s takes %d arguments", name, count))
			}
		}
		for _, value := range cmd.ValidArgs {
			lines = append(lines, name+" takes "+value)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			about := name + " --" + flag.Name
			lines = append(lines, fmt.Sprintf("%s %s default %q", about, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, about+" is also -"+flag.Shorthand)
			}
			if cmd.PersistentFlags().Lookup(flag.Name) != nil {
				lines = append(lines, about+" is for the commands under it too")
			}
		})
	}
	golden.Check(t, "testdata/commands.txt", lines)
}

// The fields of messages, and of what status prints, are among those of the HTTP API.
func TestTheFieldsThatCommandsPrintAreKept(t *testing.T) {
	var lines []string
	for command, printed := range map[string]any{
		"apply":                      appliedRow{},
		"backtest":                   client.BacktestDifference{},
		"backtest .summary":          client.BacktestSummary{},
		"backup|restore|verify":      bus.Report{},
		"bench":                      measurement{},
		"cluster import|export":      cluster.Moved{},
		"dead list":                  runner.Letter{},
		"dead redrive|drop":          runner.Decided{},
		"delete":                     removal{},
		"groups list|delete":         wire.Group{},
		"keys create":                httpapi.NewKey{},
		"keys list|revoke":           access.Key{},
		"pub|void":                   publish.Summary{},
		"runs":                       runs.Summary{},
		"runs RUN":                   runs.Status{},
		"schema add|list|retire":     client.TypeInfo{},
		"schema list NAME":           typeWithFields{},
		"signal":                     runs.Input{},
		"skip":                       runner.Skipped{},
		"start":                      httpapi.RunID{},
		"stop":                       httpapi.RunIDs{},
		"test":                       testVerdict{},
		"validate":                   validation{},
		"version":                    buildInfo{},
		"why|effects|trace .lineage": wire.Step{},
	} {
		for _, field := range golden.Fields(printed) {
			lines = append(lines, "ordo "+command+" "+field)
		}
	}
	golden.Check(t, "testdata/output.txt", lines)
}

func TestExitCodesAreKept(t *testing.T) {
	codes, err := os.ReadFile("../problem/testdata/codes.txt")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for code := range strings.FieldsSeq(string(codes)) {
		lines = append(lines, fmt.Sprint(code, " ", exitCode(problem.New(problem.Code(code), "any cause"))))
	}
	golden.Check(t, "testdata/exits.txt", lines)
}
