package screen

import "strings"

// Table prints rows in columns. It may be printed many times as rows arrive:
// the header comes once, and a column only ever widens.
type Table struct {
	// Fit cuts each line at the terminal's edge, where it would otherwise wrap.
	Fit bool

	screen *Screen
	header []string
	widths []int
	rows   [][]Text
}

// Table starts a table with these column names. If all are empty there is no header.
func (s *Screen) Table(columns ...string) *Table {
	return &Table{screen: s, header: columns, widths: make([]int, len(columns))}
}

// Row adds a row with one cell for each column, as [Style.Of] takes a part.
func (t *Table) Row(cells ...any) {
	if header := t.header; strings.Join(header, "") != "" {
		t.header = nil
		names := make([]any, len(header))
		for i, name := range header {
			names[i] = Dim.Of(name)
		}
		t.Row(names...)
	}
	row := make([]Text, len(cells))
	for i, cell := range cells {
		if row[i] = Plain.Of(cell); i < len(cells)-1 {
			t.widths[i] = max(t.widths[i], row[i].width())
		}
	}
	t.rows = append(t.rows, row)
}

// Print prints the rows that were added since it was last called.
func (t *Table) Print() {
	const gap = 2
	for _, row := range t.rows {
		var line Text
		for i, cell := range row {
			if line = append(line, cell...); i < len(row)-1 {
				line = append(line, span{Plain, strings.Repeat(" ", t.widths[i]-cell.width()+gap)})
			}
		}
		if t.Fit {
			line = line.cut(t.screen.stdout.columns())
		}
		t.screen.Line(line)
	}
	t.rows = nil
}
