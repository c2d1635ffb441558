package rows

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/problem"
)

// source gives the input's bytes from their start: a file any number of times,
// a stream once unless it is spooled.
type source struct {
	name    string
	stopped func() error

	file      *io.SectionReader // fixed in length, so rows appended after a check stay out
	stream    io.Reader         // nil when file is set
	previewed bytes.Buffer      // what was taken from stream to tell the format
	ended     bool              // a terminal reports its end only once

	opened   *os.File // ours to close
	copy     *os.File
	copyPath string // set where an open file cannot be removed

	position, size atomic.Int64
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newSource(ctx context.Context, name string, input io.Reader) *source {
	s := &source{name: name, stopped: ctx.Err}
	if s.file = remainderOf(input); s.file != nil {
		s.size.Store(s.file.Size())
		return s
	}
	s.size.Store(-1)
	s.stream = readerFunc(func(p []byte) (int, error) {
		if s.ended {
			return 0, io.EOF
		}
		n, err := input.Read(p)
		s.ended = errors.Is(err, io.EOF)
		return n, err
	})
	return s
}

// remainderOf returns the unread part of input, or nil if it can be read only once.
func remainderOf(input io.Reader) *io.SectionReader {
	if file, ok := input.(*os.File); ok {
		// Devices seek without moving, and some virtual files claim to be empty.
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return nil
		}
	}
	file, ok := input.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	return io.NewSectionReader(file, start, max(end-start, 0))
}

// preview reads from the start without using a stream up.
func (s *source) preview() io.Reader {
	if s.file != nil {
		return s.fromStart()
	}
	return s.watch(io.TeeReader(s.stream, &s.previewed))
}

func (s *source) fromStart() io.Reader {
	if s.file != nil {
		return s.watch(io.NewSectionReader(s.file, 0, s.file.Size()))
	}
	return s.watch(io.MultiReader(&s.previewed, s.stream))
}

// watch counts progress, heeds cancellation and names the input in errors.
func (s *source) watch(input io.Reader) io.Reader {
	s.position.Store(0)
	return readerFunc(func(p []byte) (int, error) {
		if err := s.stopped(); err != nil {
			return 0, err
		}
		n, err := input.Read(p)
		position := s.position.Add(int64(n))
		switch {
		case err == nil:
			return n, nil
		case !errors.Is(err, io.EOF):
			return n, unreadable(s.name, err)
		case position < s.size.Load():
			return n, problem.New(problem.InvalidFile, "the file shrank while it was being read").
				In("%s", s.name).Fix("wait until it is written, then try again")
		}
		s.size.Store(position)
		return n, io.EOF
	})
}

// spool turns a stream into a file.
func (s *source) spool() error {
	if s.file != nil {
		return nil
	}
	var err error
	if s.copy, err = os.CreateTemp("", "ordo-rows-*"); err != nil {
		return s.cannotSpool(err)
	}
	// Removed at once, the copy cannot outlive a killed process.
	if os.Remove(s.copy.Name()) != nil {
		s.copyPath = s.copy.Name()
	}
	size, err := io.Copy(s.copy, s.fromStart())
	if problem.Has(err, problem.InvalidFile) || (err != nil && s.stopped() != nil) {
		return err
	}
	if err != nil {
		return s.cannotSpool(err)
	}
	s.file, s.stream = io.NewSectionReader(s.copy, 0, size), nil
	return nil
}

func (s *source) cannotSpool(err error) error {
	return problem.New(problem.Storage, "cannot keep a copy to check it whole: %w", err).
		In("%s", s.name).Fix("set TMPDIR to a folder with room, or save the rows as a file")
}

func (s *source) close() error {
	var errs []error
	for _, file := range []*os.File{s.opened, s.copy} {
		if file != nil {
			errs = append(errs, file.Close())
		}
	}
	if s.copyPath != "" {
		errs = append(errs, os.Remove(s.copyPath))
	}
	s.opened, s.copy, s.copyPath = nil, nil, ""
	return errors.Join(errs...)
}
