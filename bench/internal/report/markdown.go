package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// WriteMarkdown writes the set-up, the verdicts, and a table for each suite.
func (r *Report) WriteMarkdown(out io.Writer) error {
	var page strings.Builder
	r.writeSetUp(&page)
	r.writeVerdicts(&page)
	for _, section := range r.Sections {
		section.write(&page)
	}
	_, err := io.WriteString(out, page.String())
	return err
}

func (r *Report) writeSetUp(page *strings.Builder) {
	machine, method := r.Machine, r.Method
	fmt.Fprintf(page, "# Benchmark of %s\n\n", r.Started.UTC().Format("2006-01-02 15:04 UTC"))
	fmt.Fprintf(page, "- Machine: %s, %d cores, %.1f GiB, %s, data on %s\n", cmp.Or(machine.CPU, "unknown CPU"), machine.Cores,
		float64(machine.MemoryBytes)/(1<<30), machine.OS, cmp.Or(machine.FileSystem, "an unknown file system"))
	fmt.Fprintf(page, "- Go: %s\n", machine.Go)
	for _, program := range r.Programs {
		fmt.Fprintf(page, "- %s: `%s`\n", program.Name, program.Version)
	}
	fmt.Fprintf(page, "- Load: %d-byte payloads over %d topics; median (lowest–highest) of %d × %g s\n",
		method.PayloadBytes, method.Topics, method.Runs, method.RunSeconds)
	if len(r.Caveats) > 0 {
		fmt.Fprintf(page, "\n**Not fit to quote:** %s.\n", strings.Join(r.Caveats, "; "))
	}
}

func (r *Report) writeVerdicts(page *strings.Builder) {
	table := [][]string{{"Suite", "Measure", "Mode", "Ordo", "Against", "Ratio", "Target", "Outcome"}}
	for _, section := range r.Sections {
		for _, verdict := range section.Verdicts {
			cells := verdict.cells()
			if verdict.Subject != "ordo" { // then the row is one of several things that Ordo does
				cells[0] = verdict.Subject + ": " + cells[0]
			}
			table = append(table, slices.Insert(cells, 0, section.Suite))
		}
	}
	if len(table) > 1 {
		page.WriteString("\n## Targets\n\n")
		writeTable(page, table)
	}
}

func (v Verdict) cells() []string {
	unit := " " + v.Measure.Unit
	bound, limitUnit, peer, ratio := "≤", unit, "", ""
	if v.Measure.HigherIsBetter {
		bound = "≥"
	}
	if v.isRatio() {
		limitUnit = "×"
	}
	if v.Peer != "" {
		peer, ratio = Number(v.PeerValue)+unit+", "+v.Peer, Number(v.Ratio)+"×"
	}
	target := fmt.Sprintf("%s %g%s", bound, v.Limit, limitUnit)
	name := v.Measure.Name
	if v.Worst {
		name = "worst " + name
	}
	return []string{name, v.Mode, Number(v.Value) + unit, peer, ratio, target, string(v.Outcome)}
}

func (s Section) write(page *strings.Builder) {
	var measures []Measure
	heading := []string{"Subject"}
	for _, row := range s.Rows {
		for _, series := range row.Series {
			if !slices.Contains(measures, series.Measure) {
				measures = append(measures, series.Measure)
				heading = append(heading, series.Name+", "+series.Unit)
			}
		}
	}
	remarks := slices.ContainsFunc(s.Rows, func(row Row) bool { return row.Remark != "" })
	if remarks {
		heading = append(heading, "Remark")
	}
	table := [][]string{heading}
	for _, row := range s.Rows {
		cells := []string{row.Label()}
		for _, measure := range measures {
			cells = append(cells, row.cell(measure))
		}
		if remarks {
			cells = append(cells, row.Remark)
		}
		table = append(table, cells)
	}
	fmt.Fprintf(page, "\n## %s\n\n", s.Title)
	writeTable(page, table)
	for _, row := range s.Rows {
		if row.Failure != "" {
			fmt.Fprintf(page, "\n%s failed:\n\n```\n%s\n```\n", row.Label(), row.Failure)
		}
		row.writeTimelines(page)
	}
}

func (r *Row) writeTimelines(page *strings.Builder) {
	if len(r.Timelines) == 0 {
		return
	}
	table := [][]string{{"Up to, s"}}
	for _, point := range r.Timelines[0].Points {
		table = append(table, []string{Number(point.Seconds)})
	}
	for _, timeline := range r.Timelines {
		table[0] = append(table[0], timeline.Name+", "+timeline.Unit)
		for i, point := range timeline.Points {
			table[i+1] = append(table[i+1], Number(point.Value))
		}
	}
	page.WriteString("\n")
	writeTable(page, table)
}

func (r *Row) cell(measure Measure) string {
	switch series := r.find(measure); {
	case r.Failure != "":
		return "failed"
	case series == nil:
		return ""
	case len(series.Runs) == 1:
		return Number(series.Median)
	default:
		return fmt.Sprintf("%s (%s–%s)", Number(series.Median), Number(slices.Min(series.Runs)), Number(slices.Max(series.Runs)))
	}
}

// writeTable pads its cells, so that the table also reads well in a terminal.
func writeTable(page *strings.Builder, table [][]string) {
	widths := make([]int, len(table[0]))
	rule := make([]string, len(widths))
	for column := range widths {
		for _, cells := range table {
			widths[column] = max(widths[column], len([]rune(cells[column])))
		}
		rule[column] = strings.Repeat("-", widths[column])
	}
	for _, cells := range slices.Insert(table, 1, rule) {
		for column, cell := range cells {
			fmt.Fprintf(page, "| %-*s ", widths[column], cell)
		}
		page.WriteString("|\n")
	}
}

// String lists the figures on one line, but for those of timelines.
func (f Figures) String() string {
	var parts []string
	for _, figure := range f {
		if figure.At == 0 {
			parts = append(parts, figure.Measure.Name+" "+Number(figure.Value)+" "+figure.Measure.Unit)
		}
	}
	return strings.Join(parts, ", ")
}

// Number shows a whole number as it is and any other with at least three significant digits, and never an exponent.
func Number(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', max(decimals, 0), 64)
}
