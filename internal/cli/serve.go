package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/headroom"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/version"
	"github.com/ordo-bus/ordo/server"
)

const defaultDataDir = "data"

func (in *invocation) dataFolder() string { return cmp.Or(in.settings.Flags["data"], defaultDataDir) }

func serveCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server",
		Long: `Runs a server until it is interrupted. Once clients can connect it prints
"listening on HOST:PORT". Its log goes to standard error.

A setting is taken from its flag, then --set, then a variable such as
ORDO_CACHE_TTL, then the --config file. Those with no flag are:
` + describeSettings(),
		Example: `  ordo serve --data ./data
  ordo serve --listen 127.0.0.1:0 --sync interval --set cache.ttl=12h
  ordo serve --config ordo.yaml
  ordo serve --journal nats://a:4222,b:4222,c:4222 --data ./node-1`,
		Args: takes(0, 0),
		RunE: in.action(func(ctx context.Context, _ []string) error { return untilStopped(ctx, in.serve(ctx)) }),
	}
	cmd.Flags().String("data", defaultDataDir, "the `FOLDER` for the journal; it is made if need be")
	cmd.Flags().String("listen", client.DefaultServer, "the `HOST:PORT` to listen on, loopback's until the bus has a key; port 0 picks a free one")
	cmd.Flags().String("journal", "", "the `URL` of the NATS servers that keep the journal, as nats://a,b,c; it makes this a node of a cluster")
	addSyncFlag(cmd)
	return cmd
}

func addSyncFlag(cmd *cobra.Command) {
	cmd.Flags().String("sync", string(server.SyncAlways), "the `MODE`: always survives a power cut, interval only a killed process")
	offer(cmd, "sync", string(server.SyncAlways), string(server.SyncInterval))
}

// checkServerFlags refuses what a server would, but can say where it was given.
func (in *invocation) checkServerFlags(cmd *cobra.Command) error {
	if mode := in.syncMode(); cmd.Flag("sync") != nil && mode != server.SyncAlways && mode != server.SyncInterval {
		return in.badSetting("sync", fmt.Errorf("%.40q is not a sync mode", mode)).Fix("write always or interval")
	}
	if address := in.settings.Flags["listen"]; cmd.Flag("listen") != nil && address != "" {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return in.badSetting("listen", fmt.Errorf("%.100q is not an address to listen on", address)).Fix("write HOST:PORT, such as %s", client.DefaultServer)
		}
	}
	return nil
}

func (in *invocation) syncMode() server.Sync {
	return cmp.Or(server.Sync(in.settings.Flags["sync"]), server.SyncAlways)
}

func describeSettings() string {
	var text strings.Builder
	for _, key := range settings.Keys {
		fmt.Fprintf(&text, "\n  %s (%s)\n      %s", key.Name, cmp.Or(key.Default, "none"), key.Help)
	}
	return text.String()
}

// serverOptions returns the settings that every server of this program takes, wherever it listens.
func (in *invocation) serverOptions(level slog.Level) server.Options {
	logging := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(in.screen.Log(), logging)
	if in.json {
		handler = slog.NewJSONHandler(in.screen.Log(), logging)
	}
	return server.Options{Sync: in.syncMode(), Settings: in.settings.Values, Logger: slog.New(handler)}
}

func (in *invocation) serve(ctx context.Context) error {
	options := in.serverOptions(slog.LevelInfo)
	// Whoever gives these a server takes it to be secured by them.
	if given := in.sources.Flags; (given["tls"] == "true" || given["tls-ca"] != "") && options.Settings["tls.cert-file"] == "" {
		return wrongUsage{"--tls and --tls-ca are for clients", "to serve TLS, set tls.cert-file and tls.key-file"}
	} else if given["key"] != "" {
		options.Logger.Warn("--key is for clients, and does not make the server ask for one; see `ordo keys create`")
	}
	options.DataDir = in.dataFolder()
	options.Listen = cmp.Or(in.settings.Flags["listen"], client.DefaultServer)
	if options.Journal = in.settings.Flags["journal"]; options.Journal != "" && in.settings.Flags["sync"] != "" {
		options.Logger.Warn("--sync does not apply with --journal; set sync_interval on the NATS servers")
	}
	for _, name := range in.settings.Ignored {
		options.Logger.Warn("a variable is not a setting, and is ignored", "variable", name)
	}
	headroom.Limit()
	s, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	storage := slog.Any("sync", options.Sync)
	if options.Journal != "" {
		storage = slog.String("journal", natsjournal.Redact(options.Journal))
	}
	scheme := "http://"
	if options.Settings["tls.cert-file"] != "" {
		scheme = "https://"
	}
	options.Logger.Info("started", "version", version.String(), "data", options.DataDir, storage, "console", scheme+s.Addr()+"/")
	return in.attend(ctx, s, options.Logger)
}

// attend says where a server listens, and waits for it to stop or be stopped.
func (in *invocation) attend(ctx context.Context, s *server.Server, logger *slog.Logger) error {
	in.screen.Line("listening on ", s.Addr())
	_ = in.screen.Flush() // a server whose address nobody reads still serves
	select {
	case <-ctx.Done():
		logger.Info("stopping", "cause", context.Cause(ctx))
	case <-s.Done():
	}
	values, err := settings.Parse(in.settings.Values)
	if err != nil {
		return err
	}
	const lastSync = 5 * time.Second
	closed := make(chan error, 1)
	go func() { closed <- s.Close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(values.ShutdownTimeout + lastSync):
		return problem.New(problem.Storage, "the server did not stop within %s of shutdown.timeout", lastSync).
			Fix("check the disk; the next start recovers as it would from a kill")
	}
}
