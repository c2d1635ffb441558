package lineage

import (
	"slices"
	"sort"

	"github.com/ordo-bus/ordo/internal/journal"
)

// A volume has four tables. Each is rows of words, in order.
type tableID int

const (
	byTopic tableID = iota // postings of every message, under topicKey or passingKey
	byInput                // postings of causes and inputs, whose numbers are the keys
	byTrace                // postings of trace ids
	pages                  // where the messages lie, and when they were sequenced
	tableCount
)

func (t tableID) width() int {
	if t == pages {
		return pageWidth
	}
	return 1
}

// A posting is one word: a key above a message's place in its volume. Keys
// may collide, so whoever finds a posting checks it against the message.
const (
	placeBits = 20
	keyBits   = 64 - placeBits
	lastPlace = 1<<placeBits - 1
)

func posting(key, place uint64) uint64 { return key<<placeBits | place }

func sameKey(row []uint64, key uint64) bool {
	return row != nil && row[0]>>placeBits == key&(1<<keyBits-1)
}

// pageRow is its first message's place beside the page's checksum, that
// message's time, the segment, and the page's offset, size and kind.
type pageRow []uint64

const pageWidth, cutFlag, packedFlag = 4, 1 << 31, 1 << 30

func appendPageRow(dst []uint64, place uint64, nanoTime int64, p journal.Page) []uint64 {
	dst = append(dst, place<<32, uint64(nanoTime), 0, 0)
	pageRow(dst[len(dst)-pageWidth:]).setPage(p)
	return dst
}

func (r pageRow) setPage(p journal.Page) {
	r[0], r[2], r[3] = r.place()<<32|uint64(p.Checksum), p.Segment, uint64(p.Offset)<<32|uint64(p.Size)
	if p.Cut {
		r[3] |= cutFlag
	}
	if p.Packed {
		r[3] |= packedFlag
	}
}

func (r pageRow) place() uint64 { return r[0] >> 32 }
func (r pageRow) time() int64   { return int64(r[1]) }

func (r pageRow) page() journal.Page {
	return journal.Page{
		Segment: r[2], Offset: uint32(r[3] >> 32), Size: uint32(r[3]) &^ (cutFlag | packedFlag),
		Cut: r[3]&cutFlag != 0, Packed: r[3]&packedFlag != 0, Checksum: uint32(r[0]),
	}
}

// beyond is false for some first rows of a table, and true for all the rest.
type beyond func(row []uint64) bool

// split returns the rows on each side of where past becomes true, or nil, and how many lie before.
func split(words []uint64, width int, past beyond) (before, after []uint64, count int) {
	count = sort.Search(len(words)/width, func(i int) bool { return past(words[i*width:]) })
	if at := count * width; at > 0 {
		before = words[at-width : at]
	}
	if at := count * width; at < len(words) {
		after = words[at : at+width]
	}
	return before, after, count
}

// sortPostings sorts postings of which those with one key are already in order. It returns scratch, perhaps grown.
func sortPostings(postings, scratch []uint64) []uint64 {
	const digitBits, digits, worthCounting = 11, keyBits / 11, 1 << 11
	if len(postings) < worthCounting {
		slices.Sort(postings)
		return scratch
	} else if slices.IsSorted(postings) {
		return scratch
	}
	const mask = 1<<digitBits - 1
	var starts [digits][1 << digitBits]uint32
	for _, p := range postings {
		starts[0][p>>placeBits&mask]++
		starts[1][p>>(placeBits+digitBits)&mask]++
		starts[2][p>>(placeBits+2*digitBits)&mask]++
		starts[3][p>>(placeBits+3*digitBits)&mask]++
	}
	scratch = slices.Grow(scratch[:0], len(postings))
	from, to := postings, scratch[:len(postings)]
	for digit := range digits {
		shift, start := (placeBits+digit*digitBits)&63, &starts[digit]
		if start[from[0]>>shift&mask] == uint32(len(from)) {
			continue
		}
		var sum uint32
		for i, count := range start {
			start[i], sum = sum, sum+count
		}
		for _, p := range from {
			at := &start[p>>shift&mask]
			to[*at] = p
			*at++
		}
		from, to = to, from
	}
	copy(postings, from)
	return scratch
}
