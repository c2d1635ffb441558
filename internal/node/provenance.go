package node

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/ordo-bus/ordo/message"
)

// Item is a message with what only the engine knows about it.
type Item struct {
	Message message.Message
	Provenance
}

// Provenance travels beside a message, where no node can forge it.
type Provenance struct {
	// Seed differs for each pushed message and each way through the graph, and
	// is the same whenever that message goes that way again.
	Seed Seed
	// Cause is the host's number for the pushed message that led here, such as
	// its sequence number or its line. After a merge it is the latest of them.
	Cause uint64
	// Inputs are the numbers of further messages used, in rising order. The
	// slice is shared: do not change it.
	Inputs []uint64
	// Lookups are those that a node asked for by Call.Uses, likewise. The cause may be one.
	Lookups []uint64
	// Hops is how many workflows in a row led to the pushed message.
	Hops int
	// Trail is the host's note of which ones. After a merge it is that of the most hops.
	Trail string
	// Attempts is the most attempts that any one node needed on the way.
	Attempts int
	// Split is the innermost split that the message is a part of, or nil, and
	// Part is its place there, from 1.
	Split *Split
	Part  int
}

// Sources is the part of a Provenance that passes from a parent's message to a child run's.
type Sources struct {
	Cause           uint64
	Inputs, Lookups []uint64
}

// Split is one message turned into parts. It never changes.
type Split struct {
	// Key tells it from every other split, even one of a message with the same id.
	Key  Seed
	Size int
	// Parent is the message that was split, without its payload. Its own Split
	// is the next one out.
	Parent Item
}

// Seed is where ids come from, so that they are the same after a retry or a restart.
type Seed struct{ High, Low uint64 }

// NewSeed returns the seed for a list of names, such as a bus, a session and a workflow.
func NewSeed(names ...string) Seed {
	var text []byte
	for _, name := range names {
		text = append(binary.AppendUvarint(text, uint64(len(name))), name...)
	}
	sum := sha256.Sum256(text)
	return Seed{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// Derive returns the nth seed under s, in a few nanoseconds. No two values of
// n give the same one. It is not cryptographic: ids are no secrets.
func (s Seed) Derive(n uint64) Seed {
	// Three Feistel rounds: a permutation of 128 bits.
	low := s.Low ^ scramble(s.High+n)
	high := s.High ^ scramble(low)
	return Seed{high, low ^ scramble(high)}
}

// DerivePair is Derive for two numbers. No two pairs give the same seed.
func (s Seed) DerivePair(a, b uint64) Seed { return Seed{s.High ^ a, s.Low ^ b}.Derive(0) }

// scramble is a permutation of 64 bits: one step of SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// String returns 32 lowercase hex digits, as in a W3C trace id.
func (s Seed) String() string { return string(s.AppendHex(make([]byte, 0, 32))) }

// AppendHex appends what String returns.
func (s Seed) AppendHex(dst []byte) []byte {
	for _, word := range [...]uint64{s.High >> 32, s.High, s.Low >> 32, s.Low} {
		dst = binary.BigEndian.AppendUint64(dst, hexDigits(uint32(word)))
	}
	return dst
}

// hexDigits spells eight digits at once, since every pushed message needs 64.
func hexDigits(word uint32) uint64 {
	const ones = 0x0101010101010101
	x := uint64(word)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * ones)
	letters := (x + 6*ones) >> 4 & ones
	return x + '0'*ones + letters*('a'-'0'-10)
}

// UUID returns the seed as a message id: a UUID of version 8.
func (s Seed) UUID() string { return string(s.AppendUUID(make([]byte, 0, 36))) }

// AsUUID returns the bits that UUID spells.
func (s Seed) AsUUID() Seed { return Seed{s.High&^0xf000 | 0x8000, s.Low&^(3<<62) | 2<<62} }

// AppendUUID appends what UUID returns.
func (s Seed) AppendUUID(dst []byte) []byte {
	var digits [32]byte
	s.AsUUID().AppendHex(digits[:0])
	dst = append(append(dst, digits[:8]...), '-')
	dst = append(append(dst, digits[8:12]...), '-')
	dst = append(append(dst, digits[12:16]...), '-')
	dst = append(append(dst, digits[16:20]...), '-')
	return append(dst, digits[20:]...)
}
