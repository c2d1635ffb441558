package host

import (
	"testing"

	"github.com/prometheus/procfs"
)

func TestFileSystemIsThatOfTheNearestMount(t *testing.T) {
	mounts := []*procfs.MountInfo{{MountPoint: "/tmp", FSType: "tmpfs"}, {MountPoint: "/", FSType: "ext4"}}
	for path, want := range map[string]string{"/tmp": "tmpfs", "/tmp/run": "tmpfs", "/tmpfiles": "ext4", "/var/tmp": "ext4"} {
		if got := fileSystemOf(path, mounts); got != want {
			t.Errorf("%s is on %q, want %q", path, got, want)
		}
	}
}
