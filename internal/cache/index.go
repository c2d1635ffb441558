package cache

// index is an open-addressed hash table from a topic's key to its entry's
// place. A slot is the key's hash above the place; a place is never 0.
type index struct {
	slots []uint64
	used  int
}

func newIndex() index { return index{slots: make([]uint64, 1024)} }

func (x *index) home(hash uint32) int { return int(hash) & (len(x.slots) - 1) }
func (x *index) next(slot int) int    { return (slot + 1) & (len(x.slots) - 1) }
func (x *index) free(slot int) bool   { return x.slots[slot] == 0 }
func (x *index) hash(slot int) uint32 { return uint32(x.slots[slot] >> 32) }
func (x *index) place(slot int) place { return place(x.slots[slot]) }

func (x *index) move(slot int, to place) { x.slots[slot] = uint64(x.hash(slot))<<32 | uint64(to) }

// slotOf returns the slot that points at a live entry.
func (x *index) slotOf(hash uint32, at place) int {
	slot := x.home(hash)
	for x.place(slot) != at {
		if x.free(slot) {
			panic("cache: a live entry is not in the index")
		}
		slot = x.next(slot)
	}
	return slot
}

func (x *index) insert(freeSlot int, hash uint32, at place) {
	x.slots[freeSlot] = uint64(hash)<<32 | uint64(at)
	// A table that is small anyway is kept emptier, so that a search seldom goes past its first slot.
	const smallSlots = 1 << 16
	if x.used++; x.used*4 <= len(x.slots) || len(x.slots) >= smallSlots && x.used*3 <= len(x.slots)*2 {
		return
	}
	old := x.slots
	x.slots = make([]uint64, 2*len(old))
	for _, value := range old {
		if value != 0 {
			slot := x.home(uint32(value >> 32))
			for !x.free(slot) {
				slot = x.next(slot)
			}
			x.slots[slot] = value
		}
	}
}

// remove frees a slot, pulling back later ones so that no search ends early.
func (x *index) remove(hole int) {
	mask := len(x.slots) - 1
	for slot := x.next(hole); !x.free(slot); slot = x.next(slot) {
		if (slot-x.home(x.hash(slot)))&mask >= (slot-hole)&mask {
			x.slots[hole], hole = x.slots[slot], slot
		}
	}
	x.slots[hole] = 0
	x.used--
}
