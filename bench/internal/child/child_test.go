//go:build linux

package child

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func script(text string) Command {
	return Command{Path: "sh", Args: []string{"-c", text}, Ready: regexp.MustCompile(`listening on (\S+)`)}
}

func start(t *testing.T, text string) *Process {
	t.Helper()
	process, err := Start(t.Context(), script(text))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	return process
}

func TestReadyLineMayArriveInPieces(t *testing.T) {
	o := newOutput(script("").Ready)
	for _, piece := range []string{"starting\nlistening on 127.0.0.1:12", "345", "\nlistening on other\n"} {
		_, _ = o.Write([]byte(piece))
	}
	if got := <-o.ready; got != "127.0.0.1:12345" {
		t.Errorf("announced %q", got)
	}
}

func TestEarlyExitShowsTheOutput(t *testing.T) {
	_, err := Start(t.Context(), script("echo bad config >&2; exit 3"))
	if err == nil || !strings.Contains(err.Error(), "bad config") || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
}

func TestCancelledStartLeavesNoProcess(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	var pid []byte
	go func() {
		defer cancel()
		for deadline := time.Now().Add(10 * time.Second); len(pid) == 0 && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			pid, _ = os.ReadFile(pidFile)
		}
	}()
	if _, err := Start(ctx, script("printf $$ >"+pidFile+"; exec sleep 60")); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat("/proc/" + string(pid)); err == nil {
		t.Errorf("process %s is still there", pid)
	}
}

func TestStopKillsAProcessThatIgnoresTheRequest(t *testing.T) {
	process := start(t, "trap '' TERM; echo listening on x; exec sleep 60")
	process.stopWithin(10 * time.Millisecond)
	if state := process.command.ProcessState.String(); state != "signal: killed" {
		t.Errorf("ended with %q", state)
	}
}

func TestWatchTellsOfACrash(t *testing.T) {
	process := start(t, "echo listening on x; sleep 0.2; echo out of memory; exit 1")
	ctx, cancel := process.Watch(t.Context())
	defer cancel()
	<-ctx.Done()
	if cause := context.Cause(ctx); !strings.Contains(cause.Error(), "out of memory") {
		t.Errorf("got %v", cause)
	}
}

func TestPeakMemoryIncludesWhatWasFreed(t *testing.T) {
	process := start(t, `big=$(head -c 20000000 /dev/zero | tr '\0' x); unset big; echo listening on x; kill -STOP $$`)
	defer process.stopWithin(0)
	if peak, err := process.PeakMemory(); err != nil || peak < 20e6 || peak > 200e6 {
		t.Errorf("peak of %d bytes (error %v), want a few times 20 MB at most", peak, err)
	}
}
