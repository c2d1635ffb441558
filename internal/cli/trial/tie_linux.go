package trial

import (
	"os/exec"
	"syscall"
)

// startTied starts a command that Ctrl-C does not reach, and that ends with
// this process. Call untie once it has been waited for.
func startTied(command *exec.Cmd) (untie func(), err error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() {}, command.Start()
}
