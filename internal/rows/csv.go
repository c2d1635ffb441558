package rows

import (
	"encoding/csv"
	"io"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/message"
)

// csvParser turns each record of a surveyed table into a JSON object.
type csvParser struct {
	*settings
	records    *csv.Reader
	columns    []column
	keys       [][]byte // `"name":` for each column
	pastHeader bool
	object     []byte // the row being built
	chunk      []byte // finished rows; never overwritten
}

func newCSVParser(text io.Reader, t *table, s *settings) *csvParser {
	p := &csvParser{settings: s, records: newRecordReader(text, t.separator, t.firstLine, s), columns: t.columns}
	for i := range t.columns {
		p.keys = append(p.keys, append(jsonwalk.AppendQuoted(nil, t.columns[i].name), ':'))
	}
	return p
}

func (p *csvParser) next() (message.Payload, int, error) {
	for {
		cells, err := p.records.Read()
		if err != nil {
			return message.Payload{}, 0, err
		}
		if isBlank(cells) {
			continue
		}
		if !p.pastHeader {
			p.pastHeader = true
			continue
		}
		line, _ := p.records.FieldPos(0)
		payload, err := p.convert(line, cells)
		return payload, line, err
	}
}

func (p *csvParser) convert(line int, cells []string) (message.Payload, error) {
	p.object = append(p.object[:0], '{')
	for i := range p.columns {
		c := &p.columns[i]
		if c.name == "" {
			continue
		}
		if len(p.object) > 1 {
			p.object = append(p.object, ',')
		}
		cell := ""
		if i < len(cells) {
			cell = cells[i]
		}
		if room := p.maxRowBytes - len(p.object); len(cell) > room/longestEscape && c.kind == typeText && !fitsEscaped(cell, room) {
			return message.Payload{}, p.rowTooLarge(line)
		}
		var ok bool
		if p.object, ok = c.appendValue(append(p.object, p.keys[i]...), cell); !ok {
			return message.Payload{}, p.changed(line)
		}
	}
	p.object = append(p.object, '}')
	if len(p.object) > p.maxRowBytes {
		return message.Payload{}, p.rowTooLarge(line)
	}
	if len(p.object) > cap(p.chunk)-len(p.chunk) {
		p.chunk = make([]byte, 0, max(chunkBytes, len(p.object)))
	}
	start := len(p.chunk)
	p.chunk = append(p.chunk, p.object...)
	payload, err := message.ParseJSON(p.chunk[start:len(p.chunk):len(p.chunk)])
	if err != nil {
		return message.Payload{}, p.changed(line)
	}
	return payload, nil
}

const longestEscape = len(`\u0000`)

// fitsEscaped measures text as JSON a piece at a time, since all of it could take six times the room.
func fitsEscaped(text string, room int) bool {
	var escaped []byte
	for text != "" && room >= 0 {
		end := min(len(text), chunkBytes)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		escaped = jsonwalk.AppendQuoted(escaped[:0], text[:end])
		text, room = text[end:], room-len(escaped)+len(`""`)
	}
	return room >= 0
}

// changed explains a cell that the survey would have refused.
func (p *csvParser) changed(line int) error {
	return p.invalid(line, "the file changed while it was being read").Fix("wait until it is written, then try again")
}

func (c *column) appendValue(dst []byte, cell string) ([]byte, bool) {
	trimmed := trimCell(cell)
	switch {
	case cell == "":
		return append(dst, "null"...), true
	case c.kind == typeText:
		return jsonwalk.AppendQuoted(dst, cell), true
	case trimmed == "" || (c.declared && meansMissing(trimmed)):
		return append(dst, "null"...), true
	case c.kind == typeNumber:
		return appendNumber(dst, trimmed, c.notation, c.declared)
	case trimmed[0] == 't' || trimmed[0] == 'T':
		return append(dst, "true"...), isBoolean(trimmed)
	}
	return append(dst, "false"...), isBoolean(trimmed)
}
