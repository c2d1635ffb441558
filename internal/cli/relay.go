package cli

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/headroom"
	"github.com/ordo-bus/ordo/internal/version"
	"github.com/ordo-bus/ordo/server"
)

const defaultRelayAddress = "127.0.0.1:9859"

func relayCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay --upstream HOST:PORT",
		Short: "Run a relay, which takes subscribers off a server",
		Long: `Runs a relay until it is interrupted. It keeps its own copy of the cache, serves
snapshots and the live stream from that, and passes everything else upstream.
Clients use its address as they would the server's, with the same keys.

The upstream is a server or another relay. On a bus with keys, --key must be an
ADMIN's. Once the cache is loaded it prints "listening on HOST:PORT".`,
		Example: `  ordo relay --upstream 127.0.0.1:9858
  ordo relay --upstream bus.example:9858 --tls --key "$KEY" --listen 127.0.0.1:9858`,
		Args: takes(0, 0),
		RunE: in.action(func(ctx context.Context, _ []string) error { return untilStopped(ctx, in.relay(ctx)) }),
	}
	cmd.Flags().String("upstream", "", "the `HOST:PORT` to follow, or several with commas between")
	cmd.Flags().String("listen", defaultRelayAddress, "the `HOST:PORT` to listen on; port 0 picks a free one")
	return cmd
}

func (in *invocation) relay(ctx context.Context) (err error) {
	if in.settings.Flags["upstream"] == "" {
		return wrongUsage{"the relay has no upstream", "give --upstream HOST:PORT"}
	}
	shared := in.serverOptions(slog.LevelInfo)
	options := server.RelayOptions{
		UpstreamKey: in.settings.Flags["key"], Listen: cmp.Or(in.settings.Flags["listen"], defaultRelayAddress),
		Settings: shared.Settings, Logger: shared.Logger,
	}
	if options.Upstream, err = in.addresses("upstream", ""); err != nil {
		return err
	}
	if options.UpstreamTLS, err = in.tlsConfig(); err != nil {
		return err
	}
	headroom.Limit()
	s, err := server.StartRelay(ctx, options)
	if err != nil {
		return err
	}
	options.Logger.Info("started", "version", version.String(), "upstream", options.Upstream)
	return in.attend(ctx, s, options.Logger)
}
