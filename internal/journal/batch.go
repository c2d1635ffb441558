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
//	 4  u32 seal     checksum of bytes 8-47, salted by the segment and the offset
//	 8  u32 synced   how far this segment was synced when the batch was written
//	12  u32 checksum of bytes 16 to the batch's end
//	16  u32 previous batch's checksum
//	20  u32 record count
//	24  u32 records' size
//	28  u32 notes' size
//	32  u64 batch number, from 1
//	40  u64 first sequence number
const (
	batchMagic      = "OBAT"
	batchHeaderSize = 48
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
}

// Size returns the bytes that the batch takes on the disk.
func (b *Batch) Size() int64 { return int64(batchHeaderSize + len(b.Records) + len(b.Notes)) }

// Body returns the records and then the notes, which always lie together.
func (b *Batch) Body() []byte { return b.Records[:len(b.Records)+len(b.Notes)] }

// Draft is a batch being filled. It can be used again after Reset. Its Records
// may be read while it is being appended.
type Draft struct {
	Notes []byte
	buf   []byte // room for the header, then the records
	count uint64
	raw   []byte // as last encoded; buf's memory, unless the notes outgrew it

	written written // set if a tail is to have raw
}

// Add copies in count stamped records.
func (d *Draft) Add(records []byte, count uint64) {
	d.buf = append(withHeaderRoom(d.buf), records...)
	d.count += count
}

func withHeaderRoom(buf []byte) []byte {
	if len(buf) == 0 {
		return append(buf, make([]byte, batchHeaderSize)...)
	}
	return buf
}

// Records returns those added so far.
func (d *Draft) Records() []byte { return d.buf[min(batchHeaderSize, len(d.buf)):] }

// Size returns the bytes added so far.
func (d *Draft) Size() int { return len(d.Records()) + len(d.Notes) }

// Reset empties the draft, keeping its memory unless a rare large message grew it.
func (d *Draft) Reset() {
	const mostKept = 8 << 20
	if w := d.written; w.tail != nil && cap(w.raw) <= mostKept {
		d.buf = w.tail.exchange(w)
	} else if cap(d.raw) > cap(d.buf) {
		d.buf = d.raw
	}
	if cap(d.buf) > mostKept {
		d.buf = nil
	}
	*d = Draft{Notes: d.Notes[:0], buf: d.buf[:0]}
}

// After returns the batch that the draft would be after a tip. It shares the draft's memory.
func (d *Draft) After(tip Tip) Batch {
	batch, _ := d.encode(tip)
	return batch
}

// encode returns the batch that follows after, and its bytes without the seal.
func (d *Draft) encode(after Tip) (Batch, []byte) {
	if h := header(d.raw); len(h) == batchHeaderSize+d.Size() && h.before() == after && h.count() == d.count {
		return h.batch(), h // a draft only grows, so it is as it was for After
	}
	d.raw = append(withHeaderRoom(d.buf), d.Notes...)
	raw, recordsEnd := d.raw, len(d.raw)-len(d.Notes)
	copy(raw, batchMagic)
	le.PutUint32(raw[16:], after.Checksum)
	le.PutUint32(raw[20:], uint32(d.count))
	le.PutUint32(raw[24:], uint32(recordsEnd-batchHeaderSize))
	le.PutUint32(raw[28:], uint32(len(d.Notes)))
	le.PutUint64(raw[32:], after.Batch+1)
	le.PutUint64(raw[40:], after.Sequence+1)
	le.PutUint32(raw[12:], crc32.Checksum(raw[16:], castagnoli))
	return header(raw).batch(), raw
}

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

func (h header) synced() int64   { return int64(le.Uint32(h[8:])) }
func (h header) count() uint64   { return uint64(le.Uint32(h[20:])) }
func (h header) recordsEnd() int { return batchHeaderSize + int(le.Uint32(h[24:])) }
func (h header) size() int       { return h.recordsEnd() + int(le.Uint32(h[28:])) }
func (h header) intact() bool    { return crc32.Checksum(h[16:h.size()], castagnoli) == le.Uint32(h[12:]) }
func (h header) before() (t Tip) {
	return Tip{le.Uint64(h[32:]) - 1, le.Uint64(h[40:]) - 1, le.Uint32(h[16:])}
}
func (h header) after() (tip Tip) {
	return Tip{le.Uint64(h[32:]), le.Uint64(h[40:]) - 1 + h.count(), le.Uint32(h[12:])}
}

func (h header) batch() Batch {
	return Batch{h.after(), h.before(), h[batchHeaderSize:h.recordsEnd()], h[h.recordsEnd():h.size()]}
}
