package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

func validateCommand(in *invocation) *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check workflow files, and list every problem",
		Long: `Checks workflow files as run and apply do, and runs nothing. Each problem comes
with its line, its column and a mend. The exit code is 2 if any file is invalid.`,
		Example: `  ordo validate examples/late-flights.yaml
  ordo validate examples/*/workflow.yaml --strict`,
		Args: takes(1, anyNumber),
		RunE: in.action(func(ctx context.Context, args []string) error { return in.validateWorkflows(ctx, args, strict) }),
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "count warnings as problems")
	return cmd
}

// validation is what was found in one file.
type validation struct {
	File      string       `json:"file"`
	Valid     bool         `json:"valid"`
	Workflows []string     `json:"workflows,omitempty"`
	Problems  problem.List `json:"problems,omitempty"`
	Warnings  problem.List `json:"warnings,omitempty"`
}

func (in *invocation) validateWorkflows(ctx context.Context, paths []string, strict bool) error {
	var problems problem.List
	for _, path := range paths {
		found := in.validateFile(ctx, path)
		if err := ctx.Err(); err != nil {
			return err
		}
		if strict {
			found.Problems, found.Warnings = append(found.Problems, found.Warnings...), nil
		}
		found.Valid, problems = len(found.Problems) == 0, append(problems, found.Problems...)
		in.screen.Warn(found.Warnings...)
		err := in.screen.Result(found, func() {
			if found.Valid {
				in.screen.Line(screen.Green.Of("valid    "), path, screen.Dim.Of("  ", screen.Count(len(found.Workflows), "workflow")))
			} else {
				in.screen.Line(screen.Red.Of("invalid  "), path, screen.Dim.Of("  ", screen.Count(len(found.Problems), "problem")))
			}
		})
		if err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func (in *invocation) validateFile(ctx context.Context, path string) validation {
	found := validation{File: path}
	session, err := in.loadWorkflows(ctx, path)
	if err != nil {
		if !errors.As(err, &found.Problems) {
			found.Problems = problem.List{problem.From(err, problem.InvalidFile)}
		}
		return found
	}
	defer session.Close()
	for _, w := range session.Workflows {
		found.Workflows = append(found.Workflows, w.ID)
	}
	found.Warnings = session.Warnings
	return found
}
