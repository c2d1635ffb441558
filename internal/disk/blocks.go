package disk

import "unsafe"

const (
	// BlockBytes is what offsets, lengths and memory must be aligned to, for a write to go straight to the device.
	BlockBytes    = 4096
	hugePageBytes = 2 << 20
)

// Memory returns at least so many bytes that the device can be given as they
// are. Much memory is in huge pages, from which a virtual disk takes data twice as fast.
func Memory(size int) []byte {
	unit := BlockBytes
	if size >= hugePageBytes/2 {
		unit, size = hugePageBytes, max(size, 2*hugePageBytes) // a page costs nothing until it is touched, and growing would leave garbage
	}
	size += -size & (unit - 1)
	memory := make([]byte, size+unit)
	skip := int(-addressOf(memory) & int64(unit-1))
	if memory = memory[skip : skip+size : skip+size]; unit == hugePageBytes {
		useHugePages(memory)
	}
	return memory
}

func addressOf(p []byte) int64 { return int64(uintptr(unsafe.Pointer(unsafe.SliceData(p)))) }

// WriteThrough writes whole blocks of Memory so that they survive a power cut.
// It promises nothing of earlier writes. Any error but ErrFull may be a failed sync's.
func WriteThrough(file File, blocks []byte, offset int64) error {
	if f, ok := file.(*osFile); ok {
		if done, err := f.bulk.writeThrough(f.File, blocks, offset); done || err != nil {
			return markFull(err)
		}
	}
	if _, err := file.WriteAt(blocks, offset); err != nil {
		return err
	}
	return notFull(file.Sync())
}
