package journal

import (
	"errors"
	"hash/crc32"
	"io"
	"sort"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Page is a stretch of a segment that can be read and checked by itself:
// whole batches, or some records cut out of a large one.
type Page struct {
	Segment      uint64 // the number of the batch before it
	Offset, Size uint32
	Cut, Packed  bool
	Checksum     uint32 // if it is cut; batches carry their own
}

// Page returns that of the batch which Next returned last.
func (r *Reader) Page() Page { return r.page }

// Through returns the page from p to the end of a later one, if both are whole batches of one segment.
func (p Page) Through(later Page) (_ Page, ok bool) {
	p.Size = later.Offset + later.Size - p.Offset
	return p, !p.Cut && !later.Cut && p.Segment == later.Segment
}

// PageAt returns a small page that holds the record at an offset in the records
// of the batch which Next returned last, and where in them that page ends.
func (r *Reader) PageAt(records []byte, from int) (_ Page, to int) {
	p := r.page
	body := p.Offset + batchHeaderSize
	if r.pages != nil {
		i := sort.Search(len(r.pages), func(i int) bool { return r.pages[i].records > from })
		start, end := 0, r.pages[i]
		if i > 0 {
			start = r.pages[i-1].stored
		}
		return Page{p.Segment, body + uint32(start), uint32(end.stored - start), true, true, end.checksum}, end.records
	}
	if from == 0 && p.Size <= PageBytes {
		return p, len(records)
	}
	for to = from; to < len(records); {
		size := wire.Fixed(records[to:]).Size()
		if to > from && to+size-from > PageBytes {
			break
		}
		to += size
	}
	return Page{p.Segment, body + uint32(from), uint32(to - from), true, false, crc32.Checksum(records[from:to], castagnoli)}, to
}

// ErrPageTrimmed means that retention has taken a page's segment.
var ErrPageTrimmed = errors.New("the page has been trimmed")

// ReadPage returns a page's records: at least one, and all whole, wherever the page came from.
func (j *Journal) ReadPage(p Page) (records []byte, _ error) {
	s, raw, err := j.readRaw(p)
	var sound bool
	switch {
	case errors.Is(err, errDamaged):
	case err != nil:
		return nil, err
	case !p.Cut:
		records, sound = s.recordsIn(raw, int64(p.Offset))
	case p.Packed:
		var sum uint32
		records, sum, raw, sound = unpackPage(nil, raw, largestPacked)
		sound = sound && sum == p.Checksum && len(raw) == 0
	default:
		records, sound = raw, crc32.Checksum(raw, castagnoli) == p.Checksum
	}
	for rest := records; sound; sound = err == nil {
		if _, rest, err = wire.Cut(rest); err == nil && len(rest) == 0 {
			return records, nil
		}
	}
	return nil, corrupt("the journal is damaged").In("%s, bytes %d to %d", j.folder.Path(s.name), p.Offset, p.Offset+p.Size)
}

// recordsIn checks whole batches, and moves their records together.
func (s *segment) recordsIn(raw []byte, offset int64) (records []byte, sound bool) {
	for records = raw[:0]; len(raw) > 0; {
		h := header(raw)
		if !h.sealed(s.salt, offset) || h.packed() || h.size() > len(raw) || !h.intact() {
			return nil, false
		}
		raw, offset = raw[h.size():], offset+int64(h.size())
		records = append(records, h.batch().Records...)
	}
	return records, true
}

// Holds reports whether a page starts with the batch of a tip. Checksums
// chain, so the journal up to there is then the one that the tip was taken from.
func (j *Journal) Holds(p Page, tip Tip) bool {
	p.Size = batchHeaderSize
	s, raw, err := j.readRaw(p)
	return err == nil && header(raw).sealed(s.salt, int64(p.Offset)) && header(raw).after() == tip
}

func (j *Journal) readRaw(p Page) (*segment, []byte, error) {
	segments := j.list()
	i := sort.Search(len(segments), func(i int) bool { return segments[i].before.Batch >= p.Segment })
	if i == len(segments) || segments[i].before.Batch != p.Segment {
		return nil, nil, ErrPageTrimmed
	}
	s := segments[i]
	if int64(p.Offset)+int64(p.Size) > s.end.Load() {
		return s, nil, errDamaged
	}
	raw := make([]byte, p.Size)
	file, err := j.folder.Open(s.name)
	if err == nil {
		_, err = file.ReadAt(raw, int64(p.Offset))
		_ = file.Close() // it was only read
	}
	switch {
	case err == nil:
		return s, raw, nil
	case s.trimmed.Load():
		return nil, nil, ErrPageTrimmed
	case errors.Is(err, io.EOF):
		return s, nil, errDamaged
	}
	return nil, nil, problem.New(problem.Storage, "cannot read the journal: %w", err)
}
