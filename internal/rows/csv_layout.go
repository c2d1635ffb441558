package rows

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	sampleBytes   = 1 << 20
	sampleRecords = 200
	separators    = "\t,;|"
)

var (
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])"?[,;\t ]*(\r|\n|$)`)
	year          = regexp.MustCompile(`^(19|20)\d\d$`)
)

// layout says how a CSV file splits into cells, and where its table begins.
type layout struct {
	separator byte
	firstLine int // the header is the first record from this line on
}

type record struct {
	line  int
	cells []string
}

// sample is the first records that are not blank, as one separator splits them.
type sample struct {
	separator byte
	records   []record
	width     int // the most common number of cells
	agreeing  int // records of that width
	err       error
}

func findLayout(text io.Reader, s *settings, n *notes) (layout, error) {
	head, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return layout{}, s.readFailure(1+bytes.Count(head, []byte("\n")), err)
	}
	candidates, firstLine := separators, max(s.headerLine, 1)
	if match := separatorLine.FindSubmatch(head); match != nil {
		if _, ok := parseDelimiter(string(match[1])); !ok {
			return layout{}, s.invalid(1, "%s cannot separate cells", show(string(match[1]))).Fix("use a comma, a semicolon or a tab")
		}
		candidates, firstLine = string(match[1]), max(firstLine, 2)
	}
	if s.delimiter != 0 {
		candidates = string(rune(s.delimiter))
	}
	best, err := bestSample(head, candidates, firstLine, s)
	switch {
	case err != nil:
		return layout{}, err
	case s.headerLine > 0:
		return layout{best.separator, s.headerLine}, nil
	case len(best.records) == 0: // The survey will meet whatever cut the sample short.
		return layout{best.separator, firstLine}, nil
	}
	line, err := best.findHeader(s, n)
	return layout{best.separator, line}, err
}

// bestSample picks the separator that gives the most records one width.
func bestSample(head []byte, candidates string, firstLine int, s *settings) (sample, error) {
	var best, rival sample
	for _, separator := range []byte(candidates) {
		next := takeSample(head, separator, firstLine, s)
		switch {
		case next.width < 2:
		case next.agreeing > best.agreeing:
			best, rival = next, sample{}
		case next.agreeing == best.agreeing && best.separator != '\t': // Text seldom holds tabs.
			rival = next
		}
	}
	if rival.separator != 0 && (best.err == nil) == (rival.err == nil) {
		return best, s.invalid(best.records[0].line, "both '%c' and '%c' split the rows evenly", best.separator, rival.separator).
			Fix("pass --delimiter '%c' or --delimiter '%c'", best.separator, rival.separator)
	}
	if rival.separator != 0 && rival.err == nil {
		return rival, nil
	}
	if best.separator != 0 {
		return best, nil
	}
	// One column, or a header whose rows are broken: trust the first line.
	firstText, _, _ := bytes.Cut(bytes.TrimLeft(head, jsonSpace), []byte("\n"))
	separator := candidates[min(1, len(candidates)-1)]
	if i := bytes.IndexAny(firstText, candidates); i >= 0 {
		separator = firstText[i]
	}
	return takeSample(head, separator, firstLine, s), nil
}

func takeSample(head []byte, separator byte, firstLine int, s *settings) sample {
	found := sample{separator: separator}
	reader := newRecordReader(bytes.NewReader(head), separator, firstLine, s)
	for len(found.records) < sampleRecords {
		cells, err := reader.Read()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				found.err = err
			}
			break
		}
		if line, _ := reader.FieldPos(0); !isBlank(cells) {
			found.records = append(found.records, record{line, slices.Clone(cells)})
		}
	}
	counts := map[int]int{}
	for _, r := range found.records {
		width := len(r.cells)
		if width == 1 && len(counts) == 0 && isComment(r.cells[0]) {
			continue
		}
		if counts[width]++; counts[width] > found.agreeing || (counts[width] == found.agreeing && width > found.width) {
			found.width, found.agreeing = width, counts[width]
		}
	}
	return found
}

// findHeader returns the line of column names, skipping what is plainly a title.
func (m sample) findHeader(s *settings, n *notes) (int, error) {
	used := m.usedColumns()
	at := 0
	for at < len(m.records)-1 && m.isTitle(at, used) {
		at++
	}
	header := m.records[at]
	if at+1 < len(m.records) && m.isSparse(header, used) && filled(m.records[at+1].cells)*2 > used {
		return 0, s.invalid(header.line, "this line names only %d of %d columns, so the header may be further down", filled(header.cells), used).
			Fix("pass --header-line %d if line %[1]d has the column names, or else name every column", m.records[at+1].line)
	}
	for _, cell := range header.cells {
		if cell = trimCell(cell); isNumber(cell) && !year.MatchString(cell) {
			return 0, s.invalid(header.line, "the header holds the number %s, so it looks like a row of data", show(cell)).
				Fix("add a line of column names, or say which line has them with --header-line (for one column of decimal commas, pass --delimiter ';')")
		}
	}
	if at > 0 {
		title := m.records[0]
		if m.mayBeOneColumn(at) {
			return 0, s.invalid(title.line, "%s could be a title, or the header of one column whose cells hold commas", show(title.cells[0])).
				Fix("pass --header-line %d for the first or --delimiter ';' for the second", header.line)
		}
		n.add(s.invalid(title.line, "skipped %s as a title; the header is on line %d", show(firstFilled(title.cells)), header.line).
			Fix("if that is wrong, pass --header-line or --delimiter"))
	}
	return header.line, nil
}

func (m sample) isTitle(at, used int) bool {
	r := m.records[at]
	count := filled(r.cells)
	switch {
	case isComment(r.cells[0]) && (len(r.cells) != m.width || (count == 1 && used > 1)):
		// Not so the header "#,name", nor "#" over a lone column.
		return len(r.cells) != 1 || m.width > 1 || len(r.cells[0]) > 1
	case count == 1 && used > 1:
		return !m.namesAllButIndex(r)
	case count >= used:
		return false
	}
	// Details such as "Account,123" end with a blank line above a full header.
	for i := at + 1; i < len(m.records) && m.isSparse(m.records[i-1], used); i++ {
		if next := m.records[i]; !m.isSparse(next, used) {
			return next.line > m.records[i-1].line+1
		}
	}
	return false
}

// mayBeOneColumn matches "name" directly above "Smith, John" and "Doe, Jane".
func (m sample) mayBeOneColumn(header int) bool {
	above := m.records[header-1]
	if m.separator != ',' || m.width != 2 || len(above.cells) != 1 || isComment(above.cells[0]) || m.records[header].line > above.line+1 {
		return false
	}
	return !slices.ContainsFunc(m.records[header:], func(r record) bool {
		return slices.ContainsFunc(r.cells, isNumber)
	})
}

func (m sample) isSparse(r record, used int) bool {
	count := filled(r.cells)
	return (count*2 <= used || (count < used && len(r.cells) < m.width)) && !m.namesAllButIndex(r)
}

// namesAllButIndex matches the header that pandas and R write above row labels.
func (m sample) namesAllButIndex(r record) bool {
	return len(r.cells) == m.width && m.width > 1 && filled(r.cells[1:]) == m.width-1
}

// usedColumns counts the columns that hold anything.
func (m sample) usedColumns() int {
	used := make([]bool, m.width)
	count := 0
	for _, r := range m.records {
		if len(r.cells) != m.width {
			continue
		}
		for i, cell := range r.cells {
			if !used[i] && trimCell(cell) != "" {
				used[i] = true
				count++
			}
		}
	}
	return count
}

// trimCell also drops no-break spaces, and the byte-order mark of a joined file.
func trimCell(cell string) string {
	if cell == "" || (isVisibleASCII(cell[0]) && isVisibleASCII(cell[len(cell)-1])) {
		return cell
	}
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

func isVisibleASCII(b byte) bool { return b > ' ' && b < unicode.MaxASCII }

func isBlank(cells []string) bool { return firstFilled(cells) == "" }

func firstFilled(cells []string) string {
	for _, cell := range cells {
		if cell = trimCell(cell); cell != "" {
			return cell
		}
	}
	return ""
}

func filled(cells []string) int {
	count := 0
	for _, cell := range cells {
		if trimCell(cell) != "" {
			count++
		}
	}
	return count
}
