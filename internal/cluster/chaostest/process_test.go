//go:build unix

package chaostest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ordo-bus/ordo/internal/cli"
)

// programVariable makes a copy of the test binary run as "ordo" or as "nats-server".
const programVariable = "CHAOSTEST_PROGRAM"

func TestMain(m *testing.M) {
	program := os.Getenv(programVariable)
	if program == "" {
		os.Exit(m.Run())
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the test does, however that happens.
		os.Exit(1)
	}()
	if program == "ordo" {
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		os.Exit(cli.Run(ctx, cli.Process{
			Program: "ordo", Args: os.Args[1:], Environment: os.Environ(), Stdin: strings.NewReader(""), Stdout: os.Stdout, Stderr: os.Stderr,
		}))
	}
	fmt.Fprintln(os.Stderr, serveNATS(os.Args[1]))
	os.Exit(1)
}

func serveNATS(configFile string) error {
	options, err := server.ProcessConfigFile(configFile)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return server.ErrServerNotRunning
}

// A process is a child that can be started again and again. All its runs write to one log.
type process struct {
	rig           *rig
	name, program string
	args          []string

	command *exec.Cmd
	ended   chan struct{}
	doomed  atomic.Bool // Otherwise its end fails the test.
}

func (r *rig) newProcess(name, program string, args ...string) *process {
	p := &process{rig: r, name: name, program: program, args: args}
	r.processes = append(r.processes, p)
	return p
}

func (p *process) logFile() string { return filepath.Join(p.rig.logs, p.name+".log") }

func (p *process) start() {
	r := p.rig
	r.note("start %s", p.name)
	self, err := os.Executable()
	r.must(err)
	log, err := os.OpenFile(p.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	r.must(err)
	defer log.Close()
	fmt.Fprintf(log, "---- started at %s\n", clock())

	command := exec.Command(self, p.args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ORDO_") })
	command.Env = append(command.Env, programVariable+"="+p.program, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, tie()
	_, err = command.StdinPipe()
	r.must(err)
	r.must(command.Start())
	ended := make(chan struct{})
	p.command, p.ended = command, ended
	p.doomed.Store(false)
	go func() {
		defer close(ended)
		if err := command.Wait(); !p.doomed.Load() {
			r.fail(fmt.Errorf("%s ended by itself: %w", p.name, err))
		}
	}()
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.command != nil
	}
}

func (p *process) signal(s syscall.Signal) {
	p.rig.note("signal %s: %v", p.name, s)
	p.rig.must(p.command.Process.Signal(s))
}

// kill is kill -9.
func (p *process) kill() {
	if p.running() {
		p.rig.note("kill %s", p.name)
		p.doomed.Store(true)
		_ = p.command.Process.Kill() // It may just have ended.
		<-p.ended
	}
}

// terminate sends SIGTERM, and wants a clean exit.
func (p *process) terminate() {
	p.doomed.Store(true)
	p.signal(syscall.SIGTERM)
	p.rig.await(p.name+" to exit", func() bool { return !p.running() })
	if !p.command.ProcessState.Success() {
		p.rig.t.Fatalf("after SIGTERM %s ended with %v", p.name, p.command.ProcessState)
	}
}

// dump ends the process with the stacks of its goroutines in its log.
func (p *process) dump() {
	if p.running() {
		p.doomed.Store(true)
		_ = p.command.Process.Signal(syscall.SIGCONT)
		_ = p.command.Process.Signal(syscall.SIGQUIT)
		<-p.ended
	}
}
