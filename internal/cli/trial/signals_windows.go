package trial

import (
	"os"

	"golang.org/x/sys/windows"
)

// How the user's shell spells what the trial suggests.
const (
	killCommand   = "taskkill /f /pid %d"
	exportCommand = `$env:ORDO_SERVER = "%s"`
)

func askToStop(p *os.Process) {
	if windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(p.Pid)) != nil { // there is no console
		_ = p.Kill() // it may have ended
	}
}

func wake(*os.Process) {}
