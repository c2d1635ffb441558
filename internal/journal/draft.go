package journal

import (
	"hash/crc32"

	"github.com/ordo-bus/ordo/internal/disk"
)

// Draft is a batch being filled. It can be used again after Reset. Its Records
// may be read while it is being appended.
type Draft struct {
	Notes  []byte
	buf    []byte // room for the header, then the records
	count  uint64
	sum    uint32 // of the first summed bytes of records
	summed int
	raw    []byte // as last encoded; buf's memory, unless the notes outgrew it

	// The batch starts as far into memory as it is expected to into a block, so that the device can read it there.
	memory []byte
	skew   int

	written written // set if a tail is to have raw
}

// Add copies in count stamped records.
func (d *Draft) Add(records []byte, count uint64) {
	const slack = batchHeaderSize + 2*disk.BlockBytes // for more notes, and the rest of the last block
	if more := len(records) + len(d.Notes) + slack; more > cap(d.buf)-len(d.buf) {
		d.memory = disk.Memory(max(d.skew+len(d.buf)+more, 2*len(d.memory)))
		d.buf = append(d.memory[d.skew:d.skew], d.buf...)
	}
	d.buf = append(withHeaderRoom(d.buf), records...)
	d.count += count
	const worthSumming = 8 << 10 // now, while they are in the processor's cache and the disk is not waiting
	if fresh := d.Records()[d.summed:]; len(fresh) >= worthSumming {
		d.sum, d.summed = crc32.Update(d.sum, castagnoli, fresh), d.summed+len(fresh)
	}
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
	memory := d.memory
	if len(memory) > mostKept {
		memory = nil
	} else if d.written.tail != nil {
		memory = d.written.tail.exchange(d.written)
	}
	*d = Draft{Notes: d.Notes[:0], memory: memory, buf: memory[:0]}
}

// Expect tells the journal that an empty draft will be appended after another, which is full and is the next.
// That spares it a copy, and does no harm if it turns out wrong.
func (j *Journal) Expect(empty, next *Draft) {
	end := j.end.Load()
	if end >= j.options.SegmentBytes {
		end = segmentHeaderSize
	}
	if next.Size() > 0 {
		end += int64(batchHeaderSize + next.Size())
	}
	if empty.skew = int(end % disk.BlockBytes); end >= j.options.SegmentBytes {
		empty.skew = segmentHeaderSize
	}
	if empty.memory != nil {
		empty.buf = empty.memory[empty.skew:empty.skew]
	}
}

// inPlace returns the blocks of memory that raw lies in, if it lies there as it will at an offset.
func (d *Draft) inPlace(offset int64) []byte {
	end := d.skew + len(d.raw)
	if int64(d.skew) != offset%disk.BlockBytes || end > len(d.memory) || &d.raw[0] != &d.memory[d.skew] {
		return nil
	}
	return d.memory[:wholeBlocks(end)]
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
	le.PutUint32(raw[12:], header(raw).checksum(d.sum, d.summed))
	return header(raw).batch(), raw
}
