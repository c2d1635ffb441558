//go:build unix

package outside

import (
	"os"
	"os/exec"
	"syscall"
)

// startGroup starts a command, and returns what kills it and all that it has started.
func startGroup(command *exec.Cmd) (kill func(), err error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // it fails only if none is left
		_ = command.Process.Kill()                              // in case it left its own group
	}, nil
}

// exitCode is as a shell gives it: 128 plus the signal, for a process that one ended.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
