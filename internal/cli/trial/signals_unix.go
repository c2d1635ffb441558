//go:build unix

package trial

import (
	"os"
	"syscall"
)

// How the user's shell spells what the trial suggests.
const (
	killCommand   = "kill -9 %d"
	exportCommand = "export ORDO_SERVER=%s"
)

// Both fail only for a process that has ended.

func askToStop(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }

// wake undoes a user's kill -STOP.
func wake(p *os.Process) { _ = p.Signal(syscall.SIGCONT) }
