package natsjournal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A slot is one message of the stream: this header, and for a part some of its batch's body.
//
//	 0  magic "OSLT"
//	 4  u8 format version, u8 kind, u16 move
//	 8  u32 checksum of bytes 4-7 and 12-91
//	12  u32 the writer's lease in milliseconds
//	16  u64 bus id
//	24  u64 term: the number of the last fence that began it
//	32  u64 writer, chosen at random by each process
//	40  u64 the last message that the writer's retention has taken
//	48  u64 batch number, u64 sequence number and u32 checksum of the last whole batch before the slot
//	68  u32 checksum, u32 record count, u32 records' size and u32 body's size of a part's batch
//	84  u32 where in that body the part starts, and u32 its size. If less follows, that is an S2 block
const (
	slotMagic      = "OSLT"
	slotVersion    = 1
	slotHeaderSize = 92
	// mostPartSize bounds what a reader unpacks.
	mostPartSize = 8 << 20
)

type kind uint8

const (
	part   kind = 1 + iota // of a batch
	beat                   // says that the writer is alive
	fence                  // one of the window that begins a term
	resign                 // ends a term
)

// Move marks a term that moves the bus. No node follows one with its own.
type Move uint16

// The moves.
const (
	In Move = 1 + iota
	Out
)

type slot struct {
	kind   kind
	move   Move
	lease  time.Duration
	bus    uint64
	term   uint64
	writer uint64
	base   uint64
	before journal.Tip

	checksum, count, recordsSize, bodySize, offset, size uint32
	data                                                 []byte
}

func (s *slot) append(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint16(append(append(dst, slotMagic...), slotVersion, byte(s.kind)), uint16(s.move))
	dst = le.AppendUint32(le.AppendUint32(dst, 0), uint32(s.lease.Milliseconds()))
	for _, n := range [...]uint64{s.bus, s.term, s.writer, s.base, s.before.Batch, s.before.Sequence} {
		dst = le.AppendUint64(dst, n)
	}
	for _, n := range [...]uint32{s.before.Checksum, s.checksum, s.count, s.recordsSize, s.bodySize, s.offset, s.size} {
		dst = le.AppendUint32(dst, n)
	}
	le.PutUint32(dst[start+8:], headerChecksum(dst[start:]))
	return append(dst, s.data...)
}

func headerChecksum(raw []byte) uint32 {
	return crc32.Update(crc32.Checksum(raw[4:8], castagnoli), castagnoli, raw[12:slotHeaderSize])
}

// errStray is a message that somebody else published to the stream. It takes a slot, and is passed over.
var errStray = errors.New("the message is not Ordo's")

func readSlot(raw []byte) (slot, error) {
	switch {
	case len(raw) < slotHeaderSize || string(raw[:4]) != slotMagic:
		return slot{}, errStray
	case raw[4] != slotVersion:
		return slot{}, problem.New(problem.Storage, "the slot has format %d, and this Ordo reads format %d", raw[4], slotVersion).
			Fix("run the newer Ordo that wrote it")
	case le.Uint32(raw[8:]) != headerChecksum(raw):
		return slot{}, damaged("the slot's header does not match its checksum")
	}
	s := slot{
		kind: kind(raw[5]), move: Move(le.Uint16(raw[6:])), lease: time.Duration(le.Uint32(raw[12:])) * time.Millisecond,
		bus: le.Uint64(raw[16:]), term: le.Uint64(raw[24:]), writer: le.Uint64(raw[32:]), base: le.Uint64(raw[40:]),
		before:   journal.Tip{Batch: le.Uint64(raw[48:]), Sequence: le.Uint64(raw[56:]), Checksum: le.Uint32(raw[64:])},
		checksum: le.Uint32(raw[68:]), count: le.Uint32(raw[72:]), recordsSize: le.Uint32(raw[76:]),
		bodySize: le.Uint32(raw[80:]), offset: le.Uint32(raw[84:]), size: le.Uint32(raw[88:]), data: raw[slotHeaderSize:],
	}
	if s.recordsSize > s.bodySize || uint64(s.offset)+uint64(s.size) > uint64(s.bodySize) || s.size > mostPartSize {
		return slot{}, damaged("the slot is larger than its batch")
	}
	return s, nil
}

// pack makes a stretch of a body the slot's part. NATS pays for each byte many times over, and records have much in common.
func (s *slot) pack(plain []byte, scratch *[]byte) {
	const worthPacking = 1 << 10
	if s.data, s.size = plain, uint32(len(plain)); len(plain) >= worthPacking {
		if *scratch = s2.Encode((*scratch)[:cap(*scratch)], plain); len(*scratch) < len(plain) {
			s.data = *scratch
		}
	}
}

// unpack returns the slot's stretch of its batch's body.
func (s *slot) unpack(scratch *[]byte) (plain []byte, err error) {
	if len(s.data) == int(s.size) {
		return s.data, nil
	}
	if size, err := s2.DecodedLen(s.data); err == nil && size == int(s.size) {
		if *scratch, err = s2.Decode((*scratch)[:cap(*scratch)], s.data); err == nil {
			return *scratch, nil
		}
	}
	return nil, damaged("the slot cannot be unpacked")
}

// ends reports whether the slot is the last part of a batch.
func (s *slot) ends() bool { return s.kind == part && s.offset+s.size == s.bodySize }

// after returns the tip once the slot is in.
func (s *slot) after() journal.Tip {
	if !s.ends() {
		return s.before
	}
	return journal.Tip{Batch: s.before.Batch + 1, Sequence: s.before.Sequence + uint64(s.count), Checksum: s.checksum}
}

func damaged(format string, args ...any) *problem.Problem {
	return problem.New(problem.Corrupt, format, args...).
		Fix("stop the nodes, and put the copy that has the most on a new stream with `ordo cluster import`")
}
