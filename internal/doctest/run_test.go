//go:build unix && !race

package doctest

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/ordo-bus/ordo/internal/cli"
)

// TestMain puts this binary on the PATH as ordo.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ordo": cli.Main}) }

// exchange is some shell text, and what the page says that it prints.
type exchange struct {
	passage
	shown       string
	interrupted bool
}

// exchanges splits a console block.
func (b block) exchanges() (all []exchange) {
	for i, line := range slices.Collect(strings.Lines(b.text)) {
		command, prompted := strings.CutPrefix(line, "$ ")
		if prompted || i == 0 {
			all = append(all, exchange{passage: passage{b.path, b.line + i, command}})
		} else if last := &all[len(all)-1]; strings.HasSuffix(last.text, "\\\n") {
			last.text += line
		} else if line == "^C\n" {
			last.interrupted = true
		} else {
			last.shown += line
		}
	}
	return all
}

// toRun returns the exchanges of a block that is to be run.
func (b block) toRun() []exchange {
	if _, marked := b.mark("run"); marked {
		return []exchange{{passage: b.passage, shown: "…\n"}}
	} else if b.language == "console" {
		return b.exchanges()
	}
	return nil
}

func TestCommandsDoWhatThePagesShow(t *testing.T) {
	t.Parallel()
	for _, p := range pages(t) {
		first := slices.IndexFunc(p.blocks, func(b block) bool { return b.toRun() != nil })
		if first < 0 {
			if slices.Contains([]string{"README.md", "docs/tutorial.md", "docs/operations.md"}, p.path) {
				t.Errorf("nothing in %s is run", p.path)
			}
			continue
		}
		t.Run(strings.TrimPrefix(p.path, "docs/"), func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			if !strings.HasPrefix(p.blocks[first].toRun()[0].text, "ordo serve") {
				s.try(exchange{passage: passage{p.path, 1, `ordo serve --data "$TMPDIR/data"`}, shown: "…\n"})
			}
			for _, b := range p.blocks {
				if name, ok := b.mark("save"); ok {
					must(t, os.WriteFile(filepath.Join(s.runner.Dir, name), []byte(b.text), 0o600))
				}
				for _, e := range b.toRun() {
					s.try(e)
				}
			}
			t.Logf("%s: ran %d commands; sequence numbers: %v", p.path, s.commands, s.numbers)
		})
	}
}

var showsError = regexp.MustCompile(`(?m)^error: `)

// try runs an exchange, and ends the test unless it goes as shown.
func (s *shell) try(e exchange) {
	file, err := syntax.NewParser().Parse(strings.NewReader(e.text), "")
	must(s.t, err)
	for _, statement := range file.Stmts {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		statement.Background = false // only servers are started so, and they stay
		printed, err := s.onTerminal(ctx, statement, func(printed string) bool { return e.interrupted && s.numbers.matches(e.shown, printed) })
		if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
			s.t.Skipf("%s: %v", e.place(), err)
		}
		if _, failed := errors.AsType[interp.ExitStatus](err); showsError.MatchString(e.shown) {
			if err == nil {
				err = errors.New("it did not fail")
			} else if failed {
				err = nil
			}
		}
		if err == nil && !s.numbers.matches(e.shown, printed) {
			err = errors.New("the page shows:\n" + e.shown)
		}
		if s.applied = s.applied || strings.Contains(e.text, "ordo apply"); err == nil {
			err = s.settle(ctx)
		}
		if s.commands++; err != nil {
			s.t.Fatalf("%s:%d: %v\nIt printed:\n%s", e.path, e.line+int(statement.Pos().Line())-1, err, printed)
		}
	}
}

// wiped is colour, and progress that has been drawn over, which any command may show on a slow machine.
var wiped = regexp.MustCompile(`(?m)^.*\r\x1b\[K|\x1b\[[\d;]*m`)

// onTerminal runs a statement until it ends or has printed enough, and returns what is left on the screen.
func (s *shell) onTerminal(ctx context.Context, statement *syntax.Stmt, enough func(printed string) bool) (string, error) {
	near, far, err := pty.Open()
	must(s.t, err)
	defer near.Close()
	must(s.t, pty.Setsize(near, &pty.Winsize{Rows: 50, Cols: 120}))
	must(s.t, interp.StdIO(nil, far, far)(s.runner))
	interrupt, press := context.WithCancel(ctx)
	defer press()
	s.interrupt = interrupt

	ended := make(chan error, 1)
	go func() {
		ended <- errors.Join(s.runner.Run(ctx, statement), far.Close())
	}()
	var raw []byte
	screen := func() string {
		return s.asShown(wiped.ReplaceAllString(strings.ReplaceAll(string(raw), "\r\n", "\n"), ""))
	}
	for chunk := make([]byte, 1<<16); ; {
		n, err := near.Read(chunk)
		if raw = append(raw, chunk[:n]...); err != nil { // the end of a terminal is an error on Linux
			break
		} else if enough(screen()) {
			press()
			_, _ = io.Copy(io.Discard, near)
			break
		}
	}
	err = <-ended
	if printed := screen(); printed != "" && !strings.HasSuffix(printed, "\n") {
		return printed + "\n", err
	}
	return screen(), err
}
