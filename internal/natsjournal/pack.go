package natsjournal

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
)

// NATS pays for each byte many times over, so a batch's body is packed. Unpacked from S2, it is:
//
//	pages, each a u32 with the size of its records, and those as wire.Pack leaves them
//	a u32 that is 0
//	the rest of the body
const (
	// A page stays in the processor's cache between being unpacked and being added to a draft.
	pageBytes    = 64 << 10
	worthPacking = 1 << 10
	// A larger body is left as it is, since no beat goes out while one is packed. Nor is more memory kept for the next.
	mostScratch = 8 << 20
)

// packer holds the memory for packing or unpacking one batch at a time.
type packer struct{ block, result []byte }

// sized returns so many bytes, in scratch's memory if that is fit to keep.
func sized(scratch []byte, size int) []byte {
	if cap(scratch) > mostScratch {
		scratch = nil
	}
	return slices.Grow(scratch[:0], size)[:size]
}

// blockRoom allows for the pages' sizes: any two pages in a row hold more than pageBytes.
func blockRoom(bodySize int) int { return wire.PackedRoom(bodySize) + 4*(2*bodySize/pageBytes+2) }

// pack returns a batch's body, packed if that makes it smaller. It is valid until the next call.
func (p *packer) pack(batch *journal.Batch) (_ []byte, packed bool) {
	body := batch.Body()
	if len(body) < worthPacking || len(body) > mostScratch {
		return body, false
	}
	p.block = sized(p.block, blockRoom(len(body)))
	end, done := 0, 0
	for more := true; more; {
		written, read := wire.Pack(p.block[end+4:], batch.Records[done:], pageBytes)
		le.PutUint32(p.block[end:], uint32(read))
		end, done, more = end+4+written, done+read, read > 0
	}
	p.block = append(p.block[:end], body[done:]...)
	if p.result = s2.Encode(sized(p.result, s2.MaxEncodedLen(len(p.block))), p.block); len(p.result) >= len(body) {
		return body, false
	}
	return p.result, true
}

// unpack adds what was packed to an empty draft, and reports whether that made sense. The batch's checksum has the last word.
func (p *packer) unpack(packed []byte, recordsSize int, into *journal.Draft) bool {
	size, err := s2.DecodedLen(packed)
	if err != nil || size > blockRoom(mostScratch) {
		return false
	}
	if p.block, err = s2.Decode(sized(p.block, size), packed); err != nil || uint(recordsSize) > mostScratch {
		return false
	}
	for rest := p.block; len(rest) >= 4 && le.Uint32(rest) <= uint32(recordsSize); recordsSize -= len(p.result) {
		if p.result = sized(p.result, int(le.Uint32(rest))); len(p.result) == 0 {
			return addPlain(rest[4:], recordsSize, into)
		}
		var sound bool
		if rest, sound = wire.Unpack(p.result, rest[4:]); !sound {
			break
		}
		into.Add(p.result, 0)
	}
	return false
}

// addPlain adds records and then notes to a draft.
func addPlain(body []byte, recordsSize int, into *journal.Draft) bool {
	if uint(recordsSize) > uint(len(body)) {
		return false
	}
	into.Add(body[:recordsSize], 0)
	into.Notes = append(into.Notes, body[recordsSize:]...)
	return true
}
