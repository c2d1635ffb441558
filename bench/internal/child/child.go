// Package child runs a server as a child process and makes sure that it ends.
package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
)

const (
	startTimeout = 30 * time.Second
	stopGrace    = 5 * time.Second
)

// Command says how to start a server.
type Command struct {
	Path string
	Args []string
	// Env is added to this process's environment.
	Env []string
	// Ready matches the output line that says the server takes connections.
	Ready *regexp.Regexp
}

// Process is a running server.
type Process struct {
	// Announced is the last group of the Ready pattern, usually an address.
	Announced string

	command *exec.Cmd
	output  *output
	exited  chan struct{}
}

// Start returns once the server is ready. On an error no process is left.
func Start(ctx context.Context, spec Command) (*Process, error) {
	p := &Process{
		command: exec.Command(spec.Path, spec.Args...),
		output:  newOutput(spec.Ready),
		exited:  make(chan struct{}),
	}
	p.command.Env = append(os.Environ(), spec.Env...)
	p.command.Stdout, p.command.Stderr = p.output, p.output
	p.command.SysProcAttr = host.ChildAttributes()
	p.command.WaitDelay = stopGrace
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // ProcessState keeps the outcome.
		close(p.exited)
	}()

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errors.New("timed out"))
	defer cancel()
	select {
	case p.Announced = <-p.output.ready:
		return p, nil
	case <-p.exited:
		return nil, p.exitError()
	case <-ctx.Done():
		p.Stop()
		return nil, fmt.Errorf("waiting for %s to be ready: %w; its output:\n%s", p.name(), context.Cause(ctx), p.output.tail())
	}
}

// Watch returns a context that also ends if the process does, with its last
// output as the cause. Without it, a client that reconnects would hide a crash
// behind a time-out.
func (p *Process) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.exited:
			cancel(p.exitError())
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// PeakMemory returns the most bytes that the process has had resident.
func (p *Process) PeakMemory() (uint64, error) { return host.PeakMemory(p.command.Process.Pid) }

// ResidentMemory returns the bytes that the process has resident now.
func (p *Process) ResidentMemory() (uint64, error) { return host.ResidentMemory(p.command.Process.Pid) }

// Stop asks the process to end, kills it if it lingers, and waits for it.
func (p *Process) Stop() { p.stopWithin(stopGrace) }

// Terminate asks the process to end, and does not wait.
func (p *Process) Terminate() error { return p.command.Process.Signal(syscall.SIGTERM) }

// Freeze stops the process where it is, until Wake.
func (p *Process) Freeze() error { return host.Freeze(p.command.Process) }

// Wake undoes Freeze.
func (p *Process) Wake() error { return host.Wake(p.command.Process) }

// Kill ends the process with no warning, and waits for it.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // Fails only when it has ended already.
	<-p.exited
}

func (p *Process) stopWithin(grace time.Duration) {
	if p.Terminate() == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	p.Kill()
}

func (p *Process) name() string { return filepath.Base(p.command.Path) }

func (p *Process) exitError() error {
	return fmt.Errorf("%s ended (%s); its last output:\n%s", p.name(), p.command.ProcessState, p.output.tail())
}
