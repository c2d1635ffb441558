package trial

import (
	"errors"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startTied starts a command that Ctrl-C does not reach, and that ends with
// this process. Call untie once it has been waited for.
func startTied(command *exec.Cmd) (untie func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if command.SysProcAttr = (&syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}); err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	// Joining fails if the process has already ended, and then there is nothing to tie.
	_ = command.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return func() { _ = windows.CloseHandle(job) }, nil
}
