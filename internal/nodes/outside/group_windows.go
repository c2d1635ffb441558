package outside

import (
	"errors"
	"os"
	"os/exec"

	"golang.org/x/sys/windows"
)

// startGroup starts a command, and returns what kills it and all that it has
// started. Call kill once. A child begun before the command joins the job escapes.
func startGroup(command *exec.Cmd) (kill func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	// Joining fails if the process has already ended, and then there is nothing to stop.
	_ = command.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
		_ = command.Process.Kill()
	}, nil
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }
