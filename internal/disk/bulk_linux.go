package disk

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const stagingBytes = 4 << 20

// bulkWriter sends the whole blocks of a large write straight to the device.
// Filling fresh pages of the page cache costs several times as much, above all
// in a virtual machine. The ragged ends, and small writes, go through it as
// usual; Linux keeps the two views of the file in step.
type bulkWriter struct {
	direct      *os.File
	staging     []byte // for memory that is not aligned as its offset is
	unsupported bool
	heedsDSync  bool
}

func (w *bulkWriter) writeAt(file *os.File, p []byte, offset int64) (written int, err error) {
	if len(p) < BulkBytes || !w.open(file) {
		return file.WriteAt(p, offset)
	}
	aligned := (addressOf(p)-offset)%BlockBytes == 0
	if !aligned && !w.stage() {
		return file.WriteAt(p, offset)
	}
	written, err = file.WriteAt(p[:-offset&(BlockBytes-1)], offset)
	for err == nil && len(p)-written >= BlockBytes {
		var n int
		blocks := p[written:]
		if !aligned {
			blocks = w.staging[:copy(w.staging, blocks)]
		}
		n, err = w.direct.WriteAt(blocks[:len(blocks)&^(BlockBytes-1)], offset+int64(written))
		if written += n; errors.Is(err, unix.EINVAL) {
			w.unsupported, err = true, nil
			break
		}
	}
	if err != nil {
		return written, err
	}
	n, err := file.WriteAt(p[written:], offset+int64(written))
	return written + n, err
}

// writeThrough writes and syncs in one call. If it is not done and has no error, the caller must do both.
func (w *bulkWriter) writeThrough(file *os.File, blocks []byte, offset int64) (done bool, _ error) {
	if !w.open(file) || !w.heedsDSync {
		return false, nil
	}
	// In some kernels ext4 syncs such a write before it has stored the file's new size.
	if size, err := w.direct.Seek(0, io.SeekEnd); err != nil || offset+int64(len(blocks)) > size {
		return false, nil
	}
	n, err := unix.Pwritev2(int(w.direct.Fd()), [][]byte{blocks}, offset, unix.RWF_DSYNC)
	switch err {
	case nil, unix.EINTR:
		return n == len(blocks), nil
	case unix.EINVAL, unix.ENOSYS, unix.EOPNOTSUPP, unix.EPERM: // EPERM is how some sandboxes refuse a call
		w.heedsDSync = false
		return false, nil
	}
	return false, &os.PathError{Op: "write", Path: file.Name(), Err: err}
}

func (w *bulkWriter) open(file *os.File) bool {
	if w.direct == nil && !w.unsupported {
		var err error
		// By descriptor, since the file may have been renamed.
		w.direct, err = os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), os.O_WRONLY|unix.O_DIRECT, 0)
		w.unsupported, w.heedsDSync = err != nil, heedsDSync(file)
	}
	return !w.unsupported
}

// heedsDSync reports whether a file lies where RWF_DSYNC is known to sync. Some
// file systems, such as 9p, take the flag on a direct write and do nothing for it.
func heedsDSync(file *os.File) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

func (w *bulkWriter) stage() bool {
	if w.staging == nil {
		w.staging, _ = unix.Mmap(-1, 0, stagingBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE) // nil if it fails
		useHugePages(w.staging)
	}
	return w.staging != nil
}

func (w *bulkWriter) close() (err error) {
	if w.staging != nil {
		err = unix.Munmap(w.staging)
	}
	if w.direct != nil {
		err = errors.Join(err, w.direct.Close())
	}
	*w = bulkWriter{unsupported: true}
	return err
}

// useHugePages asks that memory of zeros be given huge pages when it is next touched. Both calls are only hints.
func useHugePages(zeros []byte) {
	_ = unix.Madvise(zeros, unix.MADV_HUGEPAGE)
	_ = unix.Madvise(zeros, unix.MADV_DONTNEED)
}
