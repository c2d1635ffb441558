//go:build unix && !linux

package chaostest

import "syscall"

// tie gives a child a process group of its own. If the test dies while the child is paused, the kernel wakes that
// orphaned group, and the child finds its standard input closed.
func tie() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
