//go:build unix && !linux

package trial

import (
	"errors"
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// startTied starts a command that Ctrl-C does not reach, and that ends with
// this process. Call untie once it has been waited for.
//
// The kernel has no such tie, so a shell waits on a pipe that only this process holds open.
func startTied(command *exec.Cmd) (untie func(), err error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return nil, err
	}
	guard := exec.Command("/bin/sh", "-c", `read -r line || kill -9 "$0"`, strconv.Itoa(command.Process.Pid))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, errors.Join(err, command.Process.Kill(), command.Wait())
	}
	return func() {
		_, _ = io.WriteString(pipe, "\n") // if this fails, the guard has gone already
		_ = guard.Wait()
	}, nil
}
