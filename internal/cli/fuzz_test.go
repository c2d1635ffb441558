package cli

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/ordo-bus/ordo/internal/cli/keyring"
	"github.com/ordo-bus/ordo/internal/cli/steering"
)

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, everyCommand(child)...)
	}
	return all
}

// FuzzCommandLine reads a command line, but runs no command. What is wrong with one is wrong usage.
func FuzzCommandLine(f *testing.F) {
	for _, cmd := range everyCommand(new(invocation).root()) {
		example, _, _ := strings.Cut(cmd.Example, "\n")
		f.Add(strings.TrimPrefix(example, "  ordo "))
	}
	f.Add("pub --inputs 1,2 --trace 00-11111111111111111111111111111111-2222222222222222-01 --cause 010 -9 \x1b[2J")
	f.Add("log --from -1d2h --to 2030-01-31T09:30:00+01:00 --timeout 90d \u202e")
	f.Fuzz(func(t *testing.T, line string) {
		root := (&invocation{Process: Process{Stdout: io.Discard, Stderr: io.Discard}}).root()
		for _, cmd := range everyCommand(root) {
			cmd.RunE = func(*cobra.Command, []string) error { return nil }
		}
		words := strings.Split(line, " ")
		if strings.Contains(line, cobra.ShellCompRequestCmd) {
			return // it writes to the process's own standard error
		}
		root.SetArgs(words)
		if cmd, err := root.ExecuteC(); err != nil {
			if err = misuse(cmd, err); exitCode(err) != exitMisuse {
				t.Errorf("%v is not wrong usage", err)
			}
		}
		for _, word := range words {
			if w, err := steering.ParseWorkflow(word); err == nil && w.String() != word && w.String() != "default/"+word {
				t.Errorf("%q was read as the workflow %s", word, w)
			}
			if place, err := parseTrace(word); err == nil && !strings.Contains(word, place.ID) {
				t.Errorf("%q was read as the trace %q", word, place.ID)
			}
			if at, err := keyring.ParseExpiry(word, time.Now()); err == nil && at.IsZero() {
				t.Errorf("a key that ends at %q would never end", word)
			}
		}
	})
}
