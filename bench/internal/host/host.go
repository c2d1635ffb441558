// Package host describes the machine and wraps the calls that only Linux has.
package host

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"
)

// Machine is what a reader needs to know to weigh a figure. A field that the
// operating system does not tell is left empty.
type Machine struct {
	CPU         string `json:"cpu"`
	Cores       int    `json:"cores"`
	MemoryBytes uint64 `json:"memoryBytes"`
	OS          string `json:"os"`
	FileSystem  string `json:"fileSystem"`
	Go          string `json:"go"`
}

// Describe reports on this machine and on the file system that holds dataDir.
func Describe(dataDir string) Machine {
	machine := Machine{Cores: runtime.NumCPU(), OS: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version()}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return machine
	}
	machine.CPU = cpuModel(proc)
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		machine.MemoryBytes = *memory.MemTotalBytes
	}
	if release, err := proc.SysctlStrings("kernel.osrelease"); err == nil {
		machine.OS += " " + strings.Join(release, " ")
	}
	if resolved, err := filepath.EvalSymlinks(dataDir); err == nil {
		mounts, _ := procfs.GetMounts()
		machine.FileSystem = fileSystemOf(resolved, mounts)
	}
	return machine
}

func fileSystemOf(path string, mounts []*procfs.MountInfo) (kind string) {
	longest := 0
	for _, mount := range mounts {
		prefix := strings.TrimSuffix(mount.MountPoint, "/") + "/"
		if strings.HasPrefix(path+"/", prefix) && len(prefix) >= longest {
			kind, longest = mount.FSType, len(prefix)
		}
	}
	return kind
}
