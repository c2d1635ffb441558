package journal

import (
	"io"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Extent is the journal's files as they were at one tip. Each stays on the
// disk, whatever is trimmed meanwhile, until it has been copied or the extent
// is closed. It is for one goroutine.
type Extent struct {
	Tip   Tip
	Bytes int64

	journal  *Journal
	segments []*segment
	lastSize int64
}

// Freeze returns the journal as it is now, synced. The caller must close the extent.
func (j *Journal) Freeze() (*Extent, error) {
	j.appendMu.Lock()
	j.segmentsMu.Lock()
	e := &Extent{Tip: j.tip, journal: j, segments: j.segments, lastSize: j.active.end.Load()}
	for _, s := range e.segments {
		s.pins++
		e.Bytes += s.end.Load()
	}
	j.segmentsMu.Unlock()
	j.appendMu.Unlock()
	if err := j.Sync(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Copy hands each file to take, oldest first.
func (e *Extent) Copy(take func(name string, contents *io.SectionReader) error) error {
	for ; len(e.segments) > 0; e.releaseFirst() {
		s, size := e.segments[0], e.lastSize
		if len(e.segments) > 1 {
			size = s.end.Load()
		}
		file, err := e.journal.folder.Open(s.name)
		if err != nil {
			return problem.New(problem.Storage, "cannot read the journal: %w", err)
		}
		if err = take(s.name, io.NewSectionReader(file, 0, size)); len(e.segments) > 1 {
			file.Forget(0, size)
		}
		_ = file.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Extent) releaseFirst() {
	e.journal.segmentsMu.Lock()
	defer e.journal.segmentsMu.Unlock()
	e.segments[0].pins--
	e.segments = e.segments[1:]
}

// Close lets go of the files that have not been copied.
func (e *Extent) Close() {
	for len(e.segments) > 0 {
		e.releaseFirst()
	}
}
