// Package input opens the file that a command was given, or standard input for "-".
package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/term"

	"github.com/ordo-bus/ordo/internal/problem"
)

// File is an open file, pipe or terminal.
type File struct {
	// Name is what errors call it.
	Name string

	reader io.Reader
	opened *os.File // nil for standard input
}

// Open opens path, or takes stdin if path is "-".
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return &File{Name: "stdin", reader: stdin}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return &File{Name: path, reader: file, opened: file}, nil
}

func unreadable(name string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return problem.New(problem.InvalidFile, "cannot be read: %w", err).In("%s", name).Fix("check the path, or give - to read standard input")
}

// Close closes the file, unless it is standard input.
func (f *File) Close() {
	if f.opened != nil {
		_ = f.opened.Close() // nothing was written to it
	}
}

// Typed reports whether a person is typing the content.
func (f *File) Typed() bool {
	file, ok := f.reader.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Reader returns the content. A regular file comes as itself, so that it can
// be read twice; a read that waits on anything else fails once ctx ends.
func (f *File) Reader(ctx context.Context) io.Reader {
	if file, ok := f.reader.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file
		}
	}
	return &interruptible{ctx: ctx, reader: f.reader, buffer: make([]byte, 256<<10)}
}

// ReadAll returns the content, but stops one byte past limit.
func (f *File) ReadAll(ctx context.Context, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f.Reader(ctx), int64(limit)+1))
	if err != nil {
		return nil, unreadable(f.Name, err)
	}
	return data, nil
}

// interruptible reads into a buffer of its own, which a read that is given up may still fill.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
	buffer []byte
}

func (r *interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	done, buffer := make(chan error, 1), r.buffer[:min(len(p), len(r.buffer))]
	go func() {
		var err error
		n, err = r.reader.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
