package rows

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/message"
)

// chunkBytes is the size of the buffers that rows are sliced from.
const chunkBytes = 256 << 10

// errNeedInput means that the buffer holds no whole row.
var errNeedInput = errors.New("more input is needed")

type arrayState int

const (
	beforeArray arrayState = iota
	afterOpening
	afterComma
	afterElement
	afterArray
)

// jsonParser slices rows out of chunks of text. Bytes before pos belong to rows
// already handed out, so a full chunk is replaced, never reused.
type jsonParser struct {
	*settings
	input   io.Reader
	readErr error

	buf         []byte
	pos         int
	line        int  // of pos
	column      int  // characters of buf's first line that lay in earlier chunks
	afterReturn bool // so that CRLF counts once
	searched    int  // no line ending before here is worth trying whole

	array  arrayState
	extent extent // of the row at pos, as far as it has arrived

	ahead parsed // what ready found
	held  bool
}

type parsed struct {
	payload message.Payload
	line    int
	err     error
}

func newJSONParser(text io.Reader, s *settings) *jsonParser {
	return &jsonParser{settings: s, input: text, line: 1}
}

func (p *jsonParser) next() (message.Payload, int, error) {
	if p.held {
		p.held = false
		return p.ahead.payload, p.ahead.line, p.ahead.err
	}
	for {
		payload, line, err := p.parse()
		if err != errNeedInput { //nolint:errorlint // It is never wrapped, and this runs for every row.
			return payload, line, err
		}
		p.fill()
	}
}

// ready reports whether next has its answer without reading.
func (p *jsonParser) ready() bool {
	if !p.held {
		p.ahead.payload, p.ahead.line, p.ahead.err = p.parse()
		p.held = p.ahead.err != errNeedInput //nolint:errorlint // As in next.
	}
	return p.held
}

// fill reads once, so that a live stream's rows are not held up.
func (p *jsonParser) fill() {
	if len(p.buf) == cap(p.buf) {
		rest := p.buf[p.pos:]
		p.column = p.columnAt(p.pos) - 1
		p.searched -= p.pos
		size := max(chunkBytes, len(rest)+min(len(rest), max(p.maxRowBytes-len(rest), chunkBytes)))
		p.buf, p.pos = append(make([]byte, 0, size), rest...), 0
	}
	n, err := p.input.Read(p.buf[len(p.buf):cap(p.buf)])
	p.buf, p.readErr = p.buf[:len(p.buf)+n], err
}

// parse takes the next row from the buffer. After errNeedInput it resumes where it stopped.
func (p *jsonParser) parse() (message.Payload, int, error) {
	if p.extent.length == 0 {
		if err := p.findRow(); err != nil {
			return message.Payload{}, 0, err
		}
		if p.format != formatArray && p.pos >= p.searched {
			if payload, ok := p.wholeLine(); ok {
				p.line++
				return payload, p.line - 1, nil
			}
		}
	}
	line := p.line
	payload, err := p.measuredRow()
	return payload, line, err
}

// wholeLine is the fast path: it lets the validator confirm that the line is
// one row, which spares a pass to find where the row ends.
func (p *jsonParser) wholeLine() (message.Payload, bool) {
	rest := p.buf[p.pos:]
	end := bytes.IndexByte(rest, '\n')
	if end < 0 {
		p.searched = len(p.buf)
		return message.Payload{}, false
	}
	if end > 2 && end <= p.maxRowBytes { // Not the lone { of a pretty-printed row.
		if payload, err := message.ParseJSON(rest[:end:end]); err == nil {
			p.pos += end + 1
			return payload, true
		}
	}
	p.searched = p.pos + end
	return message.Payload{}, false
}

// measuredRow finds where the row at pos ends, then validates it.
func (p *jsonParser) measuredRow() (message.Payload, error) {
	rest := p.buf[p.pos:]
	var whole bool
	if p.format == formatLines {
		whole = p.extent.growToLineEnd(rest)
	} else {
		whole = p.extent.grow(rest)
	}
	text := rest[:p.extent.length:p.extent.length]
	if len(text) > p.maxRowBytes {
		return message.Payload{}, p.rowTooLarge(p.line)
	}
	if !whole && !errors.Is(p.readErr, io.EOF) {
		return message.Payload{}, p.starved(p.line + p.extent.lineEnds)
	}
	payload, err := message.ParseJSON(text)
	if err != nil {
		return message.Payload{}, p.explain(text, err)
	}
	p.pos += len(text)
	p.line += p.extent.lineEnds
	p.extent, p.array = extent{}, afterElement
	return payload, nil
}

// starved returns why the buffer ran out.
func (p *jsonParser) starved(line int) error {
	if p.readErr == nil {
		return errNeedInput
	}
	return p.readFailure(line, p.readErr)
}

// findRow moves pos to the first byte of a row, past space and an array's punctuation.
func (p *jsonParser) findRow() error {
	for ; p.pos < len(p.buf); p.pos++ {
		b := p.buf[p.pos]
		endsCRLF := p.afterReturn && b == '\n'
		p.afterReturn = b == '\r'
		switch {
		case b == '{' && p.format != formatArray:
			return nil
		case b == ' ' || b == '\t' || endsCRLF:
		case b == '\n' || b == '\r':
			p.line++
		case b == utf8Mark[0] && !utf8.FullRune(p.buf[p.pos:]) && p.readErr == nil:
			return errNeedInput
		case b == utf8Mark[0] && bytes.HasPrefix(p.buf[p.pos:], []byte(utf8Mark)): // left by joining files
			p.pos += len(utf8Mark) - 1
		case p.format != formatArray:
			return nil
		default:
			if starts, err := p.punctuate(b); starts || err != nil {
				return err
			}
		}
	}
	if p.format == formatArray && p.array != afterArray && errors.Is(p.readErr, io.EOF) {
		return p.faultAt(p.pos, "the file ends before the array's closing ]").Fix("it may have been cut short; export it again")
	}
	return p.starved(p.line)
}

// punctuate takes a byte between an array's elements, or reports that it starts one.
func (p *jsonParser) punctuate(b byte) (startsRow bool, err error) {
	switch {
	case p.array == afterArray:
		return false, p.faultAt(p.pos, "%s follows the array's closing ]", p.excerpt(p.pos)).
			Fix("keep one array in a file; if each line is an array that is one row, pass --format jsonl")
	case p.array == beforeArray:
		p.array = afterOpening
	case b == ']' && p.array == afterComma:
		return false, p.faultAt(p.pos, "the array has a comma after its last row").Fix("delete that comma")
	case b == ']':
		p.array = afterArray
	case p.array != afterElement:
		return true, nil
	case b == ',':
		p.array = afterComma
	default:
		return false, p.faultAt(p.pos, "expected ',' or ']' after a row, found %s", p.excerpt(p.pos)).
			Fix("put a comma between the rows of an array")
	}
	return false, nil
}
