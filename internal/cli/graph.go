package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/mermaid"
	"github.com/ordo-bus/ordo/internal/drive"
	"github.com/ordo-bus/ordo/internal/engine"
)

func graphCommand(in *invocation) *cobra.Command {
	var id string
	cmd := &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw a file's workflows as a Mermaid flowchart",
		Long: `Prints a Mermaid flowchart of the file's workflows, also when piped. GitHub and
many editors draw one that stands in a code block marked "mermaid".`,
		Example: `  ordo graph examples/late-flights.yaml > late-flights.mmd`,
		Args:    takes(1, 1),
		RunE:    in.action(func(ctx context.Context, args []string) error { return in.graph(ctx, args[0], id) }),
	}
	cmd.Flags().StringVar(&id, "workflow", "", "draw only the workflow with this `ID`")
	return cmd
}

func (in *invocation) graph(ctx context.Context, path, id string) error {
	session, err := in.loadWorkflows(ctx, path)
	if err != nil {
		return err
	}
	defer session.Close()
	workflows := session.Workflows
	if id != "" {
		chosen, err := drive.ChooseWorkflow(session, id, "--workflow")
		if err != nil {
			return err
		}
		workflows = []*engine.Workflow{chosen}
	}
	lines := mermaid.Draw(workflows...)
	if in.json {
		return in.screen.JSON(map[string]string{"mermaid": strings.Join(lines, "\n") + "\n"})
	}
	for _, line := range lines {
		in.screen.Line(line)
	}
	return nil
}
