package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Sync skips the file's times, which fsync would pay a second write for.
func (f *osFile) Sync() error {
	for {
		switch err := unix.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case unix.EINTR:
		default:
			return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

func (f *osFile) Forget(offset, length int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, length, unix.FADV_DONTNEED) // only a hint
}
