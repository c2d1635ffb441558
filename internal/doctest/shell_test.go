//go:build unix && !race

package doctest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

const (
	patience   = time.Minute
	serverPort = "9858"
	relayPort  = "9859"
)

// shell runs one page's commands. It stands in for the reader, who waits until a server listens and a workflow has caught up.
type shell struct {
	t        *testing.T
	runner   *interp.Runner
	numbers  numbering
	commands int  // how many it has run
	applied  bool // whether a server may have workflows
	// interrupt is Ctrl-C for the command that is running.
	interrupt context.Context

	mu    sync.Mutex        // a pipeline's commands run at once
	ports map[string]string // the real ones, by those that the page shows
	jobs  map[int]*job
}

// job is a server or a relay.
type job struct {
	*exec.Cmd
	port string // as shown
	log  bytes.Buffer
}

func newShell(t *testing.T) *shell {
	s := &shell{t: t, numbers: numbering{}, ports: map[string]string{}, jobs: map[int]*job{}}
	folder := t.TempDir()
	must(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(checkout, "examples"))))
	must(t, os.WriteFile(filepath.Join(folder, ".curlrc"), []byte("fail\n"), 0o600)) // so that a refusal is no success
	var err error
	s.runner, err = interp.New(
		interp.Dir(folder),
		interp.Env(expand.ListEnviron("PATH="+os.Getenv("PATH"), "HOME="+folder, "TMPDIR="+t.TempDir(), "TERM=xterm", "NO_COLOR=1", "TZ=UTC")),
		interp.CallHandler(s.call),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.execute }),
	)
	must(t, err)
	t.Cleanup(func() {
		for number := range s.jobs {
			_ = s.stop(number, os.Kill) // it was killed
		}
	})
	return s
}

var loopback = regexp.MustCompile(`\b(localhost|127\.0\.0\.1):(\d+)`)

// real puts the real ports into text. Where no job listens it puts 0, so that nothing strays to another's server.
func (s *shell) real(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return loopback.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		return host + ":" + cmp.Or(s.ports[port], "0")
	})
}

// asShown undoes real.
func (s *shell) asShown(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return loopback.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		for shown, real := range s.ports {
			if real == port {
				return host + ":" + shown
			}
		}
		return address
	})
}

func (s *shell) environment(variables func(func(string, expand.Variable) bool)) []string {
	all := []string{s.real("ORDO_SERVER=127.0.0.1:" + serverPort)}
	for name, value := range variables {
		if value.Exported {
			all = append(all, s.real(name+"="+value.String()))
		}
	}
	return all
}

// call takes over kill, as in "kill %1" or "kill -9 %1", since the interpreter does not know the jobs.
func (s *shell) call(_ context.Context, args []string) ([]string, error) {
	if args[0] != "kill" {
		return args, nil
	}
	number, _ := strconv.Atoi(strings.TrimPrefix(args[len(args)-1], "%")) // there is no job 0
	if s.jobs[number] == nil {
		return nil, errors.New("there is no such job")
	} else if args[1] == "-9" {
		_ = s.stop(number, os.Kill) // it was killed
		return []string{"true"}, nil
	}
	return []string{"true"}, s.stop(number, syscall.SIGTERM)
}

func (s *shell) stop(number int, signal os.Signal) error {
	j := s.jobs[number]
	delete(s.jobs, number)
	delete(s.ports, j.port)
	if err := errors.Join(j.Process.Signal(signal), j.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &j.log)
	}
	return nil
}

func (s *shell) execute(ctx context.Context, shown []string) error {
	at := interp.HandlerCtx(ctx)
	if _, err := exec.LookPath(shown[0]); err != nil {
		return err
	}
	args := slices.Clone(shown)
	for i := 1; i < len(args); i++ {
		if args[i] = s.real(args[i]); takesNumber.MatchString(args[i-1]) {
			args[i] = cmp.Or(s.numbers[args[i]], args[i])
		}
	}
	if port := portToListenOn(shown); port != "" {
		j := &job{Cmd: exec.CommandContext(s.t.Context(), args[0], append(args[1:], "--listen", "127.0.0.1:0")...), port: port}
		j.Dir, j.Env = at.Dir, s.environment(at.Env.Each)
		return s.start(ctx, j, at.Stdout)
	}
	cmd := exec.CommandContext(s.interrupt, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = at.Dir, s.environment(at.Env.Each), at.Stdin, at.Stdout, at.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, patience
	err := cmd.Run()
	if ctx.Err() == nil && s.interrupt.Err() != nil {
		return nil
	} else if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return interp.ExitStatus(failed.ExitCode())
	}
	return err
}

// portToListenOn returns the port of a command that starts a job, as the page has it.
func portToListenOn(args []string) string {
	if len(args) < 2 || args[0] != "ordo" {
		return ""
	}
	port := map[string]string{"serve": serverPort, "relay": relayPort}[args[1]]
	if i := slices.Index(args, "--listen"); i > 0 && port != "" {
		_, port, _ = strings.Cut(args[i+1], ":")
	}
	return port
}

// start returns once a job listens, and leaves it running. Its log is shown only if it fails.
func (s *shell) start(ctx context.Context, j *job, screen io.Writer) error {
	j.Stderr = &j.log
	stdout, err := j.StdoutPipe()
	if err != nil {
		return err
	} else if err := j.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = j.Process.Kill() })() // it may have ended
	line, _ := bufio.NewReader(stdout).ReadString('\n')             // a job that has ended prints no address
	address := loopback.FindStringSubmatch(line)
	if address == nil {
		return fmt.Errorf("%w: %s%s", j.Wait(), line, &j.log)
	}
	s.mu.Lock()
	number := 1
	for s.jobs[number] != nil {
		number++
	}
	s.jobs[number], s.ports[j.port] = j, address[2]
	s.mu.Unlock()
	_, err = io.WriteString(screen, line)
	return err
}

// settle waits until no workflow has anything left to read.
func (s *shell) settle(ctx context.Context) error {
	for s.applied && s.ports[serverPort] != "" {
		printed, err := ask(s.t, s.environment(maps.All(s.runner.Vars)), "status")
		if err != nil {
			return err
		}
		var status struct {
			Workflows []struct {
				State string
				Lag   uint64
			}
		}
		if err := json.Unmarshal([]byte(printed), &status); err != nil {
			return err
		}
		behind := false
		for _, w := range status.Workflows {
			behind = behind || w.State == "RUNNING" && w.Lag > 0
		}
		if !behind {
			break
		} else if ctx.Err() != nil {
			return fmt.Errorf("a workflow is still behind: %s", printed)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}
