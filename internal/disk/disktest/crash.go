package disktest

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Killed returns the folder as the next process would find it if this one died now.
func (f *Folder) Killed() *Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := New()
	next.capacity = f.capacity
	copies := map[*file]*file{}
	copyOf := func(old *file) *file {
		if copies[old] == nil {
			copies[old] = &file{next, old.name, slices.Clone(old.data), slices.Clone(old.synced), slices.Clone(old.dirty)}
		}
		return copies[old]
	}
	for name, old := range f.files {
		next.files[name] = copyOf(old)
	}
	for name, old := range f.durable {
		next.durable[name] = copyOf(old)
	}
	for _, c := range f.changes {
		next.changes = append(next.changes, change{copyOf(c.file), c.from, c.to})
	}
	return next
}

// PowerCut returns the folder as it would be after losing power now, with endless room. With a
// nil random nothing unsynced survives; otherwise any changes of names may, and any sectors.
func (f *Folder) PowerCut(random *rand.Rand) *Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	names := maps.Clone(f.durable)
	if random != nil {
		odds := random.IntN(3) // in two: none, some or all
		for _, c := range f.changes {
			if random.IntN(2) < odds {
				c.apply(names)
			}
		}
	}
	next := New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := names[name].afterPowerCut(random)
		next.files[name] = &file{folder: next, name: name, data: data, synced: slices.Clone(data)}
	}
	next.durable = maps.Clone(next.files)
	return next
}

func (f *file) afterPowerCut(random *rand.Rand) []byte {
	data := slices.Clone(f.synced)
	if random == nil {
		return data
	}
	if grown := len(f.data) - len(data); grown > 0 && random.IntN(2) == 0 {
		data = resize(data, len(data)+random.IntN(grown+1))
	} else if random.IntN(4) > 0 {
		data = resize(data, len(f.data))
	}
	for from, to := range f.dirty.below(min(len(data), len(f.data))) {
		switch random.IntN(8) {
		case 0, 1: // lost
		case 2: // torn
			copy(data[from:from+random.IntN(to-from)], f.data[from:])
		default:
			copy(data[from:to], f.data[from:])
		}
	}
	return data
}
