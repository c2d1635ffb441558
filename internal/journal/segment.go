package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A segment file is this header, then batches.
//
//	 0  magic "ORDOJRNL"
//	 8  u32 format version
//	12  u32 salt for the batches' seals
//	16  u64 bus id
//	24  u64 batch number,
//	32  u64 sequence number and
//	40  u32 checksum of the batch before this segment
//	44  u64 the same batch number of the previous segment
//	52  u32 checksum of bytes 0-51
const (
	segmentMagic      = "ORDOJRNL"
	segmentVersion    = 2
	segmentHeaderSize = 56
	segmentSuffix     = ".journal"

	// landmarkGap is the most that a reader walks to find its start.
	landmarkGap = 256 << 10
)

type segment struct {
	name     string
	salt     uint32
	bus      uint64
	before   Tip
	previous uint64
	end      atomic.Int64 // just past its last whole batch

	pins    int // extents that have yet to copy it; guarded by the journal's segmentsMu
	trimmed atomic.Bool

	mu        sync.Mutex
	readers   map[*Reader]disk.File
	landmarks []landmark // learned while writing or reading; never stored
}

// landmark is a place where a batch starts.
type landmark struct {
	offset int64
	before Tip
}

// Numbered reports whether a name is twenty digits and a suffix, as Ordo's files are. It must leave all others alone.
func Numbered(name, suffix string) bool {
	number, found := strings.CutSuffix(name, suffix)
	return found && len(number) == 20 && strings.Trim(number, "0123456789") == ""
}

// IsSegment reports whether a file's name is a segment's.
func IsSegment(name string) bool { return Numbered(name, segmentSuffix) }

func segmentAfter(t Tip) string { return fmt.Sprintf("%020d%s", t.Batch+1, segmentSuffix) }

func createSegment(folder disk.Folder, bus uint64, before Tip, previous uint64) (*segment, error) {
	s := &segment{
		name: segmentAfter(before),
		salt: rand.Uint32(), bus: bus, before: before, previous: previous,
	}
	s.end.Store(segmentHeaderSize)
	h := le.AppendUint32(le.AppendUint32([]byte(segmentMagic), segmentVersion), s.salt)
	h = le.AppendUint64(le.AppendUint64(le.AppendUint64(h, bus), before.Batch), before.Sequence)
	h = le.AppendUint64(le.AppendUint32(h, before.Checksum), previous)
	h = le.AppendUint32(h, crc32.Checksum(h, castagnoli))
	return s, disk.WriteWhole(folder, s.name, func(w io.Writer) error {
		_, err := w.Write(h)
		return err
	})
}

// loadSegment reads a segment's header, and takes the file's size as its end.
func loadSegment(folder disk.Folder, name string) (*segment, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	h := make([]byte, segmentHeaderSize)
	if _, err := file.ReadAt(h, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// Only the magic and the version are sure to stay where they are. If ours makes the checksum match, the version is what was damaged.
	version := le.Uint32(h[8:])
	le.PutUint32(h[8:], segmentVersion)
	if matches := le.Uint32(h[52:]) == crc32.Checksum(h[:52], castagnoli); string(h[:8]) != segmentMagic || matches != (version == segmentVersion) || version == 0 {
		return nil, corrupt("the segment's header is damaged").In("%s", folder.Path(name))
	}
	if version != segmentVersion {
		return nil, problem.New(problem.Storage, "the segment has format %d, and this Ordo reads format %d", version, segmentVersion).
			In("%s", folder.Path(name)).Fix("run the Ordo that wrote it")
	}
	s := &segment{
		name: name, salt: le.Uint32(h[12:]), bus: le.Uint64(h[16:]),
		before: Tip{le.Uint64(h[24:]), le.Uint64(h[32:]), le.Uint32(h[40:])}, previous: le.Uint64(h[44:]),
	}
	if name != segmentAfter(s.before) {
		return nil, corrupt("the segment was made under the name %s", segmentAfter(s.before)).In("%s", folder.Path(name))
	}
	size, err := file.Size()
	if size > math.MaxUint32 { // offsets have 32 bits
		return nil, corrupt("the segment has %d bytes, which is more than any can", size).In("%s", folder.Path(name))
	}
	s.end.Store(size)
	return s, err
}

func corrupt(format string, args ...any) *problem.Problem {
	return problem.New(problem.Corrupt, format, args...).Fix("restore the data folder from a backup")
}

// note remembers a batch's start if it is far enough past the last one known.
func (s *segment) note(at landmark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := int64(0)
	if len(s.landmarks) > 0 {
		last = s.landmarks[len(s.landmarks)-1].offset
	}
	if at.offset >= last+landmarkGap {
		s.landmarks = append(s.landmarks, at)
	}
}

// landmarkBefore returns the last known place with a record numbered below sequence still ahead.
func (s *segment) landmarkBefore(sequence uint64) landmark {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := sort.Search(len(s.landmarks), func(i int) bool { return s.landmarks[i].before.Sequence+1 >= sequence })
	if i == 0 {
		return landmark{segmentHeaderSize, s.before}
	}
	return s.landmarks[i-1]
}
