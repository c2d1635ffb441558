package journal

import (
	"encoding/binary"
	"hash/crc32"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A batch on disk is this header, the records, then the notes.
//
//	 0  magic        "OBAT"
//	 4  u32 seal     checksum of bytes 8-51, salted by the segment and the offset
//	 8  u32 synced   how far this segment was synced when the batch was written
//	12  u32 checksum of the records, the notes, and then bytes 16-47
//	16  u32 previous batch's checksum
//	20  u32 record count
//	24  u32 records' size
//	28  u32 notes' size
//	32  u64 batch number, from 1
//	40  u64 first sequence number
//	48  u32 records' size as stored, which is less if they are packed
const (
	batchMagic      = "OBAT"
	batchHeaderSize = 52
)

// Tip is the journal's state just after one batch.
type Tip struct {
	Batch    uint64
	Sequence uint64 // of the latest record
	Checksum uint32
}

// Batch is the unit that is stored whole or not at all.
type Batch struct {
	Tip
	Before  Tip
	Records []byte
	// Notes is what the sequencer keeps beside the records. The journal does not read it.
	Notes []byte

	saved int // by packing
}

// Size returns the bytes that the batch takes on the disk.
func (b *Batch) Size() int64 { return int64(batchHeaderSize + len(b.Records) + len(b.Notes) - b.saved) }

// Body returns the records and then the notes, which always lie together.
func (b *Batch) Body() []byte { return b.Records[:len(b.Records)+len(b.Notes)] }

// header is the bytes of a batch, or at least of its header.
type header []byte

func (h header) sealFor(salt uint32, offset int64) uint32 {
	return crc32.Update(salt^uint32(offset), castagnoli, h[8:batchHeaderSize])
}

func (h header) seal(salt uint32, offset, synced int64) {
	le.PutUint32(h[8:], uint32(synced))
	le.PutUint32(h[4:], h.sealFor(salt, offset))
}

// sealed tells a real header from damage, and from a payload that imitates one.
func (h header) sealed(salt uint32, offset int64) bool {
	return len(h) >= batchHeaderSize && string(h[:4]) == batchMagic && le.Uint32(h[4:]) == h.sealFor(salt, offset)
}

func (h header) synced() int64      { return int64(le.Uint32(h[8:])) }
func (h header) count() uint64      { return uint64(le.Uint32(h[20:])) }
func (h header) recordsEnd() int    { return batchHeaderSize + h.recordsSize() }
func (h header) recordsSize() int   { return int(le.Uint32(h[24:])) }
func (h header) storedRecords() int { return int(le.Uint32(h[48:])) }
func (h header) packed() bool       { return h.storedRecords() != h.recordsSize() }
func (h header) storedSize() int    { return h.size() - h.recordsSize() + h.storedRecords() }
func (h header) size() int          { return h.recordsEnd() + int(le.Uint32(h[28:])) }
func (h header) intact() bool       { return h.checksum(0, 0) == le.Uint32(h[12:]) }
func (h header) before() (t Tip) {
	return Tip{le.Uint64(h[32:]) - 1, le.Uint64(h[40:]) - 1, le.Uint32(h[16:])}
}
func (h header) after() (tip Tip) {
	return Tip{le.Uint64(h[32:]), le.Uint64(h[40:]) - 1 + h.count(), le.Uint32(h[12:])}
}

// checksum goes on from that of the body's first bytes.
func (h header) checksum(sum uint32, summed int) uint32 {
	return crc32.Update(crc32.Update(sum, castagnoli, h[batchHeaderSize+summed:h.size()]), castagnoli, h[16:48])
}

func (h header) batch() Batch {
	return Batch{h.after(), h.before(), h[batchHeaderSize:h.recordsEnd()], h[h.recordsEnd():h.size()], h.size() - h.storedSize()}
}
