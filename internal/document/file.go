package document

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/ordo-bus/ordo/internal/problem"
)

// ReadFile returns the text of a document's file.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	return ReadAll(path, file)
}

// ReadAll returns a document's text, and stops reading once it is over MaxBytes.
func ReadAll(name string, input io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(input, MaxBytes+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(text) > MaxBytes {
		return nil, problem.New(problem.InvalidFile, "the file is over the limit of %d bytes", MaxBytes).
			In("%s", name).Fix("split it into smaller files")
	}
	return text, nil
}

func unreadable(name string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return problem.New(problem.InvalidFile, "cannot read it: %w", err).In("%s", name).Fix("check the path")
}
