package journal

import (
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

const readAhead = 256 << 10

// errDamaged means that no whole batch that follows the last lies at the reader's offset.
var errDamaged = errors.New("damaged batch")

// Reader reads batches in order, checking each. It is for one goroutine.
type Reader struct {
	journal *Journal
	from    uint64
	segment *segment
	file    disk.File
	at      landmark
	buf     []byte
	ahead   []byte // the part of buf that lies at at.offset
	page    Page
	pages   []pageEnd // of that batch, if it is packed

	unpacked []byte
	ownPages []pageEnd
	large    *largeBatch // in place of those, and of buf

	tail     *Tail
	tailNext int64 // where the tail's next batch begins, or 0
}

// ReadFrom returns a reader that starts with the batch holding this sequence
// number, or with any batches of notes alone that come just before it.
func (j *Journal) ReadFrom(sequence uint64) (*Reader, error) {
	r := &Reader{journal: j, from: sequence}
	return r, r.seek()
}

// Lost is the error for a reader that wants a message which has been trimmed.
func Lost(wanted, oldest uint64) *problem.Problem {
	return problem.New(problem.PositionLost, "messages %d to %d are no longer retained", wanted, oldest-1).
		Fix("start from %d, or from a snapshot", oldest)
}

// seek finds the first message that the reader has yet to return.
func (r *Reader) seek() error {
	j := r.journal
	r.from = max(r.from, r.at.before.Sequence+1)
	j.segmentsMu.RLock() // so that the file is not trimmed before it is open
	defer j.segmentsMu.RUnlock()
	if r.from <= j.base.Sequence {
		return Lost(r.from, j.base.Sequence+1)
	}
	i := sort.Search(len(j.segments), func(i int) bool { return j.segments[i].before.Sequence+1 >= r.from })
	s := j.segments[max(0, i-1)]
	return r.enter(s, s.landmarkBefore(r.from))
}

func (r *Reader) enter(s *segment, at landmark) error {
	file, err := r.journal.folder.Open(s.name)
	if err != nil {
		return problem.New(problem.Storage, "cannot read the journal: %w", err)
	}
	r.Close()
	r.segment, r.file, r.at, r.ahead = s, file, at, nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers == nil {
		s.readers = map[*Reader]disk.File{}
	}
	s.readers[r] = file
	return nil
}

// Close frees the reader's file.
func (r *Reader) Close() {
	if s := r.segment; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dismiss(r)
	}
}

// dismiss closes a reader's file, if it is still open. It needs the segment's lock.
func (s *segment) dismiss(r *Reader) {
	if file := s.readers[r]; file != nil {
		_ = file.Close() // it was only read
		delete(s.readers, r)
	}
}

// Next returns the next batch, which must not be changed, and is valid until the next call. At the
// journal's present end it returns io.EOF, and may be called again later.
func (r *Reader) Next() (Batch, error) {
	for {
		if r.segment.trimmed.Load() {
			if err := r.seek(); err != nil {
				return Batch{}, err
			}
		}
		batch, err := r.next()
		if errors.Is(err, errDamaged) {
			err = r.describeDamage()
		}
		if err == nil || !r.segment.trimmed.Load() {
			return batch, err
		}
	}
}

func (r *Reader) next() (_ Batch, err error) {
	for r.large = nil; ; {
		if r.at.offset >= r.segment.end.Load() {
			if err := r.nextSegment(); err != nil {
				return Batch{}, err
			}
			continue
		}
		h, inMemory := r.takeFromTail()
		if !inMemory {
			if err := r.fill(batchHeaderSize); err != nil {
				return Batch{}, err
			}
			h = r.ahead
		}
		if !inMemory && !h.sealed(r.segment.salt, r.at.offset) || h.before() != r.at.before {
			return Batch{}, errDamaged
		}
		size, after := h.storedSize(), h.after()
		wanted := after.Sequence >= r.from || r.at.before.Sequence+1 >= r.from
		switch {
		case !wanted || inMemory:
		case h.size() >= largeBatchBytes || h.size() >= readAhead && r.segment.crowded():
			h, err = r.loadLarge(size)
		default:
			h, err = r.load(size)
		}
		if err != nil {
			return Batch{}, err
		}
		r.segment.note(r.at)
		r.page = Page{Segment: r.segment.before.Batch, Offset: uint32(r.at.offset), Size: uint32(size)}
		r.at, r.ahead = landmark{r.at.offset + int64(size), after}, r.ahead[min(size, len(r.ahead)):]
		if wanted {
			if !h.packed() {
				r.pages = nil
			}
			return h.batch(), nil
		}
	}
}

// load reads and checks the batch at the reader's offset, which takes so many bytes there, and returns it unpacked.
func (r *Reader) load(size int) (h header, _ error) {
	if err := r.fill(size); err != nil {
		return nil, err
	}
	sum, summed := uint32(0), 0
	if h = r.ahead; h.packed() {
		if h.recordsSize()/mostShrinkage > h.storedRecords() {
			return nil, errDamaged
		}
		var sound bool
		if cap(r.unpacked) < h.size() || cap(r.unpacked) > 32*max(h.size(), readAhead) {
			r.unpacked = make([]byte, 0, h.size()+h.size()/8)
		}
		if r.unpacked, r.ownPages, sound = h.unpack(append(r.unpacked[:0], h[:batchHeaderSize]...), r.ownPages[:0]); !sound || len(r.ownPages) == 0 {
			return nil, errDamaged
		}
		h, r.pages = append(r.unpacked, h[batchHeaderSize+h.storedRecords():size]...), r.ownPages
		sum, summed = r.pages[len(r.pages)-1].checksum, h.recordsSize()
	}
	if h.checksum(sum, summed) != le.Uint32(h[12:]) {
		return nil, errDamaged
	}
	return h, nil
}

func (r *Reader) takeFromTail() (h header, taken bool) {
	if r.tail != nil {
		h, r.pages, r.tailNext = r.tail.take(r.segment, r.at.offset)
	}
	return h, h != nil
}

// following returns the segment after the reader's, or nil.
func (r *Reader) following(segments []*segment) *segment {
	i := sort.Search(len(segments), func(i int) bool { return segments[i].before.Batch > r.segment.before.Batch })
	if i == len(segments) {
		return nil
	}
	return segments[i]
}

func (r *Reader) nextSegment() error {
	r.journal.segmentsMu.RLock()
	defer r.journal.segmentsMu.RUnlock()
	next := r.following(r.journal.segments)
	switch {
	case next == nil:
		return io.EOF
	case r.at.offset < r.segment.end.Load(): // it grew just before it was closed
		return nil
	case next.before != r.at.before:
		return errDamaged
	}
	return r.enter(next, landmark{segmentHeaderSize, next.before})
}

// fill makes ahead hold at least need bytes.
func (r *Reader) fill(need int) error {
	if len(r.ahead) >= need {
		return nil
	}
	left := r.segment.end.Load() - r.at.offset
	if int64(need) > left {
		return errDamaged
	}
	if r.tailNext > 0 {
		left = max(int64(need), r.tailNext-r.at.offset)
	}
	size := int(min(left, int64(max(need, readAhead))))
	if size > cap(r.buf) || cap(r.buf) > 32*max(size, readAhead) {
		r.buf = make([]byte, size, size+size/4)
	}
	have := copy(r.buf[:size], r.ahead)
	r.ahead = nil
	if _, err := r.file.ReadAt(r.buf[have:size], r.at.offset+int64(have)); errors.Is(err, io.EOF) {
		return errDamaged
	} else if err != nil {
		return problem.New(problem.Storage, "cannot read the journal: %w", err)
	}
	r.ahead = r.buf[:size]
	return nil
}

// describeDamage names the messages between the reader and the next sound batch.
func (r *Reader) describeDamage() error {
	first := r.at.before.Sequence + 1
	lost := fmt.Sprintf("messages from %d on are", first)
	var last uint64
	if rest, err := r.rest(); err == nil {
		last, _ = r.lookPast(rest)
	}
	if next := r.following(r.journal.list()); last == 0 && next != nil {
		last = next.before.Sequence
	}
	if last >= first {
		lost = fmt.Sprintf("messages %d to %d are", first, last)
	} else if last != 0 {
		lost = fmt.Sprintf("what was kept between messages %d and %d is", last, first)
	}
	return corrupt("the journal is damaged, and %s unreadable", lost).
		In("%s, byte %d", r.journal.folder.Path(r.segment.name), r.at.offset)
}

// rest returns the segment from the reader's offset on.
func (r *Reader) rest() ([]byte, error) {
	rest := make([]byte, max(0, r.segment.end.Load()-r.at.offset))
	n, err := r.file.ReadAt(rest, r.at.offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rest[:n], err
}
