package runstate

import "time"

// Put adds a piece that is the host's own and not an engine's; nil removes it.
func (s *Saver) Put(b *Batch, piece string, data []byte) {
	s.put(b, piece, data, time.Now().UnixNano())
}

// Pieces returns what Put has stored, and the saver to go on with.
func (s *Stored) Pieces() (map[string][]byte, Saver, error) {
	pieces, saver := s.pieces()
	return pieces, saver, s.err
}
