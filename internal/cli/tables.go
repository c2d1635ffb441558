package cli

import "github.com/ordo-bus/ordo/internal/cli/screen"

// printRows prints each row as JSON for a program, and its cells in the table for a person.
func printRows[T any](out *screen.Screen, table *screen.Table, rows []T, cells func(T) []any) error {
	for _, row := range rows {
		if err := out.Result(row, func() { table.Row(cells(row)...) }); err != nil {
			return err
		}
	}
	table.Print()
	return nil
}

// facts is a table of names and values, with no header.
type facts struct{ *screen.Table }

func newFacts(out *screen.Screen) facts { return facts{out.Table("", "")} }

func (f facts) add(name string, parts ...any) { f.Row(screen.Dim.Of(name), screen.Plain.Of(parts...)) }
