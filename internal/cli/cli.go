// Package cli is the ordo command.
//
// Each command is a file with one function that declares it, listed in
// [commands]. It reads its flags, calls a package that does the work, prints
// through [screen.Screen], and returns an error whose code decides the exit code.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/internal/version"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitMisuse = 2
)

type declarations = []func(*invocation) *cobra.Command

type group struct {
	title   string
	members declarations
}

// commands lists every command, as `ordo help` shows them.
func commands() []group {
	return []group{
		{"Servers", declarations{demoCommand, serveCommand, clusterCommand, relayCommand, statusCommand, benchCommand}},
		{"Messages", declarations{pubCommand, voidCommand, editCommand, getCommand, subCommand, logCommand, groupsCommand}},
		{"Lineage", declarations{whyCommand, effectsCommand, traceCommand}},
		{"Workflows", declarations{runCommand, validateCommand, testCommand, graphCommand, evalCommand}},
		{"Workflows on a server", declarations{
			applyCommand, backtestCommand, deadCommand, skipCommand, startCommand, runsCommand, signalCommand, stopCommand, deleteCommand,
		}},
		{"Administration", declarations{schemaCommand, keysCommand, verifyCommand, backupCommand, restoreCommand}},
		{"This program", declarations{versionCommand, completionCommand}},
	}
}

// Process is all that a command knows of the world.
type Process struct {
	Program        string // as it was started
	Args           []string
	Environment    []string // as os.Environ returns it
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

func (p *Process) variable(name string) string {
	for _, entry := range slices.Backward(p.Environment) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// invocation is what commands share. Its screen and settings are ready once a command's action is called.
type invocation struct {
	Process
	screen   *screen.Screen
	settings settings.Resolved

	json    bool
	sources settings.Sources
}

// Main runs the command that this process was started with, and exits.
func Main() {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup still works
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, restore := signal.NotifyContext(context.Background(), stops...)
	// The first signal asks for a clean stop; a second ends the process at once.
	context.AfterFunc(ctx, restore)
	// A closed pipe is then an error from a write, and the command can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(Run(ctx, Process{
		Program: os.Args[0], Args: os.Args[1:], Environment: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}

// Run runs one command and returns its exit code. Ending ctx asks it to stop.
func Run(ctx context.Context, process Process) int {
	in := &invocation{Process: process}
	root := in.root()
	// Cobra would fall back on os.Args for nil.
	root.SetArgs(append([]string{}, process.Args...))
	cmd, err := root.ExecuteContextC(ctx)
	if in.screen == nil { // no action was called
		if in.openScreen(ctx); err != nil {
			err = misuse(cmd, err)
		}
	}
	if flushErr := in.screen.Flush(); err == nil {
		err = untilStopped(ctx, flushErr)
	}
	if err == nil || errors.Is(err, screen.ErrReaderGone) {
		return exitDone
	}
	return in.report(ctx, err)
}

func (in *invocation) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "ordo",
		Short: "A message bus with one order, a last-value cache and workflows",
		Long: `Ordo puts every message in one order, keeps the last value of each topic, and
runs workflows over them. To see it work, run: ordo demo

A topic is Type/source/group/id. In a filter, * is any whole part, and parts
left off the end are *. Results are tables on a terminal, and JSON Lines when
piped. The exit code is 0 for done, 1 for failed or refused, and 2 for wrong
usage or an invalid file.`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(in.Stdout)
	root.SetErr(in.Stderr)
	root.SetVersionTemplate("ordo {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v as well
	root.CompletionOptions.DisableDefaultCmd = true
	in.addSharedFlags(root)
	for _, g := range commands() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		root.SetHelpCommandGroupID(g.title)
		for _, declare := range g.members {
			cmd := declare(in)
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, words []string) error { // cobra shows the nearest help, and calls that success
		if cmd, rest, _ := root.Find(words); len(rest) > 0 && cmd.HasSubCommands() {
			return unknownCommand(cmd, rest[0])
		}
		return nil
	}
	return parent(root)
}

// parent makes cmd a noun with verbs under it: alone it shows its help, and an unknown verb is wrong usage.
func parent(cmd *cobra.Command) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(cmd, args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

type runE = func(*cobra.Command, []string) error

// action makes a cobra RunE of a command's body.
func (in *invocation) action(body func(ctx context.Context, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) (err error) {
		in.openScreen(cmd.Context())
		if err := checkNotEmpty(cmd.Flags()); err != nil {
			return err
		}
		in.sources.Environment, in.sources.Flags = in.Environment, map[string]string{}
		for _, name := range settings.FlagKeys {
			if flag := cmd.Flag(name); flag != nil && flag.Changed {
				in.sources.Flags[name] = flag.Value.String()
			}
		}
		if in.settings, err = settings.Resolve(in.sources); err != nil {
			return err
		}
		if err := in.checkServerFlags(cmd); err != nil {
			return err
		}
		err = body(cmd.Context(), args)
		if wrong, ok := errors.AsType[wrongUsage](err); ok {
			return problem.New(problem.Usage, "%s", wrong.cause).In("%s", cmd.CommandPath()).Fix("%s", wrong.mend)
		}
		return err
	}
}

func (in *invocation) openScreen(ctx context.Context) {
	in.screen = screen.New(ctx, in.Stdout, in.Stderr, screen.Options{
		JSON: in.json, NoColour: in.variable("NO_COLOR") != "", Dumb: in.variable("TERM") == "dumb",
	})
}
