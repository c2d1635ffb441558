package screen

// Lines is JSON Lines made ready apart from the screen, so that several
// goroutines can each prepare their own. The zero value is empty.
type Lines struct{ escaped []byte }

// Add appends one compact JSON value.
func (l *Lines) Add(json []byte) { l.escaped = append(appendEscaped(l.escaped, json), '\n') }

// Size is the number of bytes gathered.
func (l *Lines) Size() int { return len(l.escaped) }

// PrintLines prints the lines, and empties them.
func (s *Screen) PrintLines(l *Lines) error {
	_, err := s.results.Write(l.escaped)
	if l.escaped = l.escaped[:0]; err != nil {
		l.escaped = nil // a write that was given up may still be reading it
	}
	return err
}
