// Package rows reads JSON Lines, JSON arrays and CSV as a series of JSON payloads.
//
// Invariants:
//   - Every row is valid, compact JSON with the digits that the file had, and
//     stays valid after later rows are read.
//   - Memory depends on the largest row, never on the file's length.
//   - What could be read in two ways is an error. What was skipped or assumed
//     is among the Notes.
//   - A row that has arrived whole on a live stream never waits for more input.
//
// One goroutine uses a Reader; any may call Progress.
package rows

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// Row is one row of the input. Its payload may share a buffer with its
// neighbours, so copy the few that are kept long after the rest are dropped.
type Row struct {
	Payload message.Payload
	Line    int // where the row starts, from 1
	Number  int // its place among the rows, from 1
}

// parser makes one pass over decoded text.
type parser interface {
	// next returns io.EOF after the last row.
	next() (payload message.Payload, line int, err error)
}

// Reader yields the rows of one file or stream.
type Reader struct {
	settings
	source *source
	notes  notes
	table  *table // what a CSV file's survey found; later passes reuse it
	parser parser // nil between passes
	count  int
	err    error
}

// Open reads the file at path, or stdin if path is "-". Once ctx ends, so does reading.
func Open(ctx context.Context, path string, stdin io.Reader, options Options) (*Reader, error) {
	if path == "-" {
		return NewReader(ctx, "stdin", stdin, options)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err).Fix("check the path, or give - to read standard input")
	}
	r, err := NewReader(ctx, path, file, options)
	if err != nil {
		_ = file.Close() // Nothing was written to it.
		return nil, err
	}
	r.source.opened = file
	return r, nil
}

// NewReader reads input, which errors call name, and does not close it.
// It waits for as much input as tells the format: for JSON objects, two bytes.
func NewReader(ctx context.Context, name string, input io.Reader, options Options) (*Reader, error) {
	s, err := options.parse(name)
	if err != nil {
		return nil, err
	}
	r := &Reader{settings: s, source: newSource(ctx, name, input)}
	if r.format, err = sniff(decode(r.source.preview(), &r.settings, new(notes)), &r.settings); err != nil {
		return nil, err
	}
	if flag := options.csvOnlyFlag(); flag != "" && r.format != formatCSV && r.format != formatEmpty {
		return nil, problem.New(problem.Usage, "%s is for CSV, and this is JSON", flag).
			In("%s", name).Fix("leave it out, or pass --format csv")
	}
	if r.format == formatEmpty {
		r.notes.add(problem.New(problem.InvalidFile, "there are no rows: it is empty").In("%s", name))
	}
	return r, nil
}

// ExpectText makes these CSV columns text, where the file has them and
// Options.Types does not name them. Call it before Check or Next.
func (r *Reader) ExpectText(columns []string) { r.textColumns = columns }

// Next returns the next row, or io.EOF after the last. Any error is final.
func (r *Reader) Next() (Row, error) {
	if r.parser == nil && r.err == nil {
		r.err = r.startPass()
	}
	if r.err != nil {
		return Row{}, r.err
	}
	payload, line, err := r.parser.next()
	if err != nil {
		r.err = err
		return Row{}, err
	}
	r.count++
	return Row{Payload: payload, Line: line, Number: r.count}, nil
}

// Check reads every row, hands each to check (which may be nil), and rewinds.
// It returns the number of rows, or the first error, placed as by Locate.
// Call it before Next. A pipe is first copied, to its end, to a temporary file.
func (r *Reader) Check(check func(Row) error) (int, error) {
	if r.parser != nil {
		return 0, problem.New(problem.Internal, "rows: Check was called after Next")
	}
	if r.err == nil {
		r.err = r.source.spool()
	}
	for {
		row, err := r.Next()
		if err != nil {
			if err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure, not the end.
				return 0, err
			}
			count := r.count
			r.parser, r.count, r.err = nil, 0, nil
			r.source.position.Store(0)
			return count, nil
		}
		if check == nil {
			continue
		}
		if err := check(row); err != nil {
			r.err = r.Locate(row, err)
			return 0, r.err
		}
	}
}

// Locate returns err as a problem at row's place, keeping its code and mend.
func (r *Reader) Locate(row Row, err error) error {
	found := problem.From(err, problem.InvalidFile)
	cause := found.Cause
	if found.At != "" {
		cause = found.At + ": " + cause
	}
	located := problem.New(found.Code, "%s", cause)
	if r.format == formatArray { // One line may hold them all.
		located = problem.New(found.Code, "row %d: %s", row.Number, cause)
	}
	located.Mend, located.Err = found.Mend, err
	return located.In("%s:%d", r.name, row.Line)
}

// Live reports whether rows come from a pipe or terminal one by one, perhaps
// for ever. Use such rows as they arrive; Check would wait for the end.
func (r *Reader) Live() bool {
	return r.source.stream != nil && (r.format == formatValues || r.format == formatLines)
}

// Buffered reports whether Next can return without waiting for the writer of
// a pipe. When it is false, flush what was made of the earlier rows.
func (r *Reader) Buffered() bool {
	if r.source.stream == nil || r.err != nil {
		return true
	}
	p, ok := r.parser.(*jsonParser)
	return ok && p.ready()
}

// Progress returns the bytes read in the current pass and the input's size,
// which is -1 for a pipe that has not ended.
func (r *Reader) Progress() (read, size int64) {
	return r.source.position.Load(), r.source.size.Load()
}

// Notes returns warnings about what was skipped or assumed. They are complete
// after Check or the last row; the list only grows.
func (r *Reader) Notes() problem.List { return r.notes.list }

// Close releases the file and any temporary copy.
func (r *Reader) Close() error { return r.source.close() }

func (r *Reader) startPass() error {
	text := func() io.Reader { return decode(r.source.fromStart(), &r.settings, &r.notes) }
	if r.format != formatCSV {
		r.parser = newJSONParser(text(), &r.settings)
		return nil
	}
	if r.table == nil {
		// The last cell may decide a column's type, so CSV always takes two passes.
		if err := r.source.spool(); err != nil {
			return err
		}
		found, err := surveyCSV(text, &r.settings, &r.notes)
		if err != nil {
			return err
		}
		r.table = found
	}
	r.parser = newCSVParser(text(), r.table, &r.settings)
	return nil
}

func unreadable(name string, err error) *problem.Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // The place already names the path.
	}
	return problem.New(problem.InvalidFile, "cannot be read: %w", err).In("%s", name)
}
