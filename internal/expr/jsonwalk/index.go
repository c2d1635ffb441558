package jsonwalk

import "math"

// maxIndexed bounds an Index's memory; larger objects are walked for each lookup.
const maxIndexed = 1024

// Index remembers where one object's members lie, so that several lookups cost
// one walk. Its memory is reused from object to object.
type Index struct {
	object  string
	members []member
	usable  bool // false for an object that is too large or has an escaped key
}

type member struct{ keyStart, keyLength, end uint32 }

// Build points the index at an object.
func (x *Index) Build(object string) {
	x.object, x.usable = object, false
	if uint64(len(object)) > math.MaxUint32 {
		return
	}
	if x.members == nil {
		x.members = make([]member, 0, 16)
	}
	members := x.members[:0]
	for i := 1; i < len(object)-1; {
		keyEnd, escaped := StringEnd(object, i)
		if escaped || len(members) == maxIndexed {
			x.members = members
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
		members = append(members, member{uint32(i + 1), uint32(keyEnd - i - 2), uint32(end)})
		i = end + 1
	}
	x.members, x.usable = members, true
}

// Usable reports whether lookups avoid walking the object.
func (x *Index) Usable() bool { return x.usable }

// Field answers as the function [Field] does.
func (x *Index) Field(name string) string {
	if !x.usable {
		return Field(x.object, name)
	}
	for i := len(x.members) - 1; i >= 0; i-- {
		m := x.members[i]
		if int(m.keyLength) != len(name) || name != "" && x.object[m.keyStart] != name[0] {
			continue
		}
		if keyEnd := m.keyStart + m.keyLength; x.object[m.keyStart:keyEnd] == name {
			return x.object[keyEnd+2 : m.end]
		}
	}
	return ""
}
