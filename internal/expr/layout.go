package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// Layout writes JSON objects whose fields are a fixed list of dotted paths. The
// outcome is that of calling [Value.With] for each path in turn, but the paths
// are read once and writing allocates nothing. New keys stand in the order in
// which the paths first name them, whichever values are omitted.
type Layout struct {
	root slot
	flat bool // no path has a dot
}

const shortLabel = 16

// slot is one key of the layout.
type slot struct {
	name     string
	label    []byte           // "name":
	short    [shortLabel]byte // its start
	source   int              // index of the value written here, or -1
	below    []int            // indexes of the values written further down
	children []*slot
	places   map[string]int // of children, by name
}

// Omitted returns a null that makes a [Layout] pass over its path.
func Omitted() Value { return Value{form: formOmitted} }

// NewLayout returns the layout for a list of distinct dotted paths.
func NewLayout(paths ...string) *Layout {
	layout := &Layout{root: slot{source: -1}}
	for i, path := range paths {
		at := &layout.root
		for name := range strings.SplitSeq(path, ".") {
			at.below = append(at.below, i)
			position := at.find(name)
			if position < 0 {
				position = len(at.children)
				if at.places == nil {
					at.places = map[string]int{}
				}
				at.places[name] = position
				label := append(jsonwalk.AppendQuoted(nil, name), ':')
				at.children = append(at.children, &slot{name: name, label: label, source: -1})
				copy(at.children[position].short[:], label)
			}
			at = at.children[position]
		}
		at.source = i
	}
	layout.flat = !slices.ContainsFunc(layout.root.children, func(s *slot) bool { return len(s.below) > 0 })
	return layout
}

// AppendJSON appends an object with values[i] at path i. If base is a map, they
// are written over a copy of it.
func (l *Layout) AppendJSON(dst []byte, base Value, values []Value) []byte {
	if !l.flat || base.isMap() {
		return l.root.appendObject(dst, base, values, -1)
	}
	dst = append(dst, '{')
	for _, s := range l.root.children {
		v := values[s.source]
		if v.form == formOmitted {
			continue
		}
		// A move of a fixed size needs no call.
		if end := len(dst); len(s.label) <= shortLabel && cap(dst)-end >= shortLabel {
			*(*[shortLabel]byte)(dst[end : end+shortLabel]) = s.short
			dst = dst[:end+len(s.label)]
		} else {
			dst = append(dst, s.label...)
		}
		switch {
		case v.form >= formJSONString:
			dst = append(dst, v.raw()...)
		case v.form == formInt:
			dst = strconv.AppendInt(dst, v.int(), 10)
		default:
			dst = v.AppendJSON(dst)
		}
		dst = append(dst, ',')
	}
	return closeWith(dst, '}')
}

func (s *slot) find(name string) int {
	const few = 16 // comparing is quicker than hashing
	if len(s.children) > few {
		if i, found := s.places[name]; found {
			return i
		}
		return -1
	}
	for i, child := range s.children {
		if child.name == name {
			return i
		}
	}
	return -1
}

// The methods below ignore values up to the index overwritten: one written later, higher up, hid them.

func (s *slot) writesHere(values []Value, overwritten int) bool {
	return s.source > overwritten && values[s.source].form != formOmitted
}

func (s *slot) writesBelow(values []Value, overwritten int) bool {
	for _, i := range s.below {
		if i > overwritten && values[i].form != formOmitted {
			return true
		}
	}
	return false
}

func (s *slot) appendValue(dst []byte, base Value, values []Value, overwritten int) []byte {
	if s.writesHere(values, overwritten) {
		base, overwritten = values[s.source], s.source
	}
	if s.writesBelow(values, overwritten) {
		return s.appendObject(dst, base, values, overwritten)
	}
	return base.AppendJSON(dst)
}

func (s *slot) appendObject(dst []byte, base Value, values []Value, overwritten int) []byte {
	var few [32]bool
	inBase := few[:]
	if len(s.children) > len(few) {
		inBase = make([]bool, len(s.children))
	}
	dst = append(dst, '{')
	if base.isMap() {
		for c := base.open(); c.more(); {
			key, item := c.next()
			dst = appendKey(dst, key)
			if i := s.find(key.text()); i >= 0 {
				inBase[i] = true
				dst = s.children[i].appendValue(dst, item, values, overwritten)
			} else {
				dst = item.AppendJSON(dst)
			}
			dst = append(dst, ',')
		}
	}
	for i, child := range s.children {
		if !inBase[i] && (child.writesHere(values, overwritten) || child.writesBelow(values, overwritten)) {
			dst = append(dst, child.label...)
			if len(child.below) == 0 {
				dst = values[child.source].AppendJSON(dst)
			} else {
				dst = child.appendValue(dst, Value{}, values, overwritten)
			}
			dst = append(dst, ',')
		}
	}
	return closeWith(dst, '}')
}
