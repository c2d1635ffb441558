package screen

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	clearLine     = "\r\x1b[K"
	redrawEvery   = 100 * time.Millisecond
	quickWorkTime = 300 * time.Millisecond // work that ends sooner shows no progress
)

// Progress keeps a line at the foot of a terminal's standard error until stop
// is called, which may be more than once. It calls describe on a goroutine of
// its own. Print no result to the terminal meanwhile.
func (s *Screen) Progress(describe func() Text) (stop func()) {
	if !s.stderr.escapes {
		return func() {}
	}
	_ = s.results.Flush() // Flush reports it
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait := quickWorkTime; ; wait = redrawEvery {
			select {
			case <-time.After(wait):
				s.setStatus(describe().cut(s.stderr.columns() - 1).render(s.stderr.colour))
			case <-stopped:
				s.setStatus("")
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}

// Saving reports whether results go to a file while a person watches. Then a
// command can show progress as it prints, without drawing over a pager.
func (s *Screen) Saving() bool { return s.stderr.escapes && !s.stdout.terminal && !s.stdout.pipe }

func (s *Screen) setStatus(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != s.status {
		s.status = line
		_, _ = io.WriteString(s.stderr.writer, clearLine+line) // progress is not worth an error
	}
}

// Bar returns a progress bar and a space, or nothing if the total is not known.
func Bar[N integer](done, total N) Text {
	const cells = 24
	if total <= 0 {
		return nil
	}
	share := min(max(float64(done)/float64(total), 0), 1)
	full := int(share * cells)
	return Plain.Of(Green.Of(strings.Repeat("█", full)), Dim.Of(strings.Repeat("░", cells-full)), fmt.Sprintf(" %3d%% ", int(share*100)))
}
