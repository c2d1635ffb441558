package expr

import (
	"iter"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// cursor steps through a list or map, however it is held. It finds nothing in other values.
type cursor struct {
	text        jsonwalk.Cursor
	keys, items []Value
	form        form
}

func (v Value) open() cursor {
	switch v.form {
	case formJSONList, formJSONMap:
		return cursor{form: v.form, text: jsonwalk.Open(v.raw())}
	case formList, formArray, formMap:
		return cursor{form: v.form, keys: v.composite().keys, items: v.composite().items}
	default:
		return cursor{}
	}
}

func (c *cursor) more() bool { return len(c.items) > 0 || c.text.More() }

// next returns an item, and its key if it is in a map.
func (c *cursor) next() (key, item Value) {
	switch c.form {
	case formJSONList:
		return key, fromJSON(c.text.Item())
	case formJSONMap:
		quotedKey, text := c.text.Member()
		return textual(formJSONString, quotedKey), fromJSON(text)
	case formMap:
		key, c.keys = c.keys[0], c.keys[1:]
	}
	item, c.items = c.items[0], c.items[1:]
	return key, item
}

// Len returns the number of items in a list or members in a map, and 0 for anything else.
func (v Value) Len() int {
	c := v.open()
	n := len(c.items)
	for ; c.text.More(); n++ {
		c.next()
	}
	return n
}

// Items yields the items of a list, or the values of a map.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c := v.open(); c.more(); {
			if _, item := c.next(); !yield(item) {
				return
			}
		}
	}
}

// Members yields the keys and values of a map, in order.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for c := v.open(); v.isMap() && c.more(); {
			if key, item := c.next(); !yield(key.Text(), item) {
				return
			}
		}
	}
}

// Index returns a list's item, counting from 0.
func (v Value) Index(i int) (item Value, found bool) {
	if i < 0 || !v.isList() {
		return Value{}, false
	}
	c := v.open()
	if i < len(c.items) {
		return c.items[i], true
	}
	for ; c.text.More(); i-- {
		if text := c.text.Item(); i == 0 {
			return fromJSON(text), true
		}
	}
	return Value{}, false
}

// Field returns the value of a map's member.
func (v Value) Field(name string) (field Value, found bool) {
	switch v.form {
	case formJSONMap:
		return foundJSON(jsonwalk.Field(v.raw(), name))
	case formMap:
		c := v.composite()
		for i, key := range c.keys {
			if key = key.decoded(); key.form == formString && key.raw() == name {
				field, found = c.items[i], true
			}
		}
	}
	return field, found
}

func foundJSON(text string) (Value, bool) {
	if text == "" {
		return Value{}, false
	}
	return fromJSON(text), true
}

// At follows a dotted path such as "customer.address.city" through maps.
func (v Value) At(path string) (field Value, found bool) {
	for name := range strings.SplitSeq(path, ".") {
		if v, found = v.Field(name); !found {
			break
		}
	}
	return v, found
}

// With returns a copy of a map in which a dotted path holds field. A member
// keeps its place, and a new one goes last. Whatever stands where the path needs
// a map, v included, is replaced by one.
func (v Value) With(path string, field Value) Value {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		inner, _ := v.Field(name)
		field = inner.With(rest, field)
	}
	return v.WithField(name, field)
}

// WithField is [Value.With] for one key, dots and all.
func (v Value) WithField(name string, field Value) Value {
	var keys, items []Value
	replaced := false
	for c := v.open(); v.isMap() && c.more(); {
		key, item := c.next()
		if key.text() == name {
			item, replaced = field, true
		}
		keys, items = append(keys, key), append(items, item)
	}
	if !replaced {
		keys, items = append(keys, String(name)), append(items, field)
	}
	return compose(formMap, keys, items)
}

// Without returns a copy of a map that lacks a dotted path, or v itself if it already does.
func (v Value) Without(path string) Value {
	if _, found := v.At(path); !found {
		return v
	}
	name, rest, nested := strings.Cut(path, ".")
	var keys, items []Value
	for c := v.open(); c.more(); {
		key, item := c.next()
		if key.text() == name {
			if !nested {
				continue
			}
			item = item.Without(rest)
		}
		keys, items = append(keys, key), append(items, item)
	}
	return compose(formMap, keys, items)
}
