package cli

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/hint"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

func clusterImportCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --journal URL",
		Short: "Move a single server's bus onto a cluster",
		Long: `Puts the journal of a single server, which must be stopped, on NATS. The bus
keeps its id and its sequence numbers. The folder becomes a node's copy, and no
single server starts on it again.

It takes the cluster.* and nats.* settings as "ordo serve" does.`,
		Example: `  ordo cluster import --data ./data --journal nats://a:4222,b:4222,c:4222`,
		Args:    takes(0, 0),
		RunE:    in.action(func(ctx context.Context, _ []string) error { return in.importBus(ctx) }),
	}
	addMoveFlags(cmd, "the single server's `FOLDER`, or a node's")
	return cmd
}

func clusterExportCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export --journal URL",
		Short: "Move a cluster's bus to a single server",
		Long: `Makes a single server's folder of a cluster's journal. Every node must be
stopped. The bus keeps its id and its sequence numbers, and the journal on NATS
is closed for good, so that no node takes it up again. To copy a bus and leave it
running, use "ordo backup".

It takes the cluster.* and nats.* settings as "ordo serve" does.`,
		Example: `  ordo cluster export --data ./data --journal nats://a:4222,b:4222,c:4222`,
		Args:    takes(0, 0),
		RunE:    in.action(func(ctx context.Context, _ []string) error { return in.exportBus(ctx) }),
	}
	addMoveFlags(cmd, "a new or empty `FOLDER`, or a node's")
	return cmd
}

func addMoveFlags(cmd *cobra.Command, dataUsage string) {
	cmd.Flags().String("data", defaultDataDir, dataUsage)
	cmd.Flags().String("journal", "", "the NATS servers' `URL`, as nats://HOST:PORT,HOST:PORT,HOST:PORT")
}

func (in *invocation) importBus(ctx context.Context) error {
	dataDir, options, err := in.moveOptions()
	if err != nil {
		return err
	}
	// Owning a folder would make it, and a mistyped name should leave nothing behind.
	if kind, _ := bus.KindOf(disk.Visit(dataDir)); kind == bus.Empty {
		return problem.New(problem.NotFound, "there is no journal here").In("%s", dataDir).
			Fix("name the folder that `ordo serve` had as --data; a new cluster needs no import")
	}
	moved, err := in.move(ctx, dataDir, options, "importing", cluster.Import)
	if err != nil {
		return err
	}
	return in.screen.Result(moved, func() {
		journal := natsjournal.Redact(options.URL)
		in.screen.Line(screen.Green.Of("Imported"), " ", dataDir, " into ", journal, ": ", retained(moved.Base, moved.Last))
		in.screen.Line("The folder is now a node's copy. Start that node, and then others with empty folders:")
		in.suggestServe(dataDir, " --journal "+hint.Quote(journal)+in.clusterArguments())
		if strings.Contains(options.URL, "@") || in.wasSet("nats.password") || in.wasSet("nats.token") {
			in.screen.Line("Give it the same credentials, which are left out here.")
		}
	})
}

func (in *invocation) exportBus(ctx context.Context) error {
	dataDir, options, err := in.moveOptions()
	if err != nil {
		return err
	}
	if kind, _ := bus.KindOf(disk.Visit(dataDir)); kind == bus.Single { // owning it reports a folder that cannot be read
		return problem.New(problem.Conflict, "the folder already holds a single server's bus").In("%s", dataDir).Fix("name a new folder, or a node's")
	}
	moved, err := in.move(ctx, dataDir, options, "exporting", cluster.Export)
	if err != nil {
		return err
	}
	return in.screen.Result(moved, func() {
		in.screen.Line(screen.Green.Of("Exported"), " ", natsjournal.Redact(options.URL), " to ", dataDir, ": ", retained(moved.Base, moved.Last))
		in.screen.Line("The cluster's journal is closed, and the folder is now a single server's:")
		in.suggestServe(dataDir, "")
		if place := in.settings.Places["journal"]; !strings.HasPrefix(place, "--") {
			in.screen.Line("First remove the journal that is set by ", place, ".")
		}
	})
}

func (in *invocation) moveOptions() (dataDir string, options cluster.Options, err error) {
	values, err := settings.Parse(in.settings.Values)
	if err != nil {
		return "", options, err
	}
	options = values.Cluster
	if options.URL, options.Logger = in.settings.Flags["journal"], in.serverOptions(slog.LevelWarn).Logger; options.URL == "" {
		return "", options, wrongUsage{"no cluster is named", "give --journal nats://HOST:PORT,HOST:PORT,HOST:PORT"}
	}
	_, err = natsjournal.ParseURL(options.URL)
	return in.dataFolder(), options, err
}

type mover = func(context.Context, disk.Folder, cluster.Options, bus.Progress) (cluster.Moved, error)

func (in *invocation) move(ctx context.Context, dataDir string, options cluster.Options, doing string, move mover) (cluster.Moved, error) {
	folder, err := disk.Own(dataDir)
	if err != nil {
		return cluster.Moved{}, err
	}
	moved, err := underBar(in.screen, dataDir, doing, func(progress bus.Progress) (cluster.Moved, error) { return move(ctx, folder, options, progress) })
	return moved, cmp.Or(err, folder.Close())
}

func (in *invocation) suggestServe(dataDir, more string) {
	in.screen.Line("  ", screen.Green.Of(hint.Program(in.Program), " serve --data ", hint.Quote(dataDir), more))
}

// clusterArguments repeats the settings on this command line that a node needs too, but for the secrets.
func (in *invocation) clusterArguments() (arguments string) {
	if in.sources.ConfigFile != "" {
		arguments = " --config " + hint.Quote(in.sources.ConfigFile)
	}
	for _, key := range settings.Keys {
		if in.wasSet(key.Name) && !slices.Contains([]string{"nats.password", "nats.token"}, key.Name) &&
			(strings.HasPrefix(key.Name, "cluster.") || strings.HasPrefix(key.Name, "nats.")) {
			arguments += " --set " + hint.Quote(key.Name+"="+in.settings.Values[key.Name])
		}
	}
	return arguments
}
