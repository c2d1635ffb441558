package rows

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ordo-bus/ordo/internal/problem"
)

// notes collects warnings. Each pass meets the same ones, so repeats are dropped.
type notes struct{ list problem.List }

func (n *notes) add(note *problem.Problem) {
	const mostNotes = 200 // a wide file could have one for each column
	if len(n.list) == mostNotes {
		note = problem.New(problem.InvalidFile, "more warnings are not shown").In("%s", note.At)
	}
	if len(n.list) <= mostNotes && !slices.ContainsFunc(n.list, func(p *problem.Problem) bool { return p.At == note.At && p.Cause == note.Cause }) {
		n.list = append(n.list, note)
	}
}

// invalid describes a fault on one line of the input.
func (s *settings) invalid(line int, format string, args ...any) *problem.Problem {
	return problem.New(problem.InvalidFile, format, args...).In("%s:%d", s.name, line)
}

// readFailure places an error that the decoder raised, which knows no lines.
func (s *settings) readFailure(line int, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.At == "" {
		return p.In("%s:%d", s.name, line)
	}
	return err
}

func (s *settings) rowTooLarge(line int) *problem.Problem {
	limit := fmt.Sprintf("%d bytes", s.maxRowBytes)
	if s.maxRowBytes%(1<<20) == 0 {
		limit = fmt.Sprintf("%d MiB", s.maxRowBytes>>20)
	}
	return s.invalid(line, "the row is larger than the limit of %s", limit).
		Fix("split it, or look for a quote or bracket that is never closed")
}

// show quotes a value for a message: cut short, and with control characters escaped.
func show(value string) string {
	const longest = 40
	count := 0
	for i := range value {
		if count++; count > longest {
			return strconv.Quote(value[:i]) + "..."
		}
	}
	return strconv.Quote(value)
}
