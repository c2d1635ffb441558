package journal

import (
	"errors"
	"io"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Inspection reads a journal without changing it. Another process may be appending.
type Inspection struct {
	Bus      uint64
	Segments int
	Bytes    int64
	// TornBytes is the size of an unfinished write at the end, once Scan has got there.
	TornBytes int

	journal *Journal
}

// Inspect checks that the segments in a folder follow from a base, and from each other.
func Inspect(folder disk.Folder, base Tip) (*Inspection, error) {
	names, err := folder.List()
	if err != nil {
		return nil, err
	}
	j := &Journal{folder: folder, options: Options{Base: base}}
	if err := j.load(names); err != nil {
		return nil, err
	}
	if len(j.segments) == 0 {
		return nil, problem.New(problem.NotFound, "there is no journal here").In("%s", folder.Path("")).
			Fix("name the folder that `ordo serve` has as --data, or a backup")
	}
	return &Inspection{Bus: j.bus, Segments: len(j.segments), Bytes: j.Size(), journal: j}, nil
}

// Scan hands visit each sound batch, and the first fault of each segment, in
// order, until it returns false. The journal must reach the batch numbered vouched.
func (in *Inspection) Scan(vouched uint64, visit func(Batch, error) bool) {
	j := in.journal
	r := &Reader{journal: j}
	defer r.Close()
	for s := j.segments[0]; s != nil; s = r.following(j.segments) {
		if err := r.enter(s, landmark{segmentHeaderSize, s.before}); err != nil {
			visit(Batch{}, err)
			return
		}
		batch, err := in.next(r, vouched)
		for ; err == nil; batch, err = in.next(r, vouched) {
			if !visit(batch, nil) {
				return
			}
		}
		if errors.Is(err, io.EOF) || !visit(Batch{}, err) {
			return
		}
	}
}

func (in *Inspection) next(r *Reader, vouched uint64) (Batch, error) {
	batch, err := r.next()
	if !errors.Is(err, errDamaged) && !errors.Is(err, io.EOF) {
		return batch, err
	}
	if r.following(in.journal.segments) != nil {
		return Batch{}, r.describeDamage()
	}
	tail, damage := r.tornTail(vouched)
	// A live writer may have been part-way through this batch, or have cut off
	// the zeros after it. Whatever vouches for it was written later, so a
	// second look is final.
	if size, err := r.file.Size(); err == nil && size < r.segment.end.Load() {
		r.segment.end.Store(size)
	}
	r.ahead = nil
	if batch, err = r.next(); err == nil {
		return batch, nil
	}
	if in.TornBytes = len(tail); damage != nil {
		return Batch{}, damage
	}
	return Batch{}, io.EOF
}
