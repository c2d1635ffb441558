package wire

import (
	"math"
	"math/bits"
)

// A record's header and sections are mostly those of the record before it, so
// the journal stores only where they differ. A packed record is:
//
//	a byte with a bit for each of the header's eight words that is not as expected,
//	a byte with a bit for each of those that is far out,
//	how far out each is, as an i16 or if far an i64,
//	the topic,
//	the sections' whole words in groups of eight, each as a byte with a bit for
//	  each word that the record before does not have there, and those words,
//	the rest of the sections, and the payload.
const headerWords = HeaderSize / 8

// noRecord comes before the first.
var noRecord [HeaderSize]byte

// The numbers in these words usually rise by one, unless they are 0.
const countingWords = 1<<(atSequence/8) | 1<<(atAppSequence/8) | 1<<(atCause/8)

func expectedWord(before *[HeaderSize]byte, i int) uint64 {
	word := le.Uint64(before[8*i:])
	return word + min(word, countingWords>>i&1)
}

// residue is how far out a word is. The last is read backwards, since its last byte changes most.
func residue(i int, word, expected uint64) uint64 {
	if i == headerWords-1 {
		return bits.ReverseBytes64(word) - bits.ReverseBytes64(expected)
	}
	return word - expected
}

func mended(i int, expected, residue uint64) uint64 {
	if i == headerWords-1 {
		return bits.ReverseBytes64(bits.ReverseBytes64(expected) + residue)
	}
	return expected + residue
}

// PackedRoom is the most that Pack needs for records of this size.
func PackedRoom(size int) int { return size + size/16 + HeaderSize }

// Pack writes to dst as many of the first records as fit in pageBytes, or else the first
// alone, and returns the bytes written and read. It stops where no whole record lies.
func Pack(dst, records []byte, pageBytes int) (written, read int) {
	before, sectionsBefore := &noRecord, []byte(nil)
	for len(records)-read >= HeaderSize {
		fixed := Fixed(records[read:])
		size, topicEnd, sectionsSize := fixed.Size(), fixed.topicEnd(), int(le.Uint32(fixed[atSectionsSize:]))
		if size > len(records)-read || size < topicEnd || uint(sectionsSize) > uint(size-topicEnd) || read > 0 && read+size > pageBytes {
			break
		}
		r, header := records[read:read+size], (*[HeaderSize]byte)(fixed)
		written += packHeader((*[HeaderSize + 2]byte)(dst[written:]), header, before)
		rest, sections := r[HeaderSize:], r[topicEnd:topicEnd+sectionsSize&^7]
		if len(sections) > 0 {
			written += copy(dst[written:], r[HeaderSize:topicEnd])
			written += packSections(dst[written:], sections, sectionsBefore)
			rest = r[topicEnd+len(sections):]
		}
		written += copy(dst[written:written+len(rest)], rest)
		before, sectionsBefore, read = header, sections, read+size
	}
	return written, read
}

func packHeader(dst *[HeaderSize + 2]byte, header, before *[HeaderSize]byte) (size int) {
	// Written out, since a loop takes twice as long.
	sizes := le.Uint64(header[0:]) - expectedWord(before, 0)
	sequence := le.Uint64(header[8:]) - expectedWord(before, 1)
	time := le.Uint64(header[16:]) - expectedWord(before, 2)
	appSequence := le.Uint64(header[24:]) - expectedWord(before, 3)
	published := le.Uint64(header[32:]) - expectedWord(before, 4)
	cause := le.Uint64(header[40:]) - expectedWord(before, 5)
	application := le.Uint64(header[48:]) - expectedWord(before, 6)
	parts := residue(7, le.Uint64(header[56:]), expectedWord(before, 7))
	if sizes|sequence|time|appSequence|cause|application|parts == 0 && published-1 < math.MaxInt16 {
		le.PutUint32(dst[:], 1<<(atPublished/8)|uint32(published)<<16)
		return 4
	}
	residues := [headerWords]uint64{sizes, sequence, time, appSequence, published, cause, application, parts}
	bit := func(i int) uint64 { return min(residues[i], 1) << i }
	differ := byte(bit(0) | bit(1) | bit(2) | bit(3) | bit(4) | bit(5) | bit(6) | bit(7))
	var far byte
	size = 2
	for left := differ; left != 0; left &= left - 1 {
		i := bits.TrailingZeros8(left) % headerWords
		by := residues[i]
		if le.PutUint64(dst[size:], by); by == uint64(int16(by)) {
			size += 2
		} else {
			size, far = size+8, far|1<<i
		}
	}
	dst[0], dst[1] = differ, far
	return size
}

func packSections(dst, sections, before []byte) (size int) {
	for len(sections) > 0 {
		maskAt, mask := size, byte(0)
		size++
		for bit := byte(1); bit != 0 && len(sections) >= 8; bit, sections = bit<<1, sections[8:] {
			word := le.Uint64(sections)
			if len(before) >= 8 {
				same := word == le.Uint64(before)
				if before = before[8:]; same {
					continue
				}
			}
			le.PutUint64(dst[size:size+8], word)
			size, mask = size+8, mask|bit
		}
		dst[maskAt] = mask
	}
	return size
}

// Unpack fills dst with what one call of Pack read, and returns what follows that in packed. Any bytes are safe to give it.
func Unpack(dst, packed []byte) (rest []byte, sound bool) {
	before, sectionsBefore := &noRecord, []byte(nil)
	for len(dst) > 0 {
		if len(dst) < HeaderSize {
			return nil, false
		}
		fixed := Fixed(dst)
		header := (*[HeaderSize]byte)(fixed)
		if packed, sound = unpackHeader(header, before, packed); !sound {
			return nil, false
		}
		size, topicEnd, sectionsSize := fixed.Size(), fixed.topicEnd(), int(le.Uint32(fixed[atSectionsSize:]))
		if size > len(dst) || size < topicEnd || uint(sectionsSize) > uint(size-topicEnd) {
			return nil, false
		}
		left, sections := dst[HeaderSize:size], dst[topicEnd:topicEnd+sectionsSize&^7]
		if len(sections) > 0 {
			if packed, sound = unpackSections(sections, sectionsBefore, packed[copy(dst[HeaderSize:topicEnd], packed):]); !sound {
				return nil, false
			}
			left = dst[topicEnd+len(sections) : size]
		}
		if len(packed) < len(left) {
			return nil, false
		}
		before, sectionsBefore, dst, packed = header, sections, dst[size:], packed[copy(left, packed):]
	}
	return packed, true
}

func unpackHeader(header, before *[HeaderSize]byte, packed []byte) (rest []byte, sound bool) {
	if len(packed) < 2 {
		return nil, false
	}
	differ, far := packed[0], packed[1]
	if packed = packed[2:]; far&^differ != 0 || len(packed) < 2*bits.OnesCount8(differ)+6*bits.OnesCount8(far) {
		return nil, false
	}
	*header = *before
	le.PutUint64(header[atSequence:], expectedWord(before, atSequence/8))
	le.PutUint64(header[atAppSequence:], expectedWord(before, atAppSequence/8))
	le.PutUint64(header[atCause:], expectedWord(before, atCause/8))
	for ; differ != 0; differ &= differ - 1 {
		i := bits.TrailingZeros8(differ) % headerWords
		var by uint64
		if far&(1<<i) == 0 {
			by, packed = uint64(int16(le.Uint16(packed))), packed[2:]
		} else {
			by, packed = le.Uint64(packed), packed[8:]
		}
		le.PutUint64(header[8*i:], mended(i, le.Uint64(header[8*i:]), by))
	}
	return packed, true
}

func unpackSections(sections, before, packed []byte) (rest []byte, sound bool) {
	for at := 0; at < len(sections); {
		if len(packed) == 0 {
			return nil, false
		}
		mask := packed[0]
		packed = packed[1:]
		for end := min(at+8*8, len(sections)); at < end; mask, at = mask>>1, at+8 {
			switch {
			case mask&1 == 0 && at < len(before):
				le.PutUint64(sections[at:], le.Uint64(before[at:]))
			case mask&1 != 0 && len(packed) >= 8:
				le.PutUint64(sections[at:], le.Uint64(packed))
				packed = packed[8:]
			default:
				return nil, false
			}
		}
		if mask != 0 {
			return nil, false
		}
	}
	return packed, true
}
