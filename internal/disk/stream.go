package disk

import "io"

const (
	streamPieceBytes = 512 << 10
	streamPieces     = 4
	forgetBytes      = 8 << 20
)

// Stream reads a file once, from its start. Another goroutine keeps a little
// ahead, and gives back the page cache behind it: reusing those pages is much
// faster than taking new ones, and the next reader tests the disk, not memory.
type Stream struct {
	full    chan []byte
	empty   chan []byte
	current []byte // the piece being read
	unread  []byte
	err     error // set before full is closed
}

// NewStream starts reading. Close the stream before the file.
func NewStream(file File) *Stream {
	s := &Stream{full: make(chan []byte, streamPieces), empty: make(chan []byte, streamPieces)}
	for range streamPieces {
		s.empty <- nil
	}
	go func() {
		defer close(s.full)
		defer file.Forget(0, 0)
		var offset int64
		for piece := range s.empty {
			if piece == nil {
				piece = make([]byte, streamPieceBytes)
			}
			var n int
			n, s.err = file.ReadAt(piece, offset)
			if s.full <- piece[:n]; s.err != nil {
				return
			}
			if offset += int64(n); offset%forgetBytes == 0 {
				file.Forget(offset-forgetBytes, forgetBytes)
			}
		}
		s.err = io.ErrClosedPipe
	}()
	return s
}

func (s *Stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.current != nil {
			s.empty <- s.current
		}
		var more bool
		if s.current, more = <-s.full; !more {
			return 0, s.err
		}
		s.unread = s.current
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Close returns once the file is no longer being read.
func (s *Stream) Close() {
	close(s.empty)
	for more := true; more; {
		_, more = <-s.full
	}
}
