package journal

import (
	"errors"
	"io/fs"
	"slices"
	"sort"
)

// Boundary is the start of a segment. Only whole segments leave the disk.
type Boundary struct {
	Tip
	// BytesAfter is the size of this segment and all later ones.
	BytesAfter int64
}

// Boundaries returns one for each segment, oldest first. The first may lie before the base.
func (j *Journal) Boundaries() []Boundary {
	segments := j.list()
	boundaries := make([]Boundary, len(segments))
	var bytes int64
	for i, s := range slices.Backward(segments) {
		bytes += s.end.Load()
		boundaries[i] = Boundary{s.before, bytes}
	}
	return boundaries
}

// Trim gives up everything up to a tip, for which the caller has durably stored
// a stand-in. It holds up no Append. The files stay until Sweep.
func (j *Journal) Trim(base Tip) {
	j.segmentsMu.Lock()
	defer j.segmentsMu.Unlock()
	if base.Batch <= j.base.Batch {
		return
	}
	first := sort.Search(len(j.segments), func(i int) bool { return j.segments[i].before.Batch > base.Batch }) - 1
	for _, s := range j.segments[:first] {
		s.trimmed.Store(true)
	}
	j.leftovers = append(j.leftovers, j.segments[:first]...)
	j.base, j.segments = base, slices.Clone(j.segments[first:])
}

// Sweep removes the files of trimmed segments. One that an Extent still needs,
// or that cannot be removed, waits for a later call. One goroutine at a time may call it.
func (j *Journal) Sweep() (err error) {
	j.segmentsMu.RLock()
	unused := slices.DeleteFunc(slices.Clone(j.leftovers), func(s *segment) bool { return s.pins > 0 })
	j.segmentsMu.RUnlock()
	for _, s := range unused {
		j.closeFiles(s)
		if failure := j.folder.Remove(s.name); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = failure
			continue
		}
		j.segmentsMu.Lock()
		j.leftovers = slices.DeleteFunc(j.leftovers, func(other *segment) bool { return other == s })
		j.segmentsMu.Unlock()
	}
	return err
}

// closeFiles closes a trimmed segment wherever it is open, since the disk gets
// its space back only then, and a stalled reader might never do it.
func (j *Journal) closeFiles(s *segment) {
	if segments := j.list(); s.before.Batch == segments[len(segments)-1].previous {
		j.syncMu.Lock()
		j.dropCooling()
		j.syncMu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.readers {
		s.dismiss(r)
	}
}
