// Ordo is a sequenced message bus with a last-value cache and workflows. See
// `ordo help`, or docs/commands.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/ordo-bus/ordo/internal/cli"
)

func main() {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup still works
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, restore := signal.NotifyContext(context.Background(), stops...)
	// The first signal asks for a clean stop; a second ends the process at once.
	context.AfterFunc(ctx, restore)
	// A closed pipe is then an error from a write, and the command can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(ctx, cli.Process{
		Program: os.Args[0], Args: os.Args[1:], Environment: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
