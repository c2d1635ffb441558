package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runner"
	"github.com/ordo-bus/ordo/message"
)

const (
	checkout = "../.."
	patience = time.Minute
	// nowhere can never have a server, so no test strays to the default address.
	nowhere = "127.0.0.1:0"
)

// quickExit spares each process the race detector's second of sleep.
var quickExit = "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")

// TestMain puts this binary on the PATH as ordo.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ordo": main}) }

// buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// process is one run of ordo.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr buffer
	ended          chan struct{}
}

// prepare returns a command that runs in the checkout, against a server's address.
func prepare(t *testing.T, address string, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, "ordo", args...), t: t, ended: make(chan struct{})}
	p.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ORDO_") })
	p.Env = append(p.Env, "ORDO_SERVER="+address, quickExit, "TERM=xterm", "NO_COLOR=")
	p.Dir, p.Stdout, p.Stderr = checkout, &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	must(p.t, p.Start())
	go func() {
		_ = p.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	p.t.Cleanup(p.kill)
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.ended
}

// exits waits for the process to end with this code, and returns its standard output.
func (p *process) exits(code int) string {
	p.t.Helper()
	if <-p.ended; p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%q ended with %v, want exit %d; standard error:\n%s", p.Args, p.ProcessState, code, &p.stderr)
	}
	return p.stdout.String()
}

// ordo runs a command that must succeed.
func ordo(t *testing.T, address string, args ...string) string {
	t.Helper()
	return prepare(t, address, args...).start().exits(0)
}

// serve starts a server on a free port.
func serve(t *testing.T, data string, args ...string) (_ *process, address string) {
	t.Helper()
	p := prepare(t, nowhere, append([]string{"serve", "--data", data, "--listen", "127.0.0.1:0"}, args...)...).start()
	await(t, "the server's address", func() bool {
		select {
		case <-p.ended:
			t.Fatalf("the server ended: %s", &p.stderr)
		default:
		}
		return strings.HasSuffix(p.stdout.String(), "\n")
	})
	return p, strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "listening on "))
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if !eventually(condition) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func eventually(condition func() bool) bool {
	for start := time.Now(); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			return false
		}
	}
	return true
}

// settle waits until no workflow has anything left to read.
func settle(address string) error {
	var err error
	idle := eventually(func() bool {
		var status httpapi.Status
		status, err = statusOf(address)
		return err != nil || !slices.ContainsFunc(status.Workflows, func(w runner.Status) bool { return w.State == runner.Running && w.Lag > 0 })
	})
	if !idle {
		return errors.New("a workflow is still behind")
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func messagesIn(t *testing.T, output string) (all []message.Message) {
	t.Helper()
	for lines := bufio.NewScanner(strings.NewReader(output)); lines.Scan(); {
		var m message.Message
		must(t, json.Unmarshal(bytes.Clone(lines.Bytes()), &m))
		all = append(all, m)
	}
	return all
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
