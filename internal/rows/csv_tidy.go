package rows

import (
	"encoding/csv"
	"errors"
	"io"
)

type cellState int

const (
	cellStart  cellState = iota
	cellBare             // in a cell that has no opening quote
	cellQuoted           // between quotes
	cellQuote            // after a quote that either closes the cell or is doubled
	cellClosed           // in the spaces after a closing quote
)

// tidier stands before encoding/csv, which buffers a record of any size and,
// once it allows a quote inside a bare cell (5" nail), lets an unclosed quote
// swallow the file. It enforces the limits and the quoting, drops spaces around
// cells, blanks the lines above the header, and ends every line with \n.
type tidier struct {
	*settings
	input     io.Reader
	separator byte
	firstLine int

	raw, tidy []byte
	served    int // of tidy
	err       error

	state                    cellState
	afterReturn              bool
	spaces                   int // held back until more of the cell follows
	line, rowLine, quoteLine int
	rowBytes, separators     int
}

// newRecordReader reads CSV records from firstLine on, reusing one slice for them.
func newRecordReader(text io.Reader, separator byte, firstLine int, s *settings) *csv.Reader {
	records := csv.NewReader(&tidier{
		settings: s, input: text, separator: separator, firstLine: firstLine,
		raw: make([]byte, 64<<10), line: 1, rowLine: 1,
	})
	records.Comma = rune(separator)
	records.FieldsPerRecord = -1
	records.LazyQuotes = true
	records.ReuseRecord = true
	return records
}

func (t *tidier) Read(p []byte) (int, error) {
	for t.served == len(t.tidy) {
		if t.err != nil {
			return 0, t.err
		}
		t.tidy, t.served = t.tidy[:0], 0
		t.err = t.refill()
	}
	n := copy(p, t.tidy[t.served:])
	t.served += n
	return n, nil
}

func (t *tidier) refill() error {
	n, readErr := t.input.Read(t.raw)
	for _, b := range t.raw[:n] {
		if t.rowBytes++; t.rowBytes-1 > t.maxRowBytes { // The line end is not counted.
			return t.rowTooLarge(t.rowLine)
		}
		if t.state == cellBare && b > ' ' && b != t.separator && t.spaces == 0 {
			t.tidy = append(t.tidy, b)
		} else if err := t.take(b); err != nil {
			return err
		}
	}
	if errors.Is(readErr, io.EOF) && t.state == cellQuoted {
		return t.invalid(t.quoteLine, "a quote opens here and is never closed").
			Fix(`close it; a quote inside a quoted cell is written twice ("")`)
	}
	return t.readFailure(t.line, readErr)
}

func (t *tidier) take(b byte) error {
	endsCRLF := t.afterReturn && b == '\n'
	t.afterReturn = b == '\r'
	switch {
	case t.state == cellQuoted:
		t.tidy = append(t.tidy, b)
		switch b {
		case '"':
			t.state = cellQuote
		case '\n':
			t.line++
		}
	case endsCRLF:
		t.rowBytes = 0
	case b == '\n' || b == '\r':
		t.tidy = append(t.tidy, '\n')
		t.line++
		t.state, t.spaces, t.rowLine, t.rowBytes, t.separators = cellStart, 0, t.line, 0, 0
	case t.line < t.firstLine:
	case b == t.separator:
		if t.separators++; t.separators >= maxColumns {
			return t.invalid(t.rowLine, "the row has more than %d columns", maxColumns).Fix("drop some, or use JSON Lines")
		}
		t.tidy = append(t.tidy, b)
		t.state, t.spaces = cellStart, 0
	default:
		return t.takeInCell(b)
	}
	return nil
}

func (t *tidier) takeInCell(b byte) error {
	switch {
	case b == ' ':
		switch t.state {
		case cellBare:
			t.spaces++
		case cellQuote:
			t.state = cellClosed
		default:
		}
		return nil
	case b == '"' && t.state == cellStart:
		t.state, t.quoteLine = cellQuoted, t.line
	case b == '"' && t.state == cellQuote:
		t.state = cellQuoted
	case t.state == cellQuote || t.state == cellClosed:
		return t.invalid(t.quoteLine, "the cell that opens with a quote here goes on after its closing quote, on line %d", t.line).
			Fix(`put the whole cell in quotes, and write each quote inside it twice ("")`)
	default:
		for ; t.spaces > 0; t.spaces-- {
			t.tidy = append(t.tidy, ' ')
		}
		t.state = cellBare
	}
	t.tidy = append(t.tidy, b)
	return nil
}
