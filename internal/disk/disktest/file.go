package disktest

import (
	"errors"
	"io"

	"github.com/ordo-bus/ordo/internal/disk"
)

// ErrDropped, from the hook of a "sync", fails it as Linux does: what was to be
// written can still be read, but it counts as clean, so no later sync stores it.
var ErrDropped = errors.New("the device failed, and the pages were dropped")

// sectorBytes is the unit in which writes reach the disk.
const sectorBytes = 512

// sectors is a set of a file's sectors, as bits.
type sectors []uint64

func (s *sectors) add(fromByte, toByte int) {
	for at := fromByte / sectorBytes; at*sectorBytes < toByte; at++ {
		for at/64 >= len(*s) {
			*s = append(*s, 0)
		}
		(*s)[at/64] |= 1 << (at % 64)
	}
}

// below yields where each starts and ends, within a file of some size.
func (s sectors) below(size int) func(yield func(from, to int) bool) {
	return func(yield func(from, to int) bool) {
		for word, bits := range s {
			for from := word * 64 * sectorBytes; bits != 0 && from < size; from, bits = from+sectorBytes, bits>>1 {
				if bits&1 != 0 && !yield(from, min(from+sectorBytes, size)) {
					return
				}
			}
		}
	}
}

type file struct {
	folder       *Folder
	name         string
	data, synced []byte
	dirty        sectors // what the next sync stores
}

func resize(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func (f *file) intercept(op string) error {
	f.folder.mu.Lock()
	name := f.name
	f.folder.mu.Unlock()
	return f.folder.intercept(op, name)
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	n := copy(p, f.data[min(offset, int64(len(f.data))):])
	f.folder.read += int64(n)
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	if err := f.intercept("write"); err != nil {
		return 0, err
	}
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	end, size := offset+int64(len(p)), int64(len(f.data))
	if room := max(0, f.folder.capacity-f.folder.used()); end-size > room {
		end, err = size+room, disk.ErrFull
	}
	if end <= offset {
		return 0, err
	}
	f.dirty.add(int(min(offset, size)), int(end))
	f.data = resize(f.data, int(max(size, end)))
	return copy(f.data[offset:end], p), err
}

func (f *file) Size() (int64, error) {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	return int64(len(f.data)), nil
}

func (f *file) Truncate(size int64) error {
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	if int(size) > len(f.data) {
		f.dirty.add(len(f.data), int(size))
	}
	f.data = resize(f.data, int(size))
	return nil
}

func (f *file) Sync() error {
	err := f.intercept("sync")
	f.folder.mu.Lock()
	defer f.folder.mu.Unlock()
	if err == nil {
		f.synced = resize(f.synced, len(f.data))
		for from, to := range f.dirty.below(len(f.data)) {
			copy(f.synced[from:to], f.data[from:to])
		}
	}
	if err == nil || errors.Is(err, ErrDropped) {
		f.dirty = f.dirty[:0]
	}
	return err
}

func (f *file) Forget(_, _ int64) {}

func (f *file) Close() error { return nil }
