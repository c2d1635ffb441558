package running

import (
	"context"
	"io"

	"github.com/ordo-bus/ordo/internal/cli/input"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

// ParseValue reads the JSON that a flag was given.
func ParseValue(flag, text string) (message.Payload, error) {
	payload, err := message.ParseJSON([]byte(text))
	if err != nil {
		return payload, problem.New(problem.Usage, "it is not JSON: %w", err).In("%s", flag).
			Fix(`quote it for the shell, as in '{"id": 7}'`)
	}
	return payload, nil
}

// ReadValue reads a file that holds one JSON value. The path - is standard input.
func ReadValue(ctx context.Context, path string, stdin io.Reader) (message.Payload, error) {
	file, err := input.Open(path, stdin)
	if err != nil {
		return message.Payload{}, err
	}
	defer file.Close()
	return rows.ReadValue(ctx, file.Name, file.Reader(ctx))
}
