// Package cli is the ordo command.
//
// Each command is a file with one function that declares it, named in
// [commands]. It reads its flags, calls a package that does the work, and prints.
package cli

import (
	"context"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"cmp"
	"fmt"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/version"
	"github.com/ordo-bus/ordo/server"
)

// Process is all that a command knows of the world.
type Process struct {
	Args           []string // without the program's name
	Environment    []string // as os.Environ returns it
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs one command and returns its exit code. Ending ctx asks it to stop.
func Run(ctx context.Context, process Process) int {
	root := &cobra.Command{Use: "ordo", SilenceUsage: true}
	root.SetArgs(process.Args)
	var data, listen, sync string
	var set []string
	serve := &cobra.Command{Use: "serve", RunE: func(*cobra.Command, []string) error {
		resolved, err := settings.Resolve(settings.Sources{Set: set, Environment: process.Environment})
		if err != nil {
			return err
		}
		s, err := server.Start(ctx, server.Options{
			DataDir: cmp.Or(data, "data"), Listen: listen, Sync: server.Sync(sync), Settings: resolved.Values,
			Logger: slog.New(slog.NewTextHandler(process.Stderr, nil)),
		})
		if err != nil {
			return err
		}
		fmt.Fprintln(process.Stdout, "listening on", s.Addr())
		select {
		case <-ctx.Done():
		case <-s.Done():
		}
		return s.Close()
	}}
	serve.Flags().StringVar(&data, "data", "data", "the folder for the journal")
	serve.Flags().StringVar(&listen, "listen", "127.0.0.1:9858", "the address to listen on")
	serve.Flags().StringVar(&sync, "sync", "always", "always or interval")
	serve.Flags().StringArrayVar(&set, "set", nil, "KEY=VALUE")
	root.AddCommand(serve, &cobra.Command{Use: "version", Run: func(*cobra.Command, []string) {
		fmt.Fprintln(process.Stdout, "ordo", version.String())
	}})
	if root.Execute() != nil {
		return 1
	}
	return 0
}
