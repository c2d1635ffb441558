package jsonwalk

import (
	"math"
	"unsafe"

	"github.com/ordo-bus/ordo/internal/jsonscan"
)

// Index remembers where one object's members lie, so that several lookups cost
// one walk. Its memory is reused from object to object. An object whose members
// it cannot list is walked for each lookup.
type Index struct {
	object  string
	members jsonscan.Members
}

// Check is Build for any text, valid or not. It reports whether that is certainly valid and compact.
func (x *Index) Check(text []byte) bool {
	x.object = unsafe.String(unsafe.SliceData(text), len(text))
	return jsonscan.Compact(text, &x.members)
}

// Build points the index at an object.
func (x *Index) Build(object string) {
	x.object, x.members.Complete = object, false
	if uint64(len(object)) > math.MaxUint32 {
		return
	}
	if x.members.List == nil {
		x.members.List = make([]jsonscan.Member, 0, 16)
	}
	members := x.members.List[:0]
	for i := 1; i < len(object)-1; {
		keyEnd, escaped := StringEnd(object, i)
		if escaped || len(members) == jsonscan.MaxMembers {
			x.members.List = members
			return
		}
		var end int
		switch object[keyEnd+1] { // ValueEnd, without the cost of calling it
		case '"':
			end, _ = StringEnd(object, keyEnd+1)
		case '{', '[':
			end = containerEnd(object, keyEnd+1)
		default:
			end = scalarEnd(object, keyEnd+1)
		}
		members = append(members, jsonscan.Member{KeyStart: uint32(i + 1), KeyEnd: uint32(keyEnd - 1), End: uint32(end)})
		i = end + 1
	}
	x.members = jsonscan.Members{List: members, Complete: true}
}

// Usable reports whether lookups avoid walking the object.
func (x *Index) Usable() bool { return x.members.Complete }

// Field answers as the function [Field] does.
func (x *Index) Field(name string) string {
	if !x.Usable() {
		return Field(x.object, name)
	}
	key := NewKey(name)
	return x.Find(&key)
}

// Key is a name made ready for many lookups.
type Key struct {
	name       string
	head, mask uint64 // its first eight bytes
}

// NewKey returns the key for a name.
func NewKey(name string) Key {
	key := Key{name: name}
	for i := range min(len(name), 8) {
		key.head, key.mask = key.head|uint64(name[i])<<(8*i), key.mask<<8|0xff
	}
	return key
}

// Find is Field for an index that is usable.
func (x *Index) Find(key *Key) string {
	object, members := x.object, x.members.List
	for i := len(members) - 1; i >= 0; i-- {
		m := &members[i]
		start, end := int(m.KeyStart), int(m.KeyEnd)
		if end-start != len(key.name) {
			continue
		}
		headIsAll := false
		if start+8 <= len(object) {
			if word(object[start:start+8])&key.mask != key.head {
				continue
			}
			headIsAll = len(key.name) <= 8
		}
		if headIsAll || object[start:end] == key.name {
			return object[end+2 : m.End]
		}
	}
	return ""
}
