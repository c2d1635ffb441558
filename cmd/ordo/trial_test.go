//go:build unix

package main

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	clustertrial "github.com/ordo-bus/ordo/internal/cli/trial"
)

type trialEvent struct {
	Event, Name, Address, Role, Previous, Cause, Server string
	PID                                                 int
	Processes                                           []trialEvent
}

// awaitEvent returns the first event that a piped trial has printed and that is wanted.
func awaitEvent(p *process, wanted func(trialEvent) bool) (found trialEvent) {
	p.t.Helper()
	if !eventually(func() bool {
		for line := range strings.Lines(p.stdout.String()) {
			if found = (trialEvent{}); json.Unmarshal([]byte(line), &found) == nil && wanted(found) {
				return true
			}
		}
		select {
		case <-p.ended:
			p.t.Fatalf("the trial ended: %s%s", &p.stdout, &p.stderr)
		default:
		}
		return false
	}) {
		p.t.Fatalf("gave up waiting for an event: %s%s", &p.stdout, &p.stderr)
	}
	return found
}

func listens(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}

// program writes a shell script into a folder, and returns its path.
func program(t *testing.T, folder, name, script string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	// A process that is forked while the file is open for writing would make it "busy" to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return path
}

func TestATrialClusterSurvivesAKillAndKeepsItsBus(t *testing.T) {
	t.Parallel()
	natsServer, data := filepath.Join(t.TempDir(), "nats-server"), filepath.Join(t.TempDir(), "my trial")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", natsServer, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	args := []string{"cluster", "trial", "--nats-server", natsServer, "--port", "0", "--data", data, "--restart-after", "1500ms"}
	first := prepare(t, nowhere, args...).start()
	ready := awaitEvent(first, func(e trialEvent) bool { return e.Event == "ready" })
	i := slices.IndexFunc(ready.Processes, func(p trialEvent) bool { return p.Role == "active" })
	if len(ready.Processes) != 5 || i < 0 {
		t.Fatalf("the trial began with %+v", ready)
	}
	victim := ready.Processes[i]
	config, err := os.ReadFile(filepath.Join(data, "nats-2.conf"))
	must(t, err)
	wantText(t, string(config), `sync_interval: "always"`)
	rival := prepare(t, nowhere, args...).start()
	rival.exits(1)
	wantText(t, rival.stderr.String(), "another process is using this data folder")

	sub := prepare(t, ready.Server, "sub", "Quote", "--from", "1", "--count", "2").start()
	ordo(t, ready.Server, "pub", "Quote/me/fx/EUR", `"before"`)
	awaitText(t, &sub.stdout, "before")
	must(t, syscall.Kill(victim.PID, syscall.SIGKILL))
	ordo(t, ready.Server, "pub", "Quote/me/fx/EUR", `"after"`)
	if got := messagesIn(t, sub.exits(0)); len(got) != 2 || got[1].Payload().String() != `"after"` {
		t.Errorf("the subscriber got %v", got)
	}
	wantText(t, awaitEvent(first, func(e trialEvent) bool { return e.Event == "died" && e.PID == victim.PID }).Cause, "killed")
	awaitEvent(first, func(e trialEvent) bool {
		return e.Event == "active" && e.Previous == victim.Name && e.PID != victim.PID
	})
	awaitEvent(first, func(e trialEvent) bool { return e.Event == "restarted" && e.Address == victim.Address })

	// A trial that is killed takes its processes with it.
	first.kill()
	for _, p := range ready.Processes {
		await(t, p.Name+" to end", func() bool { return !listens(p.Address) })
	}

	p := prepare(t, nowhere, args...)
	p.Env = append(p.Env, "NO_COLOR=1")
	second := onTerminal(t, p)
	awaitText(t, &second.shown, "Ctrl-C stops the trial")
	_, rest, _ := strings.Cut(second.shown.String(), "export ORDO_SERVER=")
	servers := strings.Fields(rest)[0]
	if got := messagesIn(t, ordo(t, servers, "log", "Quote")); len(got) != 2 {
		t.Errorf("the second trial has %v", got)
	}
	must(t, second.Process.Signal(os.Interrupt))
	shown := second.exits(0)
	wantMatch(t, shown, `^ +node-\d +127\.0\.0\.1:\d+ +\d+ +active$`)
	wantText(t, shown, "the bus of the last trial", "kill -9 ", "Another with --data '"+data+"'")
	for address := range strings.SplitSeq(servers, ",") {
		if listens(address) {
			t.Errorf("%s outlived the trial", address)
		}
	}
	for name, farewell := range map[string]string{"node-1": "msg=stopping", "node-2": "msg=stopping", "nats-3": "Server Exiting"} {
		log, err := os.ReadFile(filepath.Join(data, name+".log"))
		must(t, err)
		wantText(t, string(log), farewell)
	}
}

// The programs here are scripts that stand in for a nats-server that will not do, and for Go.
func TestATrialThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	tools, cache, temporary := t.TempDir(), t.TempDir(), t.TempDir()
	refused := func(code int, args ...string) string {
		t.Helper()
		p := prepare(t, nowhere, append([]string{"cluster", "trial", "--port", "0"}, args...)...)
		p.Env = append(p.Env, "PATH="+tools, "HOME="+cache, "XDG_CACHE_HOME="+cache, "TMPDIR="+temporary)
		if stdout := p.start().exits(code); stdout != "" {
			t.Errorf("standard output is %s", stdout)
		}
		wantEmpty(t, temporary)
		return p.stderr.String()
	}
	wantText(t, refused(1), "not on the PATH, and neither is Go", "--nats-server FILE")
	wantText(t, refused(2, "--nats-server", "nowhere/nats"), "--nats-server", "no such file")
	wantText(t, refused(2, "--nats-server", program(t, tools, "other", "echo hello")), `not nats-server: to --version it answers "hello"`)
	wantText(t, refused(2, "--sync", "never"), "write always or interval")
	wantText(t, refused(1, "--data", tools), "neither empty nor an earlier trial's")

	program(t, tools, "go", "echo 'go: no network' >&2; exit 1")
	wantText(t, refused(1), "could not be built: go: no network")

	broken := program(t, t.TempDir(), "built", `[ "$1" = --version ] && echo "nats-server: v2.15.3" && exit; echo "[FTL] no luck"; exit 1`)
	program(t, tools, "go", `[ "$*" = "install github.com/nats-io/nats-server/v2@v`+clustertrial.NATSVersion+`" ] && /bin/cp '`+broken+`' "$GOBIN/nats-server"`)
	wantText(t, refused(1), "Go will fetch and build", "it ended as the trial started", "[FTL] no luck")
	if again := refused(1); strings.Contains(again, "Go will") || !strings.Contains(again, "no luck") {
		t.Errorf("the second time: %s", again)
	}

	program(t, tools, "nats-server", "echo nats-server: v2.9.25")
	wantText(t, refused(1), "this is nats-server 2.9.25", "came with 2.12")
}
