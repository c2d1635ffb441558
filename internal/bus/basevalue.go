package bus

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sort"
	"sync"

	"github.com/ordo-bus/ordo/internal/wire"
)

// baseDirectory says where each block of the base's records lies. It is made when it is first needed.
type baseDirectory struct {
	mu     sync.Mutex
	of     string
	blocks []baseBlock
}

type baseBlock struct {
	first        uint64
	offset, size int64
}

const checksumBytes = 4

// Base returns the last message that retention has taken, and when it was sequenced; zeros if there is none.
func (b *Store) Base() (sequence uint64, nanoTime int64) {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	return b.base.tip.Sequence, b.base.lastTime
}

// BaseValue returns a message that has left the journal, if the base still has it as its topic's value.
func (b *Store) BaseValue(sequence uint64) (wire.Record, error) {
	for base := b.currentBase(); ; {
		r, err := b.valueIn(base, sequence)
		if err == nil {
			return r, nil
		}
		tried := base
		if base = b.currentBase(); base == tried {
			return nil, base.damaged(b.folder, err)
		}
	}
}

func (b *Store) valueIn(base snapshot, sequence uint64) (wire.Record, error) {
	if base.name == "" {
		return nil, nil
	}
	file, err := b.folder.Open(base.name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	blocks, err := b.directory.load(base.name, file)
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].first > sequence }) - 1
	if err != nil || i < 0 {
		return nil, err
	}
	// The checksum that ends the block before is this one's seed.
	raw := make([]byte, checksumBytes+blocks[i].size)
	if _, err := file.ReadAt(raw, blocks[i].offset-checksumBytes); err != nil {
		return nil, err
	}
	covered, sum := raw[checksumBytes+wire.FrameHeaderSize-1:len(raw)-checksumBytes], raw[len(raw)-checksumBytes:]
	if crc32.Update(binary.LittleEndian.Uint32(raw), castagnoli, covered) != binary.LittleEndian.Uint32(sum) {
		return nil, errors.New("a block does not match its checksum")
	}
	for r := range wire.Records(covered[1:]) {
		if r.Sequence() == sequence {
			return append(wire.Record(nil), r...), nil
		}
	}
	return nil, nil
}

func (d *baseDirectory) load(name string, file io.ReaderAt) ([]baseBlock, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.of == name {
		return d.blocks, nil
	}
	var blocks []baseBlock
	start := make([]byte, wire.FrameHeaderSize+wire.HeaderSize)
	for offset := int64(0); ; {
		n, err := file.ReadAt(start, offset)
		if n < wire.FrameHeaderSize {
			return nil, err
		}
		size := wire.FrameHeaderSize + int64(binary.LittleEndian.Uint32(start))
		switch wire.Kind(start[wire.FrameHeaderSize-1]) {
		case blockEnd:
			d.of, d.blocks = name, blocks
			return blocks, nil
		case blockRecords:
			if size < int64(len(start)) {
				return nil, errors.New("a block is cut short")
			}
			blocks = append(blocks, baseBlock{wire.Record(start[wire.FrameHeaderSize:]).Sequence(), offset, size})
		}
		offset += size
	}
}
