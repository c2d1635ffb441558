package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/ordo-bus/ordo/internal/problem"
)

// LockName is the file that Own locks.
const LockName = "lock"

// Directory is a Folder on the machine's own file system, owned by this process.
type Directory struct {
	path string
	lock *flock.Flock
}

// Own makes the directory if need be, and locks it until Close.
func Own(path string) (*Directory, error) {
	if err := makeDurably(filepath.Clean(path)); err != nil {
		return nil, problem.New(problem.Storage, "cannot make the data folder: %w", err).Fix("choose a folder that you may write to")
	}
	lock := flock.New(filepath.Join(path, LockName))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, problem.New(problem.Storage, "cannot lock the data folder: %w", err).Fix("choose a folder that you may write to")
	}
	if !locked {
		return nil, problem.New(problem.Storage, "another process is using this data folder").In("%s", path).
			Fix("stop it, or choose another folder")
	}
	return &Directory{path, lock}, nil
}

// makeDurably is os.MkdirAll with each new entry synced into its parent.
func makeDurably(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return syncDirectory(parent)
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // NTFS logs its directory changes, and offers no such call
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network and FUSE file systems cannot sync a directory, and have nothing better to offer.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Close gives up the directory.
func (d *Directory) Close() error { return d.lock.Close() }

// Path implements Folder.
func (d *Directory) Path(name string) string { return filepath.Join(d.path, name) }

// List implements Folder.
func (d *Directory) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Create implements Folder.
func (d *Directory) Create(name string) (File, error) {
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

// Open implements Folder.
func (d *Directory) Open(name string) (File, error) { return d.open(name, os.O_RDWR) }

func (d *Directory) open(name string, flags int) (File, error) {
	file, err := openIn(d.path, name, flags)
	if err != nil {
		return nil, markFull(err)
	}
	return &osFile{File: file}, nil
}

func openIn(directory, name string, flags int) (*os.File, error) {
	if runtime.GOOS != "windows" {
		return os.OpenFile(filepath.Join(directory, name), flags, 0o600)
	}
	// Only a file that is opened this way may be renamed or removed meanwhile, as retention does under a backup.
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, flags, 0o600)
}

// Rename implements Folder.
func (d *Directory) Rename(from, to string) error {
	return markFull(os.Rename(d.Path(from), d.Path(to)))
}

// Remove implements Folder.
func (d *Directory) Remove(name string) error { return os.Remove(d.Path(name)) }

// Sync implements Folder.
func (d *Directory) Sync() error { return syncDirectory(d.path) }

type osFile struct {
	*os.File
	bulk bulkWriter
}

func (f *osFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.bulk.writeAt(f.File, p, offset)
	return n, markFull(err)
}

func (f *osFile) Close() error { return errors.Join(f.bulk.close(), f.File.Close()) }

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func markFull(err error) error {
	if err == nil {
		return nil
	}
	for _, full := range fullErrors {
		if errors.Is(err, full) {
			return fmt.Errorf("%w: %w", ErrFull, err)
		}
	}
	return err
}
