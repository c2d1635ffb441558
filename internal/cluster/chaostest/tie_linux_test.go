package chaostest

import "syscall"

// tie has the kernel kill a child when the test dies, even a child that is paused.
func tie() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
