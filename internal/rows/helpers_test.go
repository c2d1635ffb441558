package rows

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/problem"
)

// outcome is all that a caller can learn from one input.
type outcome struct {
	rows  []string
	lines []int
	notes string
	err   error
}

func readAll(t testing.TB, input io.Reader, options Options) outcome {
	t.Helper()
	r, err := NewReader(t.Context(), "in", input, options)
	if err != nil {
		return outcome{err: err}
	}
	defer r.Close()
	return drain(r)
}

// drain looks at the payloads only after the last is read, so a reused buffer would show.
func drain(r *Reader) outcome {
	var all []Row
	row, err := r.Next()
	for ; err == nil; row, err = r.Next() {
		all = append(all, row)
	}
	got := outcome{notes: r.Notes().Error()}
	if !errors.Is(err, io.EOF) {
		got.err = err
	}
	for _, row := range all {
		got.rows, got.lines = append(got.rows, row.Payload.String()), append(got.lines, row.Line)
	}
	return got
}

// pipe hides that text can be rewound.
func pipe(text string) io.Reader { return struct{ io.Reader }{strings.NewReader(text)} }

func eachDelivery(t *testing.T, text string, options Options, check func(*testing.T, outcome)) {
	t.Run("file", func(t *testing.T) { check(t, readAll(t, strings.NewReader(text), options)) })
	t.Run("pipe", func(t *testing.T) { check(t, readAll(t, iotest.DataErrReader(pipe(text)), options)) })
	t.Run("bytewise", func(t *testing.T) { check(t, readAll(t, iotest.OneByteReader(pipe(text)), options)) })
}

type readable struct {
	name, text string
	options    Options
	rows       string // one a line
	lines      []int  // checked if set
	note       string // a part of the notes; if empty, there must be none
}

func testReadable(t *testing.T, cases []readable) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			eachDelivery(t, c.text, c.options, func(t *testing.T, got outcome) {
				if got.err != nil {
					t.Fatal(got.err)
				}
				if rows := strings.Join(got.rows, "\n"); rows != c.rows {
					t.Errorf("got rows\n%s\nwant\n%s", rows, c.rows)
				}
				if c.lines != nil && !cmp.Equal(c.lines, got.lines) {
					t.Errorf("got lines %v, want %v", got.lines, c.lines)
				}
				if !strings.Contains(got.notes, c.note) || (c.note == "" && got.notes != "") {
					t.Errorf("got notes %q, want %q", got.notes, c.note)
				}
			})
		})
	}
}

type refusal struct {
	name, text      string
	options         Options
	at, cause, mend string // the place, and parts of the cause and the mend
}

func testRefusals(t *testing.T, code problem.Code, cases []refusal) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			eachDelivery(t, c.text, c.options, func(t *testing.T, got outcome) {
				p, ok := errors.AsType[*problem.Problem](got.err)
				if !ok {
					t.Fatalf("got rows %q and error %v, want a problem", got.rows, got.err)
				}
				if p.Code != code || p.At != c.at || !strings.Contains(p.Cause, c.cause) || !strings.Contains(p.Mend, c.mend) {
					t.Errorf("got [%s] %v\nwant [%s] %s: ...%s...; ...%s...", p.Code, p, code, c.at, c.cause, c.mend)
				}
			})
		})
	}
}

func lines(rows ...string) string { return strings.Join(rows, "\n") }
