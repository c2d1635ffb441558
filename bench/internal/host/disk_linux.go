package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OpenDirect opens a file for writes that go past the page cache.
func OpenDirect(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|unix.O_DIRECT, 0)
}

// HugeBuffer returns memory that suits a direct write. It is in huge pages if the
// kernel has some, so that a large write reaches the device in few pieces.
func HugeBuffer(size int) (buffer []byte, free func(), _ error) {
	const hugePageBytes = 2 << 20
	mapped, err := unix.Mmap(-1, 0, size+2*hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(mapped, unix.MADV_HUGEPAGE) // Small pages also work.
	toBoundary := -uintptr(unsafe.Pointer(&mapped[0])) % hugePageBytes
	return mapped[toBoundary:][:size], func() { _ = unix.Munmap(mapped) }, nil
}

// AwaitIdleDisk returns once the device that holds dir has done nothing for a
// moment, or ctx has ended. It returns at once if there is no such device, as on tmpfs.
func AwaitIdleDisk(ctx context.Context, dir string) error {
	const moment, inFlightField = 100 * time.Millisecond, 8
	var status unix.Stat_t
	if err := unix.Stat(dir, &status); err != nil {
		return os.NewSyscallError("stat", err)
	}
	path := fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(status.Dev), unix.Minor(status.Dev))
	for last := ""; ctx.Err() == nil; time.Sleep(moment) {
		text, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		}
		counters := strings.Fields(string(text))
		if len(counters) <= inFlightField || (string(text) == last && counters[inFlightField] == "0") {
			return err
		}
		last = string(text)
	}
	return nil
}
