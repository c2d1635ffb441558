package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

func restoreCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup",
		Long: `Unpacks a backup into a new or empty folder, and verifies it; - is standard
input. Start a server on the folder afterwards. A reader that had seen messages
later than the backup gets an error from that server, naming them.`,
		Example: `  ordo restore monday.tar --data ./data
  gzip -dc monday.tar.gz | ordo restore - --data ./data`,
		Args: takes(1, 1),
		RunE: in.action(func(ctx context.Context, args []string) error {
			return in.restore(ctx, args[0], in.dataFolder())
		}),
	}
	cmd.Flags().String("data", defaultDataDir, "the new or empty `FOLDER` to restore into")
	return cmd
}

func (in *invocation) restore(ctx context.Context, path, dataDir string) error {
	if isCopy(dataDir) {
		return problem.New(problem.Conflict, "the folder is a node's copy, and restoring it would not change the cluster's journal").In("%s", dataDir).
			Fix("restore into a new folder, and put that on the cluster with `ordo cluster import`, under a new cluster.name")
	}
	file, err := input.Open(path, in.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.reportOn(dataDir, "restoring", "Restored", func(progress bus.Progress) (bus.Report, error) {
		// Owning a folder puts a lock file in it, so one that is not ours to use is refused first.
		if err := bus.CheckEmpty(disk.Visit(dataDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return bus.Report{}, err
		}
		folder, err := disk.Own(dataDir)
		if err != nil {
			return bus.Report{}, err
		}
		report, err := bus.Restore(ctx, file.Name, file.Reader(ctx), folder, progress)
		return report, cmp.Or(err, folder.Close())
	})
}
