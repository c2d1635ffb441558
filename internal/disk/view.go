package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// View is a Folder that cannot be changed, made of contents that are already
// open. A file in it stays readable even if its owner removes it.
type View struct {
	path  string
	files map[string]File
}

var errReadOnly = errors.New("it is open only for reading")

// NewView returns an empty view, whose files are shown as lying under path.
func NewView(path string) *View { return &View{path, map[string]File{}} }

// Add puts in contents under a name.
func (v *View) Add(name string, contents *io.SectionReader) { v.files[name] = section{contents} }

// Capture opens and adds the files of a folder that wanted selects.
func (v *View) Capture(folder Folder, wanted func(name string) bool) error {
	names, err := folder.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !wanted(name) || v.files[name] != nil {
			continue
		}
		if file, err := folder.Open(name); err == nil {
			v.files[name] = file
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close closes what Capture opened.
func (v *View) Close() {
	for _, file := range v.files {
		_ = file.Close() // it was only read
	}
}

// Path implements Folder.
func (v *View) Path(name string) string { return filepath.Join(v.path, name) }

// List implements Folder.
func (v *View) List() ([]string, error) { return slices.Sorted(maps.Keys(v.files)), nil }

// Open implements Folder.
func (v *View) Open(name string) (File, error) {
	if file := v.files[name]; file != nil {
		return borrowed{file}, nil
	}
	return nil, &fs.PathError{Op: "open", Path: v.Path(name), Err: fs.ErrNotExist}
}

// Create fails.
func (*View) Create(string) (File, error) { return nil, errReadOnly }

// Rename fails.
func (*View) Rename(_, _ string) error { return errReadOnly }

// Remove fails.
func (*View) Remove(string) error { return errReadOnly }

// Sync has nothing to do.
func (*View) Sync() error { return nil }

type borrowed struct{ File }

func (borrowed) WriteAt([]byte, int64) (int, error) { return 0, errReadOnly }
func (borrowed) Truncate(int64) error               { return errReadOnly }
func (borrowed) Close() error                       { return nil }

type section struct{ *io.SectionReader }

func (s section) Size() (int64, error)             { return s.SectionReader.Size(), nil }
func (section) WriteAt([]byte, int64) (int, error) { return 0, errReadOnly }
func (section) Truncate(int64) error               { return errReadOnly }
func (section) Sync() error                        { return nil }
func (section) Forget(_, _ int64)                  {}
func (section) Close() error                       { return nil }

// Visit returns a directory without taking its lock, and opens its existing
// files only for reading. Another process may own it.
func Visit(path string) Folder { return visited{&Directory{path: path}} }

type visited struct{ *Directory }

func (v visited) Open(name string) (File, error) { return v.open(name, os.O_RDONLY) }
