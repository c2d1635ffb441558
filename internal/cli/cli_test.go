package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ordo-bus/ordo/internal/settings"
)

func TestEveryCommandFlagAndSettingIsDocumented(t *testing.T) {
	var page []byte
	names, _ := filepath.Glob("../../docs/*.md")
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		page = append(page, text...)
	}
	want := func(text string) {
		if !strings.Contains(string(page), text) {
			t.Errorf("no page under docs/ mentions %s", text)
		}
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { want("`--" + flag.Name) })
		for _, child := range cmd.Commands() {
			if want(child.CommandPath()); child.Name() == "help" { // cobra's own
				continue
			}
			if !child.HasSubCommands() && (child.Long == "" || !strings.Contains(child.Example, child.CommandPath())) {
				t.Errorf("the help of %s lacks a description or an example", child.CommandPath())
			}
			visit(child)
		}
	}
	visit(new(invocation).root())
	for _, key := range settings.Keys {
		want("| `" + key.Name + "` | " + key.Default)
	}
}
