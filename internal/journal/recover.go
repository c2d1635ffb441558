package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Open recovers the journal in a folder, or makes one. The journal must reach
// the batch numbered vouched, which something outside it knows was synced.
// Everything in it is synced when Open returns.
func Open(folder disk.Folder, vouched uint64, options Options) (*Journal, error) {
	options.Interval = cmp.Or(options.Interval, time.Second)
	options.SegmentBytes = cmp.Or(options.SegmentBytes, DefaultSegmentBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	j := &Journal{
		folder: folder, options: options, reserve: reserve{folder: folder, logger: options.Logger},
		failed: make(chan struct{}), syncSoon: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	vouched = max(vouched, options.Base.Batch)
	err := j.recover(vouched)
	if errors.Is(err, disk.ErrFull) {
		j.reserve.spend()
		err = j.recover(vouched)
	}
	if err != nil {
		return nil, problem.From(err, problem.Storage)
	}
	if !j.reserve.present() && j.reserve.fill() != nil {
		j.reserve.spend()
	}
	j.tending.Go(j.tend)
	return j, nil
}

// Create begins a journal of a given bus, after a base that the caller has stored.
func Create(folder disk.Folder, bus uint64, base Tip) error {
	_, err := createSegment(folder, bus, base, 0)
	return err
}

// NewBus returns an id for a new bus.
func NewBus() uint64 { return rand.Uint64N(1<<63) + 1 }

func (j *Journal) recover(vouched uint64) error {
	names, err := j.folder.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		batch, rest, _ := strings.Cut(name, "-")
		if Numbered(name, segmentSuffix+disk.TempSuffix) || Numbered(batch, "") && strings.HasSuffix(rest, tornSuffix+disk.TempSuffix) {
			if err := j.folder.Remove(name); err != nil {
				return err
			}
		}
	}
	if err := j.load(names); err != nil {
		return err
	}
	if len(j.segments) == 0 {
		if vouched > 0 {
			return corrupt("the folder has a base or a checkpoint but no journal").In("%s", j.folder.Path(""))
		}
		first, err := createSegment(j.folder, NewBus(), Tip{}, 0)
		if err != nil {
			return err
		}
		j.segments, j.bus = []*segment{first}, first.bus
	}
	j.active = j.segments[len(j.segments)-1]
	end, err := j.findEnd(vouched)
	if err != nil {
		return err
	}
	j.tip, j.unvouched = end.before, end.offset > segmentHeaderSize
	j.active.end.Store(end.offset)
	if j.file, err = j.folder.Open(j.active.name); err != nil {
		return err
	}
	// What a killed process wrote may still be only in the page cache.
	if err := errors.Join(j.trimAndSync(), j.folder.Sync()); err != nil {
		return errors.Join(err, j.file.Close())
	}
	return nil
}

// load reads the headers of the segments from the base on. Those before it are
// what a crash left of a Trim, so any of them may be missing.
func (j *Journal) load(names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !IsSegment(name) })
	j.base, j.leftovers = j.options.Base, nil
	for ; len(names) > 1 && names[1] <= segmentAfter(j.base); names = names[1:] {
		j.leftovers = append(j.leftovers, &segment{name: names[0]})
	}
	j.segments = make([]*segment, len(names))
	// Each header is a trip to the disk, and a long journal has thousands.
	var loading errgroup.Group
	loading.SetLimit(16)
	for i, name := range names {
		loading.Go(func() (err error) {
			j.segments[i], err = loadSegment(j.folder, name)
			return err
		})
	}
	if err := loading.Wait(); err != nil {
		return err
	}
	for i, s := range j.segments {
		switch place := j.folder.Path(s.name); {
		case i == 0 && s.before.Batch > j.base.Batch:
			return corrupt("the base or the segment before this one is missing, with messages %d to %d", j.base.Sequence+1, s.before.Sequence).
				In("%s", place)
		case i == 0:
			j.bus = s.bus
		case s.bus != j.bus:
			return corrupt("the segment belongs to another bus").In("%s", place)
		case s.previous != j.segments[i-1].before.Batch:
			return corrupt("the segment before this one is missing, with messages up to %d", s.before.Sequence).In("%s", place)
		}
	}
	return nil
}

// findEnd checks the last segment, and returns where its sound batches end.
func (j *Journal) findEnd(vouched uint64) (landmark, error) {
	r := &Reader{journal: j}
	if err := r.enter(j.active, landmark{segmentHeaderSize, j.active.before}); err != nil {
		return landmark{}, err
	}
	defer r.Close()
	var err error
	for err == nil {
		_, err = r.next()
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, errDamaged) {
		return landmark{}, err
	}
	tail, err := r.tornTail(vouched)
	if len(tail) > 0 {
		err = j.setAside(tail, r.at)
	}
	if last := int64(r.page.Offset); err == nil && last > 0 {
		err = rewriteUnsynced(r.file, last, r.at.offset)
	}
	return r.at, err
}

// rewriteUnsynced writes again whatever the batch at last does not know to be synced. After a
// failed sync Linux keeps those pages readable but counts them as written, so no sync would store them.
func rewriteUnsynced(file disk.File, last, end int64) error {
	h := make(header, batchHeaderSize)
	if _, err := file.ReadAt(h, last); err != nil {
		return err
	}
	from := min(h.synced(), last)
	_, err := io.Copy(io.NewOffsetWriter(file, from), io.NewSectionReader(file, from, end-from))
	if errors.Is(err, disk.ErrFull) {
		return nil // a file system that copies on write has no room for it, and the bus must still start
	}
	return err
}

// tornTail returns the unfinished write that lies where the last segment's
// sound batches end, if any. If something vouches for it, it is damage.
func (r *Reader) tornTail(vouched uint64) ([]byte, error) {
	tail, err := r.rest()
	if err != nil {
		return nil, err
	}
	if _, synced := r.lookPast(tail); synced > r.at.offset || r.at.before.Batch < vouched {
		return nil, r.describeDamage()
	}
	return bytes.TrimRight(tail, "\x00"), nil
}

// lookPast searches the bytes from a damaged batch on for sound headers. It
// returns the sequence number just before the first, and the highest synced mark.
func (r *Reader) lookPast(rest []byte) (sequenceBefore uint64, synced int64) {
	for i := 1; i < len(rest); i++ {
		skip := bytes.Index(rest[i:], []byte(batchMagic))
		if skip < 0 {
			break
		}
		i += skip
		if h := header(rest[i:]); h.sealed(r.segment.salt, r.at.offset+int64(i)) {
			sequenceBefore = cmp.Or(sequenceBefore, h.before().Sequence)
			synced = max(synced, h.synced())
		}
	}
	return sequenceBefore, synced
}

const tornSuffix = ".torn"

func (j *Journal) setAside(tail []byte, at landmark) error {
	name := fmt.Sprintf("%020d-%d%s", at.before.Batch+1, time.Now().Unix(), tornSuffix)
	err := disk.WriteWhole(j.folder, name, func(w io.Writer) error {
		_, err := w.Write(tail)
		return err
	})
	if errors.Is(err, disk.ErrFull) && j.reserve.spent.Load() {
		// Nothing in it was promised to survive, and cutting it off makes room to start.
		j.options.Logger.Warn("dropped an unfinished write at the journal's end, with no room to keep it",
			"afterSequence", at.before.Sequence, "bytes", len(tail))
		return nil
	}
	if err == nil {
		j.options.Logger.Warn("set aside an unfinished write at the journal's end",
			"afterSequence", at.before.Sequence, "bytes", len(tail), "file", j.folder.Path(name))
	}
	return err
}
