package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/version"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand(in *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Long:  "Prints this program's version. For a server's, see: ordo status",
		Example: `  ordo version
  ordo version | jq -r .version`,
		Args: takes(0, 0),
		RunE: in.action(func(context.Context, []string) error {
			build := buildInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return in.screen.Result(build, func() { in.screen.Line("ordo ", build.Version, " (", build.Go, ", ", build.Platform, ")") })
		}),
	}
}
