package cli

import (
	"context"
	"math"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/trial"
	"github.com/ordo-bus/ordo/server"
)

func clusterTrialCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trial",
		Short: "Run three NATS servers and two nodes on loopback, to break as you like",
		Long: `Starts three nats-server processes and two Ordo nodes on loopback, prints their
addresses and process ids with some things to try, and then reports each death
and takeover. A process that dies is started again, up to ` + strconv.Itoa(trial.MostRestarts) + ` times. It runs until
Ctrl-C. Piped, it prints each event as a line of JSON.

nats-server is taken from --nats-server, or else the PATH. Failing those, Go
builds version ` + trial.NATSVersion + ` once, into your cache folder.

Settings from --set, variables and --config go to both nodes.`,
		Example: `  ordo cluster trial
  ordo cluster trial --data ./trial --restart-after 1m
  ordo cluster trial --port 0 --set cluster.takeover-after=500ms`,
		Args: takes(0, 0),
	}
	flags := cmd.Flags()
	natsServer := flags.String("nats-server", "", "the nats-server program, as a `FILE` (default: from the PATH, or built with Go)")
	// Only the flag is heeded: ORDO_DATA would name a server's folder.
	folder := flags.String("data", "", "keep the bus and the logs in this `FOLDER`, for a later trial to go on with (default: a temporary one)")
	usualPort := netip.MustParseAddrPort(client.DefaultServer).Port()
	port := addNumber(flags, "port", number{most: math.MaxUint16}, "the first node's `PORT`; 0 picks one (default: "+strconv.Itoa(int(usualPort))+" if it is free)")
	restartAfter, duration := span(5*time.Second), span(0)
	flags.Var(&restartAfter, "restart-after", "the `TIME` for which a process that died stays down")
	flags.Var(&duration, "duration", "end after this `TIME`")
	addSyncFlag(cmd)
	cmd.RunE = in.action(func(ctx context.Context, _ []string) error {
		options := trial.Options{
			NATSServer: *natsServer, Folder: *folder, Port: int(port.value), SyncAlways: in.syncMode() == server.SyncAlways,
			RestartAfter: time.Duration(restartAfter), Duration: time.Duration(duration),
			Settings: in.settings.Values, Key: in.settings.Flags["key"], Program: in.Program, Environment: in.Environment,
		}
		if !port.given {
			options.Port, options.AnyPort = int(usualPort), true
		}
		return untilStopped(ctx, trial.Run(ctx, in.screen, options))
	})
	return cmd
}
