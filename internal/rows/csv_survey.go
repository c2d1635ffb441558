package rows

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
)

var totalsLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal):?$`)

// table is all that must be known before the first row of a CSV file can be typed.
type table struct {
	layout
	columns []column
}

// survey is the first pass over a CSV file.
type survey struct {
	*settings
	notes *notes
	table
	header      record
	places      map[string]int // of the columns that the header names
	named       int            // columns up to the last that has a name
	first, last record         // of the rows
	rows        int
}

// surveyCSV reads the whole file; text starts it afresh at each call.
func surveyCSV(text func() io.Reader, s *settings, n *notes) (*table, error) {
	found, err := findLayout(text(), s, n)
	if err != nil {
		return nil, err
	}
	v := survey{settings: s, notes: n, table: table{layout: found}}
	records := newRecordReader(text(), v.separator, found.firstLine, s)
	for {
		cells, err := records.Read()
		if errors.Is(err, io.EOF) {
			return &v.table, v.conclude()
		}
		if err != nil {
			return nil, err
		}
		if isBlank(cells) {
			continue
		}
		line, _ := records.FieldPos(0)
		if err := v.take(record{line, cells}); err != nil {
			return nil, err
		}
	}
}

func (v *survey) take(r record) error {
	for i, cell := range r.cells {
		if !utf8.ValidString(cell) {
			return v.invalid(r.line, "%s is not valid UTF-8", show(cell)).Fix(encodingMend)
		}
		r.cells[i] = trimCell(cell)
	}
	if v.columns == nil {
		return v.takeHeader(r)
	}
	width := len(v.columns)
	if len(r.cells) < v.named || (len(r.cells) > width && !isBlank(r.cells[width:])) {
		mend := fmt.Sprintf("add the missing cells, or delete the line if it is no row; the separator is %q", v.separator)
		if len(r.cells) > width {
			mend = fmt.Sprintf("put quotes around a cell that holds %q, or pass --delimiter or --header-line", v.separator)
		}
		return v.invalid(r.line, "the header on line %d has %s, but the row that starts with %s has %s",
			v.header.line, plural(v.named, "column"), show(firstFilled(r.cells)), plural(len(r.cells), "cell")).Fix("%s", mend)
	}
	if v.rows > 0 && v.named > 1 && slices.Equal(r.cells, v.header.cells) {
		return v.invalid(r.line, "the header appears again, as when files are joined").Fix("delete this line")
	}
	r.cells = r.cells[:min(width, len(r.cells))]
	for i, cell := range r.cells {
		if cell != "" {
			v.columns[i].observe(r.line, cell, cmp.Or(v.decimal, eitherDecimal))
		}
	}
	if v.rows == 0 {
		v.first = record{r.line, slices.Clone(r.cells)}
	}
	v.last = record{r.line, append(v.last.cells[:0], r.cells...)}
	v.rows++
	return nil
}

func (v *survey) takeHeader(r record) error {
	v.header = record{r.line, slices.Clone(r.cells)}
	v.columns = make([]column, len(r.cells))
	places := make(map[string]int, len(r.cells))
	v.places = places
	for i, name := range r.cells {
		if name == "" {
			continue
		}
		if strings.ContainsRune(name, 0) {
			return v.invalid(r.line, "the column name %s holds a NUL byte, so this may not be text", show(name)).Fix(encodingMend)
		}
		if first, taken := places[name]; taken {
			return v.invalid(r.line, "columns %d and %d are both named %s", first+1, i+1, show(name)).
				Fix("rename one; if this line is not the header, pass --header-line")
		}
		v.columns[i].name, places[name], v.named = name, i, i+1
	}
	for _, name := range v.textColumns {
		if i, ok := places[name]; ok {
			v.columns[i].kind, v.columns[i].declared = typeText, true
		}
	}
	for _, override := range v.types {
		i, ok := places[override.column]
		if !ok {
			mend := "use a name from the header on this line"
			if near := problem.Nearest(override.column, r.cells); near != "" {
				mend = "did you mean " + show(near) + "?"
			}
			return problem.New(problem.Usage, "--types names %s, which is not a column", show(override.column)).
				In("%s:%d", v.name, r.line).Fix("%s", mend)
		}
		v.columns[i].kind, v.columns[i].declared = override.kind, true
	}
	return nil
}

func (v *survey) conclude() error {
	if v.columns == nil && v.headerLine > 0 {
		return v.invalid(v.headerLine, "the file ends before this line").Fix("check --header-line")
	}
	if v.columns != nil && v.rows == 0 {
		v.notes.add(v.invalid(v.header.line, "there is a header, starting with %s, but no row", show(firstFilled(v.header.cells))))
	}
	if err := cmp.Or(v.refuseUnits(), v.refuseTotals()); err != nil {
		return err
	}
	var evidence notations
	for i := range v.columns {
		c := &v.columns[i]
		if c.name == "" && c.values > 0 {
			v.nameColumn(i)
		}
		if err := c.chooseKind(v.settings, v.notes); err != nil {
			return err
		}
		evidence |= c.evidence()
	}
	for i := range v.columns {
		c := &v.columns[i]
		if c.kind != typeNumber {
			continue
		}
		if err := c.chooseNotation(evidence, v.separator, v.settings, v.notes); err != nil {
			return err
		}
		// Between commas, "1,2" is as likely a list.
		if v.separator == ',' && v.decimal == 0 && c.commaOnly.line > 0 {
			v.notes.add(v.invalid(c.commaOnly.line, "%s in column %s is read as a number with a decimal comma", show(c.commaOnly.value), show(c.name)).
				Fix("if it is text, pass --types %s; --decimal comma silences this", c.flag("text")))
		}
	}
	return nil
}

func (v *survey) nameColumn(i int) {
	name := fmt.Sprintf("column%d", i+1)
	for _, taken := v.places[name]; taken; _, taken = v.places[name] {
		name += "_"
	}
	v.columns[i].name = name
	v.notes.add(v.invalid(v.header.line, "column %d has no name, so it is called %s", i+1, show(name)).Fix("name it in the header"))
}

// refuseUnits stops at a first row that only labels the numbers below it: it
// holds no number itself, and its words top columns that are otherwise numbers.
func (v *survey) refuseUnits() error {
	labels, named, count := 0, -1, filled(v.first.cells)
	for i, cell := range v.first.cells {
		c := &v.columns[i]
		if isNumber(cell) || (c.declared && cell != "") {
			return nil
		}
		if cell != "" && c.numbers >= 2 && c.numbers == c.values-1 {
			labels++
			// A dash for "no unit" counts only where it is all that the row holds.
			if named < 0 && (count == 1 || !meansMissing(cell)) && !strings.ContainsAny(cell[:1], "0123456789") {
				named = i
			}
		}
	}
	if named < 0 || (labels < 2 && labels < count) || len(v.columns) == 1 {
		return nil
	}
	c := &v.columns[named]
	return v.invalid(v.first.line, "this looks like a row of units or a second header: %s stands above the numbers of column %s", show(v.first.cells[named]), show(c.name)).
		Fix("delete the line, or keep it as data with --types %s", c.flag("text"))
}

// refuseTotals stops at a last row that sums the others up: it is labelled so,
// and has a gap, or a word among numbers, where no other row has.
func (v *survey) refuseTotals() error {
	label := firstFilled(v.last.cells)
	if v.rows < 2 || !totalsLabel.MatchString(label) {
		return nil
	}
	labelled := &v.columns[slices.Index(v.last.cells, label)]
	if labelled.declared && labelled.kind == typeText {
		return nil
	}
	standsOut := labelled.numbers == v.rows-1
	for i, cell := range v.last.cells {
		standsOut = standsOut || (cell == "" && v.columns[i].values == v.rows-1)
	}
	found := v.invalid(v.last.line, "the last row, %s, looks like a row of totals", show(label)).
		Fix("delete it, or keep it as data with --types %s", labelled.flag("text"))
	if standsOut {
		return found
	}
	v.notes.add(found)
	return nil
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
