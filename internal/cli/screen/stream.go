package screen

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/ordo-bus/ordo/internal/problem"
)

// stream is what is known of standard output or standard error.
type stream struct {
	writer io.Writer
	file   *os.File // nil if it is none

	terminal, pipe  bool
	escapes, colour bool
}

func inspect(writer io.Writer, options Options) stream {
	s := stream{writer: writer}
	if s.file, _ = writer.(*os.File); s.file == nil {
		return s
	}
	info, err := s.file.Stat()
	s.pipe = err == nil && info.Mode()&os.ModeNamedPipe != 0
	s.terminal = term.IsTerminal(int(s.file.Fd()))
	s.escapes = s.terminal && !options.Dumb && enableEscapes(s.file)
	s.colour = s.escapes && !options.NoColour
	return s
}

func (s *stream) columns() int {
	if s.terminal {
		if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil && columns > 0 {
			return columns
		}
	}
	return 80
}

// abandonable lets a signal stop a command whose reader has stalled. A write
// that is given up still reads its buffer, which a bufio.Writer never touches
// again after an error.
type abandonable struct {
	ctx    context.Context
	writer io.Writer
}

func (a abandonable) Write(p []byte) (int, error) {
	const grace = time.Second
	done := make(chan error, 1)
	go func() {
		_, err := a.writer.Write(p)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-a.ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			return 0, a.ctx.Err()
		}
	}
	switch {
	case err == nil:
		return len(p), nil
	case brokenPipe(err):
		return 0, ErrReaderGone
	}
	return 0, problem.New(problem.Storage, "cannot be written: %w", err).In("standard output").Fix("make room, or send it elsewhere")
}
