package lineage

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
)

// A volume's file is blocks. Each is 508 words, padded with zeros, and ends in
// a checksum. The head takes the first blocks, and each table starts a new one.
//
//	head  magic, version, words in the head, bus id, first and last message,
//	      the witness (segment, offset, batch, sequence number, checksum),
//	      each table's length in words, then the first row of each block of each
const (
	fileSuffix  = ".index"
	fileMagic   = 0x58444e49_4f44524f // ORDOINDX
	fileVersion = 3

	blockBytes, blockWords = 4096, 508
	fixedHeadWords         = 11 + int(tableCount)
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// file is a volume on the disk. Only its head is in memory.
type file struct {
	name        string
	source      disk.File
	bus         uint64
	first, last uint64
	witness     witness
	tables      [tableCount]storedTable
	blocks      int
}

type storedTable struct {
	firstBlock, words int
	fences            []uint64 // each block's first row
}

func fileName(first uint64) string { return fmt.Sprintf("%020d%s", first, fileSuffix) }

func blocksFor(words int) int { return (words + blockWords - 1) / blockWords }

// checksum differs by place, so that a block which lands elsewhere is noticed.
func checksum(block []byte, number int) uint32 {
	return crc32.Update(uint32(number), castagnoli, block[:blockBytes-4])
}

// writeFile stores a sealed draft.
func writeFile(folder disk.Folder, bus uint64, d *draft) error {
	w := d.witness
	head := []uint64{fileMagic, fileVersion, 0, bus, d.first, d.last, w.page.Segment, uint64(w.page.Offset), w.tip.Batch, w.tip.Sequence, uint64(w.tip.Checksum)}
	for _, words := range d.tables {
		head = append(head, uint64(len(words)))
	}
	for t, words := range d.tables {
		for rows := range slices.Chunk(words, blockWords) {
			head = append(head, rows[:tableID(t).width()]...)
		}
	}
	head[2] = uint64(len(head))
	return disk.WriteWarm(folder, fileName(d.first), func(to io.Writer) error {
		out, block, number := bufio.NewWriterSize(to, 64*blockBytes), make([]byte, blockBytes), 0
		for _, part := range append([][]uint64{head}, d.tables[:]...) {
			for words := range slices.Chunk(part, blockWords) {
				for i, word := range words {
					le.PutUint64(block[8*i:], word)
				}
				clear(block[8*len(words):])
				le.PutUint32(block[blockBytes-4:], checksum(block, number))
				_, _ = out.Write(block) // Flush has the error
				number++
			}
		}
		return out.Flush()
	})
}

// openFile reads a volume's head, and keeps the file open.
func openFile(folder disk.Folder, name string) (*file, error) {
	source, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	f := &file{name: name, source: source}
	if err := f.readHead(); err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return f, nil
}

func (f *file) readHead() error {
	head, err := f.readBlock(0)
	if err != nil {
		return err
	} else if head[0] != fileMagic || head[1] != fileVersion {
		return errors.New("it is not in this Ordo's format")
	}
	for f.blocks = 1; uint64(len(head)) < head[2]; f.blocks++ {
		more, err := f.readBlock(f.blocks)
		if err != nil {
			return err
		}
		head = append(head, more...)
	}
	f.bus, f.first, f.last = head[3], head[4], head[5]
	f.witness = witness{journal.Page{Segment: head[6], Offset: uint32(head[7])}, journal.Tip{Batch: head[8], Sequence: head[9], Checksum: uint32(head[10])}}
	fences := head[fixedHeadWords:]
	for t, words := range head[fixedHeadWords-int(tableCount) : fixedHeadWords] {
		if words > uint64(len(fences)/tableID(t).width()*blockWords) {
			return errors.New("its head is cut short")
		}
		blocks := blocksFor(int(words))
		size := blocks * tableID(t).width()
		f.tables[t] = storedTable{f.blocks, int(words), fences[:size]}
		f.blocks, fences = f.blocks+blocks, fences[size:]
	}
	if size, err := f.source.Size(); err != nil || size != f.size() {
		return errors.Join(err, fmt.Errorf("it has %d of its %d bytes", size, f.size()))
	}
	return nil
}

func (f *file) size() int64 { return int64(f.blocks) * blockBytes }

func (f *file) readBlock(number int) ([]uint64, error) {
	block := make([]byte, blockBytes)
	if _, err := f.source.ReadAt(block, int64(number)*blockBytes); err != nil {
		return nil, fmt.Errorf("block %d cannot be read: %w", number, err)
	}
	if le.Uint32(block[blockBytes-4:]) != checksum(block, number) {
		return nil, fmt.Errorf("block %d does not match its checksum", number)
	}
	words := make([]uint64, blockWords)
	for i := range words {
		words[i] = le.Uint64(block[8*i:])
	}
	return words, nil
}

func (f *file) span() (first, last uint64) { return f.first, f.last }

func (f *file) search(cache *blockCache, t tableID, past beyond) (before, after []uint64, _ error) {
	table := &f.tables[t]
	_, fence, count := split(table.fences, t.width(), past)
	if count == 0 {
		return nil, fence, nil
	}
	words, err := cache.block(f, table.firstBlock+count-1)
	if err != nil {
		return nil, nil, &damage{f, err}
	}
	if before, after, _ = split(words[:min(blockWords, table.words-(count-1)*blockWords)], t.width(), past); after == nil {
		after = fence
	}
	return before, after, nil
}

// damage says that a volume has to be made again.
type damage struct {
	file *file
	error
}

// blockCache keeps what one question has read of the index.
type blockCache map[blockName][]uint64

type blockName struct {
	file   *file
	number int
}

func (c *blockCache) block(f *file, number int) (words []uint64, err error) {
	const mostBlocks = 2048
	if words = (*c)[blockName{f, number}]; words != nil {
		return words, nil
	}
	if *c == nil || len(*c) >= mostBlocks {
		*c = blockCache{}
	}
	words, err = f.readBlock(number)
	(*c)[blockName{f, number}] = words
	return words, err
}
