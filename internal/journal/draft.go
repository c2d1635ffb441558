package journal

import "github.com/ordo-bus/ordo/internal/disk"

// Draft is a batch being filled. It can be used again after Reset. Its Records
// may be read while it is being appended.
type Draft struct {
	Notes []byte
	buffer
	count uint64
	raw   []byte // as last encoded; the buffer's memory, unless the notes outgrew it

	// The first summed bytes of records have this checksum. They are packed too, unless that was given up.
	sum    uint32
	summed int
	plain  bool
	packed buffer
	pages  []pageEnd

	written written // set if a tail is to have raw
}

// buffer is room for a batch's header, and then its body. It starts as far into its memory
// as the batch is expected to into a block, so that the device can read it there.
type buffer struct {
	memory, buf []byte
	skew        int
}

func (b *buffer) body() []byte { return b.buf[min(batchHeaderSize, len(b.buf)):] }

// reserve makes room for so many more bytes of body.
func (b *buffer) reserve(more int) {
	more += batchHeaderSize + 2*disk.BlockBytes // for more notes, and the rest of the last block
	if more > cap(b.buf)-len(b.buf) {
		b.memory = disk.Memory(max(b.skew+len(b.buf)+more, 2*len(b.memory)))
		b.buf = append(b.memory[b.skew:b.skew], b.buf...)
	}
	b.buf = b.buf[:max(len(b.buf), batchHeaderSize)]
}

// with returns the header's room, the body and then the notes. It changes nothing that body returns.
func (b *buffer) with(notes []byte) header {
	if cap(b.buf) < batchHeaderSize {
		return append(make([]byte, batchHeaderSize), notes...)
	}
	return append(b.buf[:max(len(b.buf), batchHeaderSize)], notes...)
}

// emptyBuffer keeps memory, unless a rare large message grew it.
func emptyBuffer(memory []byte, skew int) buffer {
	if memory == nil || len(memory) > mostKeptBytes {
		return buffer{skew: skew}
	}
	return buffer{memory, memory[skew:skew], skew}
}

const mostKeptBytes = 8 << 20

// blocksOf returns the blocks of memory that a batch lies in, if it lies there as it will at an offset.
func (b *buffer) blocksOf(stored []byte, offset int64) []byte {
	end := b.skew + len(stored)
	if int64(b.skew) != offset%disk.BlockBytes || end > len(b.memory) || &stored[0] != &b.memory[b.skew] {
		return nil
	}
	return b.memory[:wholeBlocks(end)]
}

// Add copies in count stamped records.
func (d *Draft) Add(records []byte, count uint64) {
	d.reserve(len(records) + len(d.Notes))
	d.buf, d.count = append(d.buf, records...), d.count+count
	d.digest(false)
}

// Records returns those added so far.
func (d *Draft) Records() []byte { return d.body() }

// Size returns the bytes added so far.
func (d *Draft) Size() int { return len(d.Records()) + len(d.Notes) }

// Reset empties the draft, keeping its memory.
func (d *Draft) Reset() {
	own := draftMemory{d.memory, d.pages}
	// A tail counts and returns only the draft's memory, so it gets no batch whose notes outgrew that.
	if d.written.tail != nil && len(d.written.raw) <= cap(d.buf) && len(d.memory) <= mostKeptBytes {
		own = d.written.tail.exchange(d.written, own)
	}
	*d = Draft{Notes: d.Notes[:0], buffer: emptyBuffer(own.memory, 0), packed: emptyBuffer(d.packed.memory, 0), pages: own.pages[:0]}
}

// Expect tells the journal that an empty draft will be appended after another, which is full and is the next.
// That spares it a copy, and does no harm if it turns out wrong.
func (j *Journal) Expect(empty, next *Draft) {
	end := j.end.Load()
	if end >= j.options.SegmentBytes {
		end = segmentHeaderSize
	}
	if next.Size() > 0 {
		end += int64(batchHeaderSize + len(next.finish().body()) + len(next.Notes))
	}
	if end >= j.options.SegmentBytes {
		end = segmentHeaderSize
	}
	skew := int(end % disk.BlockBytes)
	empty.buffer, empty.packed = emptyBuffer(empty.memory, skew), emptyBuffer(empty.packed.memory, skew)
}

// After returns the batch that the draft would be after a tip. It shares the draft's memory.
func (d *Draft) After(tip Tip) Batch { return d.encode(tip).batch() }

// encode returns the batch that follows after, unpacked and without its seal.
func (d *Draft) encode(after Tip) header {
	if h := header(d.raw); len(h) == batchHeaderSize+d.Size() && h.before() == after && h.count() == d.count {
		return h // a draft only grows, so it is as it was for After
	}
	stored, h := d.finish(), d.with(d.Notes)
	copy(h, batchMagic)
	le.PutUint32(h[16:], after.Checksum)
	le.PutUint32(h[20:], uint32(d.count))
	le.PutUint32(h[24:], uint32(len(d.Records())))
	le.PutUint32(h[28:], uint32(len(d.Notes)))
	le.PutUint64(h[32:], after.Batch+1)
	le.PutUint64(h[40:], after.Sequence+1)
	le.PutUint32(h[48:], uint32(len(stored.body())))
	le.PutUint32(h[12:], h.checksum(d.sum, d.summed))
	d.raw = h
	return h
}

// stored returns the encoded batch as it goes on the disk, and the buffer that it was made in.
func (d *Draft) stored() (header, *buffer) {
	if !header(d.raw).packed() {
		return d.raw, &d.buffer
	}
	h := d.packed.with(d.Notes)
	copy(h, d.raw[:batchHeaderSize])
	return h, &d.packed
}
