package host

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
)

// ChildAttributes keeps a terminal's Ctrl-C from a child, so that its parent
// ends it in good order, and has the kernel kill it if the parent dies first.
func ChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Freeze is SIGSTOP.
func Freeze(process *os.Process) error { return process.Signal(syscall.SIGSTOP) }

// Wake is SIGCONT.
func Wake(process *os.Process) error { return process.Signal(syscall.SIGCONT) }

// SyncData is fdatasync.
func SyncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}

// PeakMemory returns the most bytes that a running process has had resident.
func PeakMemory(pid int) (uint64, error) {
	status, err := statusOf(pid)
	return status.VmHWM, err
}

// ResidentMemory returns the bytes that a running process has resident now.
func ResidentMemory(pid int) (uint64, error) {
	status, err := statusOf(pid)
	return status.VmRSS, err
}

func statusOf(pid int) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

func cpuModel(proc procfs.FS) string {
	cpus, err := proc.CPUInfo()
	if err != nil || len(cpus) == 0 {
		return ""
	}
	return cpus[0].ModelName
}
