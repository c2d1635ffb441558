//go:build unix && !race

package doctest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ordo-bus/ordo/internal/cli"
	"github.com/ordo-bus/ordo/internal/settings"
)

// ask runs a command inside this process, and returns what it printed.
func ask(t *testing.T, environment []string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	process := cli.Process{Program: "ordo", Args: args, Environment: environment, Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr}
	if code := cli.Run(t.Context(), process); code != 0 {
		return "", fmt.Errorf("ordo %s: exit %d: %s", args[0], code, &stderr)
	}
	return stdout.String(), nil
}

// completions returns what a shell would offer after a command's words, for a next word that starts so.
func completions(t *testing.T, command []string, start string) (words []string) {
	offered, err := ask(t, nil, slices.Concat([]string{"__completeNoDesc"}, command, []string{start})...)
	must(t, err)
	for line := range strings.Lines(offered) {
		if line[0] != ':' {
			words = append(words, strings.TrimSpace(line))
		}
	}
	return words
}

var (
	// Placeholders are in capitals, and are not checked.
	commandWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagWord    = regexp.MustCompile(`^--?[a-z][a-z-]*`)
	settingWord = regexp.MustCompile(`^([a-z][a-z.-]*)=`)
)

// checkCall reports the first word after "ordo" that names no command, flag or setting.
func checkCall(t *testing.T, args []string) error {
	var command []string
	for len(args) > 0 && commandWord.MatchString(args[0]) {
		choices := completions(t, command, "")
		if len(choices) == 0 {
			break
		} else if !slices.Contains(choices, args[0]) {
			return fmt.Errorf("%q is not a command", args[0])
		}
		command, args = append(command, args[0]), args[1:]
	}
	flags := completions(t, command, "-")
	for i, arg := range args {
		if arg == "--" {
			break
		} else if flag := flagWord.FindString(arg); flag != "" && !slices.Contains(flags, flag) {
			return fmt.Errorf("it has no flag %s", flag)
		}
		if setting := settingWord.FindStringSubmatch(arg); setting != nil && i > 0 && args[i-1] == "--set" && !slices.Contains(settings.FlagKeys, setting[1]) {
			if _, err := settings.Find(setting[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkScript checks each call of ordo in some shell text, and counts them.
func checkScript(t *testing.T, script string) (calls int, _ error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return 0, err
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, word := range call.Args {
			var start string // quoted and expanded parts name nothing
			if literal, ok := word.Parts[0].(*syntax.Lit); ok {
				start = literal.Value
			}
			words = append(words, start)
		}
		if args, ok := argumentsOfOrdo(words); ok {
			if err := checkCall(t, args); err != nil {
				return calls, fmt.Errorf("%s: %w", strings.Join(words, " "), err)
			}
			calls++
		}
	}
	return calls, nil
}

func argumentsOfOrdo(words []string) ([]string, bool) {
	for _, program := range [][]string{{"ordo"}, {"./ordo"}, {"sudo", "ordo"}, {"sudo", "-u", "ordo", "ordo"}, {"go", "run", "./cmd/ordo"}} {
		if len(words) >= len(program) && slices.Equal(words[:len(program)], program) {
			return words[len(program):], true
		}
	}
	return nil, false
}

// scripts returns the shell text of a page: its sh and console blocks, and any other code that starts with ordo.
func (p page) scripts() (all []passage) {
	loose := slices.Clone(p.spans)
	for _, b := range p.blocks {
		switch b.language {
		case "sh", "bash":
			all = append(all, b.passage)
		case "console":
			for _, e := range b.exchanges() {
				all = append(all, e.passage)
			}
		case "":
			for i, line := range strings.Split(b.text, "\n") {
				loose = append(loose, passage{b.path, b.line + i, strings.TrimPrefix(line, "$ ")})
			}
		}
	}
	for _, code := range loose {
		if strings.HasPrefix(code.text, "ordo ") {
			all = append(all, code)
		}
	}
	return all
}

func TestCommandsFlagsAndSettingsExist(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, p := range pages(t) {
		for _, script := range p.scripts() {
			calls, err := checkScript(t, script.text)
			if checked += calls; err != nil {
				t.Errorf("%s: %v", script.place(), err)
			}
		}
	}
	if t.Logf("checked %d commands", checked); checked == 0 {
		t.Fail()
	}
}

func TestWrongCommandsAreNoticed(t *testing.T) {
	for script, want := range map[string]string{
		"ordo publish A/b/c/d 1":                 `"publish" is not a command`,
		"KEY=$(ordo keys make admin | cut -c2-)": `"make" is not a command`,
		"ordo get Flight --count 3":              "no flag --count",
		"go run ./cmd/ordo demo -z":              "no flag -z",
		"ordo serve \\\n  --set cache.tll=1h":    "cache.tll",
	} {
		if _, err := checkScript(t, script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
}

var wholeWorkflow = regexp.MustCompile(`(?m)^(nodes|workflows):`)

func TestWorkflowsAreValid(t *testing.T) {
	checked := 0
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language != "yaml" || !wholeWorkflow.MatchString(b.text) {
				continue
			}
			file := filepath.Join(t.TempDir(), "shown.yaml")
			must(t, os.WriteFile(file, []byte(b.text), 0o600))
			if _, err := ask(t, nil, "validate", file); err != nil {
				t.Errorf("%s: %v", b.place(), err)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("no page shows a workflow")
	}
}

func TestExcerptsAreTrue(t *testing.T) {
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if file, ok := b.mark("from"); ok {
				whole, err := os.ReadFile(filepath.Join(checkout, file))
				if must(t, err); !strings.Contains(string(whole), b.text) {
					t.Errorf("%s: that is not in %s", b.place(), file)
				}
			}
		}
	}
}
