package journal

import (
	"hash/crc32"
	"slices"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Under load the disk is what limits the bus, and a third of a small record is
// header. So a large batch's records are stored packed, in pages that can each
// be read alone:
//
//	u32 checksum of the batch's records before the page
//	u32 size of its records
//	    the records, as wire.Pack leaves them
const (
	// PageBytes is about how much is read to find one message.
	PageBytes      = 16 << 10
	pageHeaderSize = 8

	// At best a byte stands for eight words.
	mostShrinkage = 64
	// Packing is given up at a record this large, or if it does not save an eighth of this much.
	largestPacked, packingTrial = 1 << 20, 128 << 10
)

// pageEnd is where a packed page ends, in the batch's records and in what is stored of them.
type pageEnd struct {
	records, stored int
	checksum        uint32 // of the records up to there
}

// digest checksums and packs the records that have been added, while they are in the processor's
// cache and the disk is not waiting. Unless all is set, it leaves less than a page for later.
func (d *Draft) digest(all bool) {
	records := d.Records()
	if len(records) < disk.BulkBytes {
		return
	}
	for left := records[d.summed:]; len(left) >= PageBytes || all && len(left) > 0; left = records[d.summed:] {
		if d.plain {
			d.sum, d.summed = crc32.Update(d.sum, castagnoli, left), len(records)
		} else if d.packPage(left[:min(len(left), largestPacked)]) {
			d.plain = d.summed >= packingTrial && !d.packingPays()
		} else if d.plain = all || len(left) >= largestPacked; !d.plain {
			return // the rest of the record is yet to be added
		}
	}
}

func (d *Draft) packPage(records []byte) (packed bool) {
	if len(records) < wire.HeaderSize {
		return false
	}
	most := min(len(records), max(PageBytes, wire.Fixed(records).Size()))
	d.packed.reserve(pageHeaderSize + wire.PackedRoom(most) + len(d.Notes))
	buf := d.packed.buf
	page := buf[len(buf):cap(buf)]
	written, read := wire.Pack(page[pageHeaderSize:], records, PageBytes)
	if read == 0 {
		return false
	}
	le.PutUint32(page, d.sum)
	le.PutUint32(page[4:], uint32(read))
	d.packed.buf = buf[:len(buf)+pageHeaderSize+written]
	d.sum, d.summed = crc32.Update(d.sum, castagnoli, records[:read]), d.summed+read
	d.pages = append(d.pages, pageEnd{d.summed, len(d.packed.body()), d.sum})
	return true
}

func (d *Draft) packingPays() bool { return len(d.packed.body()) <= d.summed-d.summed/8 }

// finish digests the rest, and returns the buffer that holds the records as they will be stored.
func (d *Draft) finish() *buffer {
	if d.digest(true); d.plain || len(d.pages) == 0 || !d.packingPays() {
		return &d.buffer
	}
	return &d.packed
}

// unpack appends a packed batch's records to dst, and the ends of its pages to pages. The batch's checksum has the last word.
func (h header) unpack(dst []byte, pages []pageEnd) (_ []byte, _ []pageEnd, sound bool) {
	start, stored := len(dst), h[batchHeaderSize:batchHeaderSize+h.storedRecords()]
	var sum uint32
	for rest := []byte(stored); len(rest) > 0; {
		from := len(dst)
		if len(rest) < pageHeaderSize || le.Uint32(rest) != sum {
			return dst, pages, false
		}
		if dst, sum, rest, sound = unpackPage(dst, rest, h.recordsSize()-(from-start)); !sound {
			return dst, pages, false
		}
		pages = append(pages, pageEnd{len(dst) - start, len(stored) - len(rest), sum})
	}
	return dst, pages, len(dst)-start == h.recordsSize()
}

// unpackPage appends the records of the page that stored starts with, and returns the checksum up to their end.
func unpackPage(dst, stored []byte, mostBytes int) (_ []byte, sum uint32, rest []byte, sound bool) {
	if len(stored) < pageHeaderSize || int64(le.Uint32(stored[4:])) > int64(min(mostBytes, largestPacked)) {
		return dst, 0, nil, false
	}
	from, size := len(dst), int(le.Uint32(stored[4:]))
	dst = slices.Grow(dst, size)[:from+size]
	rest, sound = wire.Unpack(dst[from:], stored[pageHeaderSize:])
	return dst, crc32.Update(le.Uint32(stored), castagnoli, dst[from:]), rest, sound
}
