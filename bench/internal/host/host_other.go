//go:build !linux

package host

import (
	"errors"
	"os"
	"syscall"

	"github.com/prometheus/procfs"
)

// ChildAttributes asks for nothing special.
func ChildAttributes() *syscall.SysProcAttr { return nil }

var errNoFreezing = errors.New("a process is frozen with SIGSTOP; run this suite on Linux")

// Freeze always fails.
func Freeze(*os.Process) error { return errNoFreezing }

// Wake always fails.
func Wake(*os.Process) error { return errNoFreezing }

// SyncData is a full sync, for want of fdatasync.
func SyncData(file *os.File) error { return file.Sync() }

var errNoMemory = errors.New("memory is read from /proc; run this suite on Linux")

// PeakMemory always fails.
func PeakMemory(int) (uint64, error) { return 0, errNoMemory }

// ResidentMemory always fails.
func ResidentMemory(int) (uint64, error) { return 0, errNoMemory }

func cpuModel(procfs.FS) string { return "" }
