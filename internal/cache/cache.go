// Package cache keeps the last record of every topic.
//
// Records are appended to chunks of plain bytes, which the garbage collector
// never scans. A record that is replaced, voided or evicted stays where it is,
// marked with the sequence number that ended it, until its chunk is reused.
// So the chunks are always in sequence order, and a snapshot is only a list of
// them: taking one copies nothing, and reading one holds no lock.
//
// The caller serialises every call on a Cache. A Snapshot needs no such care.
package cache

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// MaxBytes is the largest budget that the index can address, with room for dead entries.
const MaxBytes = 8 << 30

// Class is a share of the cache with a budget of its own.
type Class uint8

// The classes.
const (
	Evictable Class = iota // CACHE
	Forever                // CACHE_FOREVER
	System                 // the ordo. types
	classes
)

// ClassOf returns the share that a cached record counts toward.
func ClassOf(r wire.Record) Class {
	switch {
	case r.Type().System():
		return System
	case r.CacheMode() == message.CacheForever:
		return Forever
	}
	return Evictable
}

// Usage is the bytes of records in each class.
type Usage [classes]int64

// Applications returns the bytes that count toward cache.max-bytes.
func (u Usage) Applications() int64 { return u[Evictable] + u[Forever] }

// Total returns the bytes in all classes.
func (u Usage) Total() int64 { return u.Applications() + u[System] }

// Cache is the last value of every topic.
type Cache struct {
	seed   maphash.Seed
	index  index
	chunks chunks
	usage  Usage
	topics [classes]int
	warmed byte // keeps the compiler from dropping warm's loads
}

// New returns an empty cache.
func New() *Cache { return &Cache{seed: maphash.MakeSeed(), index: newIndex()} }

// Usage returns what the values take.
func (c *Cache) Usage() Usage { return c.usage }

// Topics returns how many of the applications' topics have a value.
func (c *Cache) Topics() int { return c.topics[Evictable] + c.topics[Forever] }

// Get returns a topic's value, or nil. It is valid until the cache next changes.
func (c *Cache) Get(key []byte) wire.Record {
	if slot, found := c.find(c.hash(key), key); found {
		_, e := c.chunks.at(c.index.place(slot))
		return e.record()
	}
	return nil
}

// Apply takes in the next records of the bus order.
func (c *Cache) Apply(records []byte, relayNanoTime int64) {
	var hashes [lookAhead]uint32
	for len(records) > 0 {
		count := 0
		for at := 0; at < len(records) && count < lookAhead; count++ {
			r := wire.Record(records[at:])
			hashes[count], at = c.hash(r.Key()), at+r.Size()
		}
		c.warm(hashes[:count])
		for _, hash := range hashes[:count] {
			r := wire.First(records)
			if records = records[len(r):]; !c.replace(r, hash, relayNanoTime) {
				c.apply(r, hash, relayNanoTime)
			}
		}
	}
}

// lookAhead is how many searches are prepared at once.
const lookAhead = 32

// warm touches the slots where some searches will start, and then the entries
// that they will likely end at. Each is a trip to memory, and trips made together overlap.
func (c *Cache) warm(hashes []uint32) {
	var first [lookAhead]uint64
	for i, hash := range hashes {
		first[i%lookAhead] = c.index.slots[c.index.home(hash)]
	}
	var sum byte
	for _, slot := range first[:len(hashes)] {
		if slot != 0 {
			_, e := c.chunks.at(place(slot))
			sum += e[0] + e[entryHeaderSize+wire.HeaderSize]
		}
	}
	c.warmed = sum
}

// replace is apply for what nearly every record is: a CACHE value in the place of
// another, which neither empties a chunk nor needs a new one. Otherwise it does nothing.
func (c *Cache) replace(r wire.Record, hash uint32, relayNanoTime int64) (done bool) {
	fixed, slots := wire.Fixed(r), c.index.slots
	if fixed.Voided() || fixed.CacheMode() != message.Cache || fixed.Type().System() {
		return false
	}
	slot := int(hash) & (len(slots) - 1)
	for ; slots[slot] != 0 && uint32(slots[slot]>>32) != hash; slot = (slot + 1) & (len(slots) - 1) {
	}
	if slots[slot] == 0 {
		return false
	}
	from, e := c.chunks.at(place(slots[slot]))
	old, to := wire.Record(e[entryHeaderSize:]), c.chunks.newest
	oldSize, size, offset := entrySize(old), entrySize(fixed), len(to.data)
	if from.liveBytes == oldSize || size > cap(to.data)-offset || from.readers.Load() != 0 ||
		old.CacheMode() != message.Cache || !bytes.Equal(old.Key(), r.Key()) {
		return false
	}
	*e.ended() = fixed.Sequence()
	c.usage[Evictable] += int64(len(r) - old.Size())
	c.chunks.live += int64(size - oldSize)
	from.liveBytes -= oldSize
	from.evictable--
	to.liveBytes += size
	to.evictable++
	slots[slot] = uint64(hash)<<32 | uint64(placeOf(to, offset))
	to.data = to.data[:offset+size]
	entry(to.data[offset:]).set(r, relayNanoTime)
	return true
}

func (c *Cache) apply(r wire.Record, hash uint32, relayNanoTime int64) {
	fixed := wire.Fixed(r)
	if !fixed.TouchesCache() {
		if fixed.Type() == wire.TypeEviction {
			c.evict(r.EvictsThrough(), r.Sequence())
		}
		return
	}
	slot, found := c.find(hash, r.Key())
	if found {
		c.end(c.index.place(slot), fixed.Sequence())
	}
	if fixed.Voided() {
		if found {
			c.index.remove(slot)
		}
		return
	}
	class := ClassOf(fixed)
	c.usage[class] += int64(len(r))
	c.topics[class]++
	at, opened := c.chunks.add(r, class, relayNanoTime)
	if found {
		c.index.move(slot, at)
	} else {
		c.index.insert(slot, hash, at)
	}
	if opened {
		c.chunks.compact(func(r wire.Record, from, to place) {
			c.index.move(c.index.slotOf(c.hash(r.Key()), from), to)
		})
	}
}

func (c *Cache) hash(key []byte) uint32 { return uint32(maphash.Bytes(c.seed, key)) }

// find returns the key's slot, or else the free slot where it would go.
func (c *Cache) find(hash uint32, key []byte) (slot int, found bool) {
	for slot = c.index.home(hash); !c.index.free(slot); slot = c.index.next(slot) {
		if c.index.hash(slot) == hash {
			if _, e := c.chunks.at(c.index.place(slot)); bytes.Equal(wire.Record(e[entryHeaderSize:]).Key(), key) {
				return slot, true
			}
		}
	}
	return slot, false
}

// end marks an entry as no longer its topic's value from this sequence number on.
func (c *Cache) end(at place, sequence uint64) {
	chunk, e := c.chunks.at(at)
	r := wire.Fixed(e[entryHeaderSize:])
	class, size := ClassOf(r), entrySize(r)
	c.usage[class] -= int64(r.Size())
	c.topics[class]--
	if chunk.readers.Load() == 0 {
		*e.ended() = sequence // an atomic store would stall on the copy just made
	} else {
		atomic.StoreUint64(e.ended(), sequence)
	}
	c.chunks.live -= int64(size)
	chunk.count(r, class, -1)
	if chunk.liveBytes -= size; chunk.liveBytes == 0 {
		c.chunks.drop(chunk)
	}
}

// evict removes every CACHE value numbered through or lower, as of the record numbered sequence.
func (c *Cache) evict(through, sequence uint64) {
	for at, r := range c.chunks.evictable {
		if r.Sequence() > through {
			return
		}
		c.index.remove(c.index.slotOf(c.hash(r.Key()), at))
		c.end(at, sequence)
	}
}

// EvictionDue returns how far to evict so that no CACHE value is older than
// oldestNanoTime and the applications' values fit in maxBytes; 0 if they already do.
func (c *Cache) EvictionDue(oldestNanoTime, maxBytes int64) (through uint64) {
	excess := c.usage.Applications() - maxBytes
	if excess > 0 {
		excess += maxBytes / 32 // so that the next message does not call for another
	}
	for _, r := range c.chunks.evictable {
		if excess <= 0 && r.Time() >= oldestNanoTime {
			break
		}
		excess -= int64(len(r))
		through = r.Sequence()
	}
	return through
}

// Value is what a sequencer needs to know of a topic's cached value.
type Value struct {
	Sequence uint64 // the topic's version; 0 if it has no value
	Size     int
	Class    Class
}

// ValueOf describes the value that a record leaves its topic with; nil leaves none.
func ValueOf(r wire.Record) Value {
	if r == nil || r.Voided() {
		return Value{}
	}
	return Value{r.Sequence(), len(r), ClassOf(r)}
}
