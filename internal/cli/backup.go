package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

func backupCommand(in *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running server's journal to a file",
		Long: `Saves everything that the server holds, as of one sequence number, while
publishing goes on. The file is a tar archive. It replaces an older FILE only
once it has been read back and verified. A server with keys asks for an ADMIN's.`,
		Example: `  ordo backup monday.tar`,
		Args:    takes(1, 1),
		RunE:    in.action(func(ctx context.Context, args []string) error { return in.backup(ctx, args[0]) }),
	}
}

func (in *invocation) backup(ctx context.Context, path string) error {
	if info, err := os.Stat(path); path == "-" || path == "" || os.IsPathSeparator(path[len(path)-1]) || err == nil && !info.Mode().IsRegular() {
		return problem.New(problem.Usage, "a backup is read back to verify it, so it must go to a plain file").In("%s", path).
			Fix("name one, such as monday.tar")
	}
	options, err := in.clientOptions()
	if err != nil {
		return err
	}
	body, err := admin.New(options).Backup(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return in.reportOn(path, "backing up", "Saved", func(progress bus.Progress) (bus.Report, error) {
		return bus.SaveBackup(ctx, download{ctx, body, options.Timeout}, disk.Visit(filepath.Dir(path)), filepath.Base(path), progress)
	})
}

// download tells a server that has gone, or gone quiet, from a damaged backup.
type download struct {
	ctx      context.Context
	body     io.ReadCloser
	patience time.Duration
}

func (d download) Read(p []byte) (int, error) {
	if d.patience > 0 {
		defer time.AfterFunc(d.patience, func() { _ = d.body.Close() }).Stop()
	}
	n, err := d.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && d.ctx.Err() == nil {
		err = problem.New(problem.Unavailable, "the server stopped sending the backup").Fix("see its log, and try again")
	}
	return n, err
}
