package natsjournal

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
)

// NATS pays for each byte many times over, so a batch's body is packed. Unpacked from S2, it is:
//
//	each record without its header, and then the notes
//	for each record, how its header's eight words differ from the one before's:
//	  a byte with a bit for each that does, and those differences as signed varints
//	u32 where the differences start
//
// Records that cannot be told apart lie whole before the notes.
const (
	headerWords  = wire.HeaderSize / 8
	worthPacking = 1 << 10
	// A larger body is left as it is, since no beat goes out while one is packed. Nor is more memory kept for the next.
	mostScratch = 8 << 20
)

// packer holds the memory for packing or unpacking one batch at a time.
type packer struct{ split, packed []byte }

func emptied(scratch []byte, need int) []byte {
	if cap(scratch) > mostScratch {
		scratch = nil
	}
	return slices.Grow(scratch[:0], need)
}

// pack returns a batch's body, packed if that makes it smaller. It is valid until the next call.
func (p *packer) pack(batch *journal.Batch) (_ []byte, packed bool) {
	body := batch.Body()
	if len(body) < worthPacking || len(body) > mostScratch {
		return body, false
	}
	split, differences, records := emptied(p.split, len(body)), emptied(p.packed, 0), batch.Records
	var before [headerWords]uint64
	for len(records) >= wire.HeaderSize {
		size := int(le.Uint32(records))
		if size < wire.HeaderSize || size > len(records) {
			break
		}
		mask := len(differences)
		differences = append(differences, 0)
		for i := range before {
			if word := le.Uint64(records[8*i:]); word != before[i] {
				differences[mask] |= 1 << i
				differences, before[i] = binary.AppendVarint(differences, int64(word-before[i])), word
			}
		}
		split, records = append(split, records[wire.HeaderSize:size]...), records[size:]
	}
	split = append(append(split, records...), batch.Notes...)
	p.split = le.AppendUint32(append(split, differences...), uint32(len(split)))
	p.packed = emptied(differences, s2.MaxEncodedLen(len(p.split)))
	if p.packed = s2.Encode(p.packed[:cap(p.packed)], p.split); len(p.packed) >= len(body) {
		return body, false
	}
	return p.packed, true
}

// unpack adds what was packed to an empty draft, and reports whether that made sense. The batch's checksum has the last word.
func (p *packer) unpack(packed []byte, recordsSize int, into *journal.Draft) bool {
	// Differences take less than twice as much as the headers.
	const mostSplit = 2 * mostScratch
	size, err := s2.DecodedLen(packed)
	if err != nil || size < 4 || size > mostSplit {
		return false
	}
	if p.split, err = s2.Decode(emptied(p.split, size), packed); err != nil || int64(le.Uint32(p.split[size-4:])) > int64(size-4) {
		return false
	}
	end := le.Uint32(p.split[size-4:])
	rest, differences := p.split[:end], p.split[end:size-4]
	var header [wire.HeaderSize]byte
	for len(differences) > 0 {
		mask := differences[0]
		differences = differences[1:]
		for i := range headerWords {
			if mask&(1<<i) != 0 {
				difference, n := binary.Varint(differences)
				if n <= 0 {
					return false
				}
				le.PutUint64(header[8*i:], le.Uint64(header[8*i:])+uint64(difference))
				differences = differences[n:]
			}
		}
		size := int(le.Uint32(header[:]))
		if recordsSize -= size; size < wire.HeaderSize || size-wire.HeaderSize > len(rest) || recordsSize < 0 {
			return false
		}
		into.Add(header[:], 0)
		into.Add(rest[:size-wire.HeaderSize], 0)
		rest = rest[size-wire.HeaderSize:]
	}
	return addPlain(rest, recordsSize, into)
}

// addPlain adds records and then notes to a draft.
func addPlain(body []byte, recordsSize int, into *journal.Draft) bool {
	if recordsSize > len(body) {
		return false
	}
	into.Add(body[:recordsSize], 0)
	into.Notes = append(into.Notes, body[recordsSize:]...)
	return true
}
