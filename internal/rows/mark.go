package rows

import "fmt"

// lineBits is the part of an array row's mark that holds its line.
const lineBits = 32

// Mark returns a number, never zero and never falling, from which
// Place can name the row long after it is gone. Any goroutine may call both.
func (r *Reader) Mark(row Row) uint64 {
	if r.format == formatArray { // One line may hold them all.
		return uint64(row.Number)<<lineBits | uint64(row.Line)&(1<<lineBits-1)
	}
	return uint64(row.Line)
}

// Place words a mark as "file:line", or for an array "file:line: row N".
func (r *Reader) Place(mark uint64) string {
	if r.format == formatArray {
		return fmt.Sprintf("%s:%d: row %d", r.name, mark&(1<<lineBits-1), mark>>lineBits)
	}
	return fmt.Sprintf("%s:%d", r.name, mark)
}
