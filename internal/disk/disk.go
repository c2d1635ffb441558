// Package disk is the seam between Ordo and its data folder. Everything stored
// goes through a Folder, so that tests can lose unsynced writes or fill the disk.
package disk

import (
	"errors"
	"io"
)

// ErrFull marks an operation that failed for want of space.
var ErrFull = errors.New("the disk is full")

// Folder is one flat directory.
type Folder interface {
	// Path returns a file's name as people should read it.
	Path(name string) string
	// List returns the files' names in order.
	List() ([]string, error)
	// Create makes an empty file, replacing any of that name.
	Create(name string) (File, error)
	// Open opens a file for reading and writing.
	Open(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the creations, renames and removals so far survive a power cut.
	Sync() error
}

// File is an open file. One goroutine at a time may write it, while others read or sync it.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents and the size survive a power cut.
	Sync() error
	// Forget hints that a synced range will not be read soon. A length of 0 runs to the end.
	Forget(offset, length int64)
}

// TempSuffix ends the name of a file that WriteWhole has not finished.
const TempSuffix = ".tmp"

// WriteWhole makes a file that, even after a power cut, is either absent or
// holds all that write gave it.
func WriteWhole(folder Folder, name string, write func(io.Writer) error) error {
	return writeWhole(folder, name, func(file File) error { return write(&steadyWriter{file: file}) })
}

// WriteWarm is WriteWhole for a file that is soon read at random, so it stays in the page cache.
func WriteWarm(folder Folder, name string, write func(io.Writer) error) error {
	return writeWhole(folder, name, func(file File) error { return write(&warmWriter{file: file}) })
}

func writeWhole(folder Folder, name string, write func(File) error) error {
	temp := name + TempSuffix
	file, err := folder.Create(temp)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = folder.Rename(temp, name)
	}
	if err != nil {
		_ = folder.Remove(temp) // the next start sweeps up what this cannot
		return err
	}
	return notFull(folder.Sync())
}

// notFull keeps a failed sync from passing as ErrFull, after which callers believe that nothing was stored.
func notFull(err error) error {
	if errors.Is(err, ErrFull) {
		return errors.New(err.Error())
	}
	return err
}

// BulkBytes is the size from which a write may pass the page cache by.
const BulkBytes = 32 << 10

type warmWriter struct {
	file    File
	written int64
}

func (w *warmWriter) Write(p []byte) (int, error) {
	var file io.WriterAt = w.file
	if f, ok := file.(*osFile); ok {
		file = f.File
	}
	n, err := file.WriteAt(p, w.written)
	w.written += int64(n)
	return n, markFull(err)
}

// steadyWriter syncs a large file piece by piece, so that it neither fills the
// page cache nor holds up the journal's syncs with one long flush.
type steadyWriter struct {
	file            File
	written, synced int64
}

func (w *steadyWriter) Write(p []byte) (int, error) {
	const piece = 8 << 20
	n, err := w.file.WriteAt(p, w.written)
	if w.written += int64(n); err == nil && w.written-w.synced >= piece {
		err = w.file.Sync()
		w.file.Forget(w.synced, w.written-w.synced)
		w.synced = w.written
	}
	return n, err
}
