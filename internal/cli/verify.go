package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

func verifyCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [PATH]",
		Short: "Check a data folder or a backup for damage",
		Long: `Checks every checksum in a data folder or a backup file, and replays the journal
from its base to compare each checkpoint. It changes nothing, and a server may
be using the folder. Damage is named, and the exit code is then 1.`,
		Example: `  ordo verify --data ./data
  ordo verify monday.tar`,
		Args: takes(0, 1),
	}
	cmd.RunE = in.action(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return in.verify(ctx, in.dataFolder())
		}
		if cmd.Flags().Changed("data") {
			return wrongUsage{"there is both a PATH and --data", "give one of them"}
		}
		return in.verify(ctx, args[0])
	})
	cmd.Flags().String("data", defaultDataDir, "the data `FOLDER`, if there is no PATH")
	return cmd
}

func (in *invocation) verify(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return problem.New(problem.Usage, "it is neither a folder nor a plain file").In("%s", path).Fix("save the backup to a file first")
	} else if err != nil {
		return problem.New(problem.NotFound, "cannot be read: %w", errors.Unwrap(err)).In("%s", path).
			Fix("name the folder that `ordo serve` has as --data, or a backup")
	}
	if isCopy(path) {
		in.screen.Remark(path, " is a node's copy, so the cluster may have later messages. If it is damaged, stop the node and delete it: the next start fills it again.")
	}
	return in.reportOn(path, "verifying", "Verified", func(progress bus.Progress) (bus.Report, error) {
		if info.IsDir() {
			return bus.Verify(ctx, disk.Visit(path), progress)
		}
		file, err := disk.Visit(filepath.Dir(path)).Open(filepath.Base(path))
		if err != nil {
			return bus.Report{}, err
		}
		defer file.Close()
		return bus.VerifyBackup(ctx, path, file, progress)
	})
}
