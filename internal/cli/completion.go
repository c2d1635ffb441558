package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/problem"
)

func completionCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script that completes commands and flags",
		Long:  "Prints a script that completes commands and flags, for bash, zsh, fish or powershell.",
		Example: `  source <(ordo completion bash)
  ordo completion zsh > "${fpath[1]}/_ordo"
  ordo completion fish > ~/.config/fish/completions/ordo.fish
  ordo completion powershell | Out-String | Invoke-Expression`,
		Args:      takes(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
	}
	cmd.RunE = in.action(func(_ context.Context, args []string) error {
		switch root := cmd.Root(); args[0] {
		case "bash":
			return root.GenBashCompletionV2(in.Stdout, true)
		case "zsh":
			return root.GenZshCompletion(in.Stdout)
		case "fish":
			return root.GenFishCompletion(in.Stdout, true)
		case "powershell":
			return root.GenPowerShellCompletionWithDesc(in.Stdout)
		}
		return problem.New(problem.Usage, "%.40q is not a shell that is known", args[0]).In("ordo completion").
			Fix("%s", document.Suggest(args[0], cmd.ValidArgs))
	})
	return cmd
}
