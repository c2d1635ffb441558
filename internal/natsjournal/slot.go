package natsjournal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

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
//	 4  u8 format version, u8 kind, u8 move, u8 1 if the body is packed
//	 8  u32 checksum of bytes 4-7 and 12-87
//	12  u32 the writer's lease in milliseconds
//	16  u64 bus id
//	24  u64 term: the number of the last fence that began it
//	32  u64 writer, chosen at random by each process
//	40  u64 the last message that the writer's retention has taken
//	48  u64 batch number, u64 sequence number and u32 checksum of the last whole batch before the slot
//	68  u32 checksum, u32 record count, u32 records' size and u32 body's size, as stored, of a part's batch
//	84  u32 where in that body the part starts
const (
	slotMagic      = "OSLT"
	slotVersion    = 3
	slotHeaderSize = 88
)

type kind uint8

const (
	part   kind = 1 + iota // of a batch
	beat                   // says that the writer is alive
	fence                  // one of the window that begins a term
	resign                 // ends a term
)

// Move marks a term that moves the bus. No node follows one with its own.
type Move uint8

// The moves.
const (
	In Move = 1 + iota
	Out
)

type slot struct {
	kind   kind
	move   Move
	packed uint8
	lease  time.Duration
	bus    uint64
	term   uint64
	writer uint64
	base   uint64
	before journal.Tip

	checksum, count, recordsSize, bodySize, offset uint32
	data                                           []byte
}

func (s *slot) append(dst []byte) []byte {
	start := len(dst)
	dst = append(append(dst, slotMagic...), slotVersion, byte(s.kind), byte(s.move), s.packed)
	dst = le.AppendUint32(le.AppendUint32(dst, 0), uint32(s.lease.Milliseconds()))
	for _, n := range [...]uint64{s.bus, s.term, s.writer, s.base, s.before.Batch, s.before.Sequence} {
		dst = le.AppendUint64(dst, n)
	}
	for _, n := range [...]uint32{s.before.Checksum, s.checksum, s.count, s.recordsSize, s.bodySize, s.offset} {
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
			Fix("run the Ordo that wrote it")
	case le.Uint32(raw[8:]) != headerChecksum(raw):
		return slot{}, damaged("the slot's header does not match its checksum")
	}
	s := slot{
		kind: kind(raw[5]), move: Move(raw[6]), packed: raw[7], lease: time.Duration(le.Uint32(raw[12:])) * time.Millisecond,
		bus: le.Uint64(raw[16:]), term: le.Uint64(raw[24:]), writer: le.Uint64(raw[32:]), base: le.Uint64(raw[40:]),
		before:   journal.Tip{Batch: le.Uint64(raw[48:]), Sequence: le.Uint64(raw[56:]), Checksum: le.Uint32(raw[64:])},
		checksum: le.Uint32(raw[68:]), count: le.Uint32(raw[72:]), recordsSize: le.Uint32(raw[76:]),
		bodySize: le.Uint32(raw[80:]), offset: le.Uint32(raw[84:]), data: raw[slotHeaderSize:],
	}
	if uint64(s.offset)+uint64(len(s.data)) > uint64(s.bodySize) {
		return slot{}, damaged("the slot is larger than its batch")
	}
	return s, nil
}

// ends reports whether the slot is the last part of a batch.
func (s *slot) ends() bool { return s.kind == part && s.offset+uint32(len(s.data)) == s.bodySize }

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
