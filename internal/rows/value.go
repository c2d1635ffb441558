package rows

import (
	"context"
	"errors"
	"io"

	"github.com/ordo-bus/ordo/message"
)

// ReadValue reads input that holds exactly one JSON value, in any of the
// encodings that rows may have. An array is that one value.
func ReadValue(ctx context.Context, name string, input io.Reader) (message.Payload, error) {
	s, err := Options{}.parse(name)
	if err != nil {
		return message.Payload{}, err
	}
	s.format = formatValues
	r := &Reader{settings: s, source: newSource(ctx, name, input)}
	first, err := r.Next()
	if errors.Is(err, io.EOF) {
		err = s.invalid(1, "it is empty").Fix("put one JSON value in it")
	}
	if err != nil {
		return message.Payload{}, err
	}
	second, err := r.Next()
	switch {
	case err == nil:
		return message.Payload{}, s.invalid(second.Line, "a second value starts here").Fix("keep one JSON value in it")
	case !errors.Is(err, io.EOF):
		return message.Payload{}, err
	}
	return first.Payload, nil
}
