// Package disktest is a disk.Folder in memory that fails on demand.
package disktest

import (
	"io/fs"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/ordo-bus/ordo/internal/disk"
)

// Folder keeps what was written apart from what was synced.
type Folder struct {
	mu       sync.Mutex
	files    map[string]*file
	durable  map[string]*file // the names as of the last Sync
	changes  []change         // to the names since then, in order
	capacity int64
	hook     func(op, name string) error
	read     int64
}

// change gives a file another name. A new one comes from "", and a removed one goes there.
type change struct {
	file     *file
	from, to string
}

func (c change) apply(names map[string]*file) {
	if c.from != "" && names[c.from] != c.file {
		return // the change that it builds on was lost
	}
	if delete(names, c.from); c.to != "" {
		names[c.to] = c.file
	}
}

func (f *Folder) change(c change) {
	c.apply(f.files)
	f.changes = append(f.changes, c)
}

// New returns an empty folder with endless room.
func New() *Folder {
	return &Folder{files: map[string]*file{}, durable: map[string]*file{}, capacity: math.MaxInt64}
}

// Intercept has hook called before each "write" and "sync" of a file, and each
// "rename", "remove" and "sync folder". It may block, and an error from it fails the call.
func (f *Folder) Intercept(hook func(op, name string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// LeaveRoom limits the folder to what it holds now and this many more bytes.
func (f *Folder) LeaveRoom(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = f.used() + bytes
}

// BytesRead returns how much has been read from all files.
func (f *Folder) BytesRead() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.read
}

func (f *Folder) used() (bytes int64) {
	for _, file := range f.files {
		bytes += int64(len(file.data))
	}
	return bytes
}

// Path implements disk.Folder.
func (f *Folder) Path(name string) string { return name }

// List implements disk.Folder.
func (f *Folder) List() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.files)), nil
}

// Create implements disk.Folder.
func (f *Folder) Create(name string) (disk.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.change(change{&file{folder: f, name: name}, "", name})
	return f.files[name], nil
}

// Open implements disk.Folder.
func (f *Folder) Open(name string) (disk.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files[name] == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return f.files[name], nil
}

// Rename implements disk.Folder.
func (f *Folder) Rename(from, to string) error {
	if err := f.intercept("rename", from); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	moved := f.files[from]
	if moved == nil {
		return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrNotExist}
	}
	f.change(change{moved, from, to})
	moved.name = to
	return nil
}

// Remove implements disk.Folder.
func (f *Folder) Remove(name string) error {
	if err := f.intercept("remove", name); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files[name] == nil {
		return &fs.PathError{Op: "remove", Path: name, Err: fs.ErrNotExist}
	}
	f.change(change{f.files[name], name, ""})
	return nil
}

// Sync implements disk.Folder.
func (f *Folder) Sync() error {
	if err := f.intercept("sync folder", ""); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.durable, f.changes = maps.Clone(f.files), nil
	return nil
}

func (f *Folder) intercept(op, name string) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(op, name)
}
