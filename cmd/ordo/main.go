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
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second ends the process at once.
	context.AfterFunc(ctx, restore)
	// Otherwise `| head` would kill the process before it could clean up.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(cli.Run(ctx, cli.Process{
		Args: os.Args[1:], Environment: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
