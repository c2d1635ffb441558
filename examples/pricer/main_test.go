//go:build unix

package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

const asPricer = "PRICER_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(asPricer) != "" {
		main()
		return
	}
	m.Run()
}

// start runs a pricer, and sends its process to leads each time that it becomes the leader.
func start(t *testing.T, address string, leads chan<- *os.Process) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-server", address, "-lease", "300ms")
	cmd.Env = append(os.Environ(), asPricer+"=1")
	log, err := cmd.StderrPipe()
	st.Check(t, err)
	st.Check(t, cmd.Start())
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if t.Log(cmd.Process.Pid, lines.Text()); strings.Contains(lines.Text(), "leading") {
				leads <- cmd.Process
			}
		}
		_ = cmd.Wait() // it is killed
	}()
}

func TestNoQuoteIsSkippedOrRepeatedThroughKillsAndPauses(t *testing.T) {
	s, ctx, random := st.Start(t, server.Options{Sync: server.SyncInterval}), st.Context(t), rand.New(rand.NewPCG(1, 1))
	feed, leads := st.Connect(t, s.Addr(), "feed"), make(chan *os.Process, 1000)
	start(t, s.Addr(), leads)
	start(t, s.Addr(), leads)
	quotes := func() int { return len(st.Log(t, feed, "Quote")) }
	// On a busy machine a lease may run out unprompted, so the leader is whoever said so last.
	var latest *os.Process
	leaderOtherThan := func(old *os.Process) *os.Process {
		st.Eventually(t, "there is a new leader", func() bool {
			for len(leads) > 0 {
				latest = <-leads
			}
			return latest != old
		})
		return latest
	}
	ticks := 0
	for round := range 6 {
		for range 1500 {
			_, err := feed.Send(ctx, st.JSON(fmt.Sprint("Tick/ebs/fx/", random.IntN(10)), `{"mid":1.5}`))
			st.Check(t, err)
			ticks++
		}
		partWay := ticks - 1500 + random.IntN(500)
		st.Eventually(t, "the leader is part-way", func() bool { return quotes() > partWay })
		if old := leaderOtherThan(nil); round%2 == 0 {
			st.Check(t, old.Kill())
			start(t, s.Addr(), leads)
			leaderOtherThan(old)
		} else {
			// It wakes believing that it still leads.
			st.Check(t, old.Signal(syscall.SIGSTOP))
			leaderOtherThan(old)
			st.Check(t, old.Signal(syscall.SIGCONT))
		}
	}
	st.Eventually(t, "every tick is priced", func() bool { return quotes() >= ticks })
	var want, got []uint64
	for m, err := range feed.Log(ctx, client.LogOptions{}) {
		st.Check(t, err)
		if h := m.Header(); h.Topic.Type == "Tick" {
			want = append(want, h.SequenceNumber)
		} else if h.CacheMode == message.CacheForever {
			got = append(got, h.CauseSequenceNumber)
		}
	}
	st.Equal(t, "the quotes' causes", got, want)
}
