package cli

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/demo"
)

func demoCommand(in *invocation) *cobra.Command {
	const unwatchedDuration = 4 * time.Second
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See Ordo work, on a temporary server with a made-up feed",
		Long: `Starts a server on a temporary folder, with a made-up feed of flights and a
workflow that picks the late ones. It shows them working, and prints commands to
try against that server.

On a terminal it opens the console in your browser, and runs until Ctrl-C. Piped,
it prints the messages as JSON Lines and ends after ` + unwatchedDuration.String() + `. Either way it removes
its folder.`,
		Example: `  ordo demo
  ordo demo --duration 10m --listen 127.0.0.1:7000`,
		Args: takes(0, 0),
	}
	var duration span
	cmd.Flags().Var(&duration, "duration", "end after this `TIME`")
	listen := cmd.Flags().String("listen", "", "the `HOST:PORT` to listen on (default: "+client.DefaultServer+" if it is free, else any port)")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the console's address")
	cmd.RunE = in.action(func(ctx context.Context, _ []string) error {
		options := demo.Options{
			Server: in.serverOptions(slog.LevelWarn), AnyPort: *listen == "", Duration: time.Duration(duration), Browser: in.screen.Terminal() && !*noBrowser,
			Program: in.Program, UsualServer: cmp.Or(in.variable("ORDO_SERVER"), client.DefaultServer),
		}
		options.Server.Listen = cmp.Or(*listen, client.DefaultServer)
		if !in.screen.Terminal() {
			options.Duration = cmp.Or(options.Duration, unwatchedDuration)
		}
		return untilStopped(ctx, demo.Run(ctx, in.screen, options))
	})
	return cmd
}
